//! The server processes, and what the kernel says that they have used.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use clap::ValueEnum;
use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::Result;
use crate::baselines::{Baseline, REPLY};

pub struct Server {
    pub address: SocketAddr,
    process: Child,
    _data: Option<TempDir>,
}

impl Server {
    /// With the demo project, and a token whose rate limit is counted but never reached.
    pub fn pawl() -> Result<(Self, String)> {
        // Beside the build rather than in /tmp, which may be memory: the audit log must reach a real disk.
        let data = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let pawl = |arguments: &str| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_pawl"));
            command.args(arguments.split(' ')).env("PAWL_DATA_DIR", data.path());
            command
        };
        let token = String::from_utf8(pawl("token create bench --rate-limit 1000000000").output()?.stdout)?;
        let serve = pawl("serve --demo --listen 127.0.0.1:0 --proxy-listen 127.0.0.1:0");
        Ok((Self::start(serve, Some(data))?, token.trim().to_owned()))
    }

    pub fn baseline(baseline: Baseline, reply: &str) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["--baseline", baseline.to_possible_value().ok_or("no name")?.get_name()]).env(REPLY, reply);
        Self::start(command, None)
    }

    /// In user and kernel mode, over all its threads.
    pub fn cpu_time(&self) -> Result<Duration> {
        Ok(clock_gettime(clock_getcpuclockid(Pid::from_raw(self.process.id().cast_signed()))?)?.into())
    }

    pub fn resident_mb(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kilobytes =
            status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()).ok_or("no VmRSS")?;
        Ok(kilobytes.parse::<f64>()? / 1024.0)
    }

    fn start(mut command: Command, data: Option<TempDir>) -> Result<Self> {
        let mut process = command.stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(process.stdout.as_mut().ok_or("no output")?).lines().map_while(|line| line.ok());
        let address = lines.find_map(|line| line.split_once("http://")?.1.strip_suffix("/mcp")?.parse().ok());
        Ok(Self { address: address.ok_or("the server did not start")?, process, _data: data })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
