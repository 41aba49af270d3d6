//! The rate limiter: a sliding minute for each credential, in shards.
//!
//! A credential with a high limit is given its quota in blocks, which spares most of its requests the
//! round trip to the actor. What is left of a block is handed back with the next request for one.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use tokio::time::Instant;

use super::audit::AuditLog;
use super::mailbox::{Context, Handle, Reply, Worker};
use super::supervisor::Supervisor;
use crate::model::access::Caller;
use crate::model::audit::AuditRow;
use crate::model::error::{Code, Error, Result};
use crate::model::id::{AuditId, CredentialId};

const SHARDS: usize = 8;
const LARGEST_BLOCK: u32 = 256;
const WINDOW: Duration = Duration::from_secs(60);
/// Requests this close together are counted as one entry, which bounds a window's memory.
const GRAIN: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct RateLimiter {
    shards: Arc<[Handle<Message>]>,
    blocks: Arc<DashMap<CredentialId, Block>>,
    audit: AuditLog,
}

/// Quota that is already counted, and may be used until the entry that counts it is closed.
#[derive(Debug)]
struct Block {
    left: u32,
    until: Instant,
}

impl RateLimiter {
    pub fn start(supervisor: &Supervisor, audit: AuditLog) -> Self {
        Self { shards: (0..SHARDS).map(|_| supervisor.spawn(Shard::default)).collect(), blocks: Arc::default(), audit }
    }

    /// Counts one request, or refuses it with `rate_limited`. A refused request is not counted.
    pub async fn admit(&self, caller: &Caller) -> Result<()> {
        let (credential, limit) = (caller.id, caller.rate_limit);
        if limit == 0 {
            return Ok(());
        }
        let unused = match self.blocks.get_mut(&credential).as_deref_mut() {
            Some(Block { left: left @ 1.., until }) if Instant::now() < *until => {
                *left -= 1;
                return Ok(());
            }
            Some(block) => Some(Block { left: std::mem::take(&mut block.left), until: block.until }),
            None => None,
        };
        let shard = &self.shards[credential.number().unsigned_abs() as usize % SHARDS];
        let refusal = match Box::pin(shard.call(|reply| Message::Admit { credential, limit, unused, reply })).await? {
            Ok(Block { left: 0, .. }) => return Ok(()),
            Ok(Block { left, until }) => {
                // Requests that asked at once each bring a block, and none of them may be lost.
                let mut block = self.blocks.entry(credential).or_insert(Block { left: 0, until });
                *block = Block { left: block.left + left, until };
                return Ok(());
            }
            Err(refusal) => refusal,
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
    Admit { credential: CredentialId, limit: u32, unused: Option<Block>, reply: Reply<Result<Block, Refusal>> },
    Sweep,
}

#[derive(Default)]
struct Shard(HashMap<CredentialId, Window>);

#[derive(Default)]
struct Window {
    /// When each entry closes, and how many requests it holds.
    entries: VecDeque<(Instant, u32)>,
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
            Message::Admit { credential, limit, unused, reply } => {
                let window = self.0.entry(credential).or_default();
                unused.into_iter().for_each(|unused| window.hand_back(unused));
                reply.send(window.admit(limit, now)).ok();
            }
            Message::Sweep => {
                self.0.retain(|_, window| window.entries.back().is_some_and(|(closed, _)| now < *closed + WINDOW));
                self.start(context);
            }
        }
    }
}

impl Window {
    /// Admits one request, and gives the quota that it has counted beyond that.
    fn admit(&mut self, limit: u32, now: Instant) -> Result<Block, Refusal> {
        while let Some((_, count)) = self.entries.pop_front_if(|(closed, _)| now >= *closed + WINDOW) {
            self.used -= count;
        }
        if self.used >= limit {
            let recent = self.refusals.filter(|(began, ..)| now < *began + WINDOW);
            let (began, row, count) = recent.unwrap_or_else(|| (now, AuditId::generate(), 0));
            self.refusals = Some((began, row, count + 1));
            let retry_after = self.entries.front().map_or(WINDOW, |(closed, _)| *closed + WINDOW - now);
            return Err(Refusal { retry_after, row, count: count + 1 });
        }
        // Blocks shrink as the limit nears, so that the last of it is given out exactly.
        let taken = ((limit - self.used) / 1000).clamp(1, LARGEST_BLOCK);
        let (until, count) = self.entries.pop_back_if(|(closed, _)| now < *closed).unwrap_or((now + GRAIN, 0));
        self.entries.push_back((until, count + taken));
        self.used += taken;
        Ok(Block { left: taken - 1, until })
    }

    fn hand_back(&mut self, unused: Block) {
        if let Some((_, count)) = self.entries.iter_mut().rfind(|(closed, _)| *closed == unused.until) {
            let returned = unused.left.min(*count);
            *count -= returned;
            self.used -= returned;
        }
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
    fn blocks_add_up_to_the_limit_and_what_is_handed_back_can_be_had_again() {
        let (mut window, now) = (Window::default(), Instant::now());
        let first = window.admit(50_000, now).unwrap();
        assert_eq!(first.left, 49);
        window.hand_back(first);
        let rest = std::iter::from_fn(|| window.admit(50_000, now + GRAIN).ok());
        assert_eq!(rest.map(|block| block.left + 1).sum::<u32>(), 49_999);
    }

    #[test]
    fn waiting_as_long_as_told_is_enough_and_refusals_share_a_row() {
        let (mut window, start) = (Window::default(), Instant::now());
        window.admit(1, start).unwrap();
        let later = start + Duration::from_secs(10);
        let (first, second) = (window.admit(1, later).unwrap_err(), window.admit(1, later).unwrap_err());
        assert_eq!((first.row, first.count, second.count), (second.row, 1, 2));
        assert_eq!(first.retry_after, Duration::from_secs(50) + GRAIN);
        window.admit(1, later + first.retry_after).unwrap();
    }
}
