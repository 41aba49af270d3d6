//! The rate limiter: a sliding minute for each credential, in shards.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::audit::AuditLog;
use super::mailbox::{Context, Handle, Reply, Worker};
use super::supervisor::Supervisor;
use crate::model::access::Caller;
use crate::model::audit::AuditRow;
use crate::model::error::{Code, Error, Result};
use crate::model::id::{AuditId, CredentialId};

const SHARDS: usize = 8;
const WINDOW: Duration = Duration::from_secs(60);
/// Requests this close together are counted as one entry, which bounds a window's memory.
const GRAIN: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct RateLimiter {
    shards: Arc<[Handle<Message>]>,
    audit: AuditLog,
}

impl RateLimiter {
    pub fn start(supervisor: &Supervisor, audit: AuditLog) -> Self {
        Self { shards: (0..SHARDS).map(|_| supervisor.spawn(Shard::default)).collect(), audit }
    }

    /// Counts one request, or refuses it with `rate_limited`. A refused request is not counted.
    pub async fn admit(&self, caller: &Caller) -> Result<()> {
        let (credential, limit) = (caller.id, caller.rate_limit);
        if limit == 0 {
            return Ok(());
        }
        let shard = &self.shards[credential.number().unsigned_abs() as usize % SHARDS];
        let Err(refusal) = shard.call(|reply| Message::Admit { credential, limit, reply }).await? else {
            return Ok(());
        };
        self.audit.record(AuditRow {
            id: refusal.row,
            count: Some(refusal.count),
            ..AuditRow::by(caller, "rate_limit.refused")
        });
        let seconds = refusal.retry_after.as_millis().div_ceil(1000).max(1) as u64;
        Err(Error::new(Code::RateLimited, format!("This credential may make {limit} requests a minute."))
            .next(format!("Wait {seconds} s. To follow a task, use waitSeconds instead of polling."))
            .with(|details| details.retry_after_seconds = Some(seconds)))
    }
}

#[derive(Debug)]
struct Refusal {
    retry_after: Duration,
    /// The refusals of one minute share an audit row, and this is the `count`th.
    row: AuditId,
    count: u64,
}

enum Message {
    Admit { credential: CredentialId, limit: u32, reply: Reply<Result<(), Refusal>> },
    Sweep,
}

#[derive(Default)]
struct Shard(HashMap<CredentialId, Window>);

#[derive(Default)]
struct Window {
    /// When each entry began, when its last request came, and how many it holds.
    entries: VecDeque<(Instant, Instant, u32)>,
    used: u32,
    refusals: Option<(Instant, AuditId, u64)>,
}

impl Worker for Shard {
    type Message = Message;
    const KIND: &'static str = "rate_limiter";

    fn start(&mut self, context: &mut Context<Message>) {
        context.after(WINDOW, Message::Sweep);
    }

    fn handle(&mut self, message: Message, context: &mut Context<Message>) {
        let now = Instant::now();
        match message {
            Message::Admit { credential, limit, reply } => {
                drop(reply.send(self.0.entry(credential).or_default().admit(limit, now)))
            }
            Message::Sweep => {
                self.0.retain(|_, window| window.entries.back().is_some_and(|(_, last, _)| now < *last + WINDOW));
                self.start(context);
            }
        }
    }
}

impl Window {
    fn admit(&mut self, limit: u32, now: Instant) -> Result<(), Refusal> {
        while let Some((_, _, count)) = self.entries.pop_front_if(|(_, last, _)| now >= *last + WINDOW) {
            self.used -= count;
        }
        if self.used >= limit {
            let (began, row, count) = self
                .refusals
                .filter(|(began, ..)| now < *began + WINDOW)
                .unwrap_or_else(|| (now, AuditId::generate(), 0));
            self.refusals = Some((began, row, count + 1));
            let retry_after = self.entries.front().map_or(WINDOW, |(_, last, _)| *last + WINDOW - now);
            return Err(Refusal { retry_after, row, count: count + 1 });
        }
        self.used += 1;
        match self.entries.back_mut() {
            Some((began, last, count)) if now < *began + GRAIN => (*last, *count) = (now, *count + 1),
            _ => self.entries.push_back((now, now, 1)),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_minute_ever_holds_more_than_the_limit() {
        let (mut window, start) = (Window::default(), Instant::now());
        let attempts = (0..3000).map(|tick| start + Duration::from_millis(tick * 70));
        let admitted: Vec<_> = attempts.filter(|&now| window.admit(60, now).is_ok()).collect();
        assert_eq!(admitted.len(), 240);
        assert!(admitted.windows(61).all(|run| run[60] - run[0] >= WINDOW));
    }

    #[test]
    fn waiting_as_long_as_told_is_enough_and_refusals_share_a_row() {
        let (mut window, start) = (Window::default(), Instant::now());
        window.admit(1, start).unwrap();
        let later = start + Duration::from_secs(10);
        let (first, second) = (window.admit(1, later).unwrap_err(), window.admit(1, later).unwrap_err());
        assert_eq!((first.row, first.count, second.count), (second.row, 1, 2));
        assert_eq!(first.retry_after, Duration::from_secs(50));
        window.admit(1, later + first.retry_after).unwrap();
    }
}
