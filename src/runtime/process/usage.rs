//! The CPU and memory of one replica's processes.

use std::time::Duration;

use nix::unistd::{SysconfVar, sysconf};

use super::table::processes;
use crate::model::error::{Code, Error, Result};
use crate::model::instance::{Instance, Usage};

const SAMPLE: Duration = Duration::from_millis(500);

pub async fn of_session(instance: &Instance, keeper: u32) -> Result<Usage> {
    let read = || async move {
        let own = move || {
            processes().filter(move |process| process.session.unsigned_abs() == keeper && process.id != process.session)
        };
        let sum = move || {
            own().map(|process| (process.cpu_ticks, process.resident_pages)).reduce(|a, b| (a.0 + b.0, a.1 + b.1))
        };
        tokio::task::spawn_blocking(sum)
            .await
            .map_err(Error::internal)?
            .ok_or_else(|| Error::new(Code::NotFound, "/proc does not show its processes."))
    };
    let (ticks_before, _) = read().await?;
    tokio::time::sleep(SAMPLE).await;
    let (ticks, pages) = read().await?;
    let setting = |name, usual| sysconf(name).ok().flatten().unwrap_or(usual) as f64;
    Ok(Usage {
        instance: instance.name.clone(),
        cpus: ticks.saturating_sub(ticks_before) as f64 / setting(SysconfVar::CLK_TCK, 100) / SAMPLE.as_secs_f64(),
        memory_mb: pages as f64 * setting(SysconfVar::PAGE_SIZE, 4096) / 1_048_576.0,
    })
}
