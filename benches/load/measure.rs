//! One measurement: agents that each call again as soon as they are answered.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;

use crate::Result;
use crate::client::Target;
use crate::servers::Server;

const WARM_UP: Duration = Duration::from_millis(300);
/// Lets batched audit rows reach the disk, so that their cost is counted.
const SETTLE: Duration = Duration::from_millis(200);

pub struct Figures {
    pub per_second: f64,
    pub cpu_micros: f64,
    pub p50_millis: f64,
    pub p99_millis: f64,
    pub memory_mb: f64,
}

pub async fn measure(server: &Server, target: &Target, agents: usize, length: Duration) -> Result<Figures> {
    load(target, agents, WARM_UP).await?;
    let cpu_before = server.cpu_time()?;
    let mut latencies = load(target, agents, length).await?;
    let cpu = server.cpu_time()? - cpu_before;
    latencies.sort_unstable();
    let percentile = |percent: usize| latencies[(latencies.len() - 1) * percent / 100].as_secs_f64() * 1e3;
    Ok(Figures {
        per_second: latencies.len() as f64 / length.as_secs_f64(),
        cpu_micros: cpu.as_secs_f64() * 1e6 / latencies.len() as f64,
        p50_millis: percentile(50),
        p99_millis: percentile(99),
        memory_mb: server.resident_mb()?,
    })
}

async fn load(target: &Target, agents: usize, length: Duration) -> Result<Vec<Duration>> {
    let end = Instant::now() + length;
    let agent = |target: Target| async move {
        let (mut connection, mut latencies) = (target.connect().await?, Vec::new());
        loop {
            let sent = Instant::now();
            target.call(&mut connection).await?;
            latencies.push(sent.elapsed());
            if sent >= end {
                return Result::Ok(latencies);
            }
        }
    };
    let all = try_join_all((0..agents.max(1)).map(|_| tokio::spawn(agent(target.clone())))).await?;
    tokio::time::sleep(SETTLE).await;
    Ok(all.into_iter().collect::<Result<Vec<_>>>()?.concat())
}
