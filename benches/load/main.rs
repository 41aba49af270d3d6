//! Loads the release binary over loopback, beside two baselines that return the same payload.
//!
//! `cargo bench --bench load -- --help`

mod baselines;
mod client;
mod measure;
mod servers;

use std::time::Duration;

use clap::Parser;

use self::baselines::Baseline;
use self::client::{Era, Target};
use self::measure::{Figures, measure};
use self::servers::Server;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Parser)]
struct Options {
    /// Connections, each with one call in flight
    #[arg(long, default_value_t = 64)]
    agents: usize,
    /// Length of each measurement
    #[arg(long, default_value_t = 3)]
    seconds: u64,
    /// The servers take turns this many times, and the round with the median CPU cost is shown
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Runs a baseline server instead
    #[arg(long, hide = true)]
    baseline: Option<Baseline>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    match options.baseline {
        Some(baseline) => tokio::runtime::Runtime::new()?.block_on(baseline.serve()),
        // One thread, so that the load takes as little as it can from the server.
        None => tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(compare(&options)),
    }
}

async fn compare(options: &Options) -> Result<()> {
    let (pawl, token) = Server::pawl()?;
    println!(
        "service_get, {} agents, {} rounds of {} s. Pawl has auth, rate limit and audit on.",
        options.agents, options.rounds, options.seconds
    );
    for era in [Era::Modern, Era::Older] {
        let target = Target::new(pawl.address, era, Some(&token)).await?;
        let reply = target.sample().await?;
        let (rmcp, axum) = (Server::baseline(Baseline::Rmcp, &reply)?, Server::baseline(Baseline::Axum, &reply)?);
        let entries = [
            ("pawl", &pawl, target),
            ("rmcp", &rmcp, Target::new(rmcp.address, era, None).await?),
            ("axum", &axum, Target::new(axum.address, era, None).await?),
        ];
        let mut rounds: [Vec<Figures>; 3] = Default::default();
        for _ in 0..options.rounds.max(1) {
            for ((_, server, target), rounds) in entries.iter().zip(&mut rounds) {
                rounds.push(measure(server, target, options.agents, Duration::from_secs(options.seconds)).await?);
            }
        }
        let medians = rounds.map(|mut rounds| {
            rounds.sort_by(|a, b| a.cpu_micros.total_cmp(&b.cpu_micros));
            rounds.swap_remove(rounds.len() / 2)
        });
        println!("\n{}, replies of {} bytes", era.version(), reply.len());
        println!("server    calls/s  CPU µs/call  p50 ms  p99 ms  RSS MB  calls per CPU-second, to rmcp's");
        for ((name, ..), Figures { per_second, cpu_micros, p50_millis, p99_millis, memory_mb }) in
            entries.iter().zip(&medians)
        {
            let ratio = medians[1].cpu_micros / cpu_micros;
            println!(
                "{name:8}{per_second:9.0}{cpu_micros:13.1}{p50_millis:8.2}{p99_millis:8.2}{memory_mb:8.1}  {ratio:.2}x"
            );
        }
    }
    Ok(())
}
