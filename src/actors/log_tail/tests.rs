use tokio::sync::mpsc;
use tokio::time::sleep;

use super::*;
use crate::model::id::TaskId;

use crate::model::log::Stream;
use crate::model::time::Timestamp;

struct Setup {
    watches: Watches,
    watch: Arc<Watch>,
    output: mpsc::UnboundedSender<String>,
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

async fn watching(duration: u64) -> Setup {
    let watches = Watches::new(Supervisor::start().await.unwrap(), 3);
    let (output, mut printed) = mpsc::unbounded_channel::<String>();
    let lines = futures_util::stream::poll_fn(move |context| printed.poll_recv(context)).map(|text| {
        assert_ne!(text, "panic");
        Line::trusted(Timestamp::now(), Stream::Stdout, text, false)
    });
    let instance = Instance::starting("web-0".into(), "uid".into(), TaskId::generate());
    let credential = CredentialId::generate();
    watches.count_start(credential).unwrap();
    let watch = watches.start(credential, ServiceId::generate(), instance, lines.boxed(), seconds(duration));
    Setup { watches, watch, output }
}

impl Setup {
    async fn status_after(&self, wait: u64) -> WatchStatus {
        sleep(seconds(wait)).await;
        self.watch.read(0, Instant::now()).await.unwrap().status
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiting_read_gathers_for_two_seconds_after_the_first_line() {
    let setup = watching(60).await;
    let (output, began) = (setup.output.clone(), Instant::now());
    tokio::spawn(async move {
        for pause in [10, 1, 2] {
            sleep(seconds(pause)).await;
            output.send("line".into()).unwrap();
        }
    });
    let page = setup.watch.read(0, began + seconds(50)).await.unwrap();
    assert_eq!((page.entries.len(), page.next_after, began.elapsed().as_secs()), (2, 2, 12));
}

#[tokio::test(start_paused = true)]
async fn thirty_idle_seconds_end_a_watch() {
    let setup = watching(120).await;
    assert_eq!(setup.status_after(29).await, WatchStatus::Active);
    assert_eq!(setup.status_after(31).await, WatchStatus::Expired);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_or_refused_read_is_not_idle() {
    let setup = watching(120).await;
    assert_eq!(setup.watch.read(0, Instant::now() + seconds(50)).await.unwrap().status, WatchStatus::Active);
    setup.watches.note_held_back(setup.watch.credential, seconds(40));
    assert_eq!(setup.status_after(45).await, WatchStatus::Active);
}

#[tokio::test(start_paused = true)]
async fn a_watch_expires_with_its_duration_and_its_output_goes_after_five_minutes() {
    let setup = watching(10).await;
    assert_eq!(setup.status_after(11).await, WatchStatus::Expired);
    assert!(setup.output.is_closed() && setup.watches.find(setup.watch.id).is_some());
    sleep(seconds(290)).await;
    assert!(setup.watches.find(setup.watch.id).is_none());
}

#[tokio::test(start_paused = true)]
async fn a_tail_that_fails_comes_back_interrupted() {
    let setup = watching(60).await;
    setup.output.send("panic".into()).unwrap();
    assert_eq!(setup.status_after(1).await, WatchStatus::Interrupted);
}

#[tokio::test(start_paused = true)]
async fn each_limit_ends_collection() {
    for (count, length, kept_until) in [(10_001, 1, 10_000), (200, 8000, 131), (1, 8193, 0)] {
        let setup = watching(60).await;
        (0..count).for_each(|_| setup.output.send("x".repeat(length)).unwrap());
        assert_eq!(setup.status_after(1).await, WatchStatus::LimitReached);
        assert_eq!(setup.watch.read(u64::MAX, Instant::now()).await.unwrap().next_after, kept_until);
    }
}

#[tokio::test(start_paused = true)]
async fn a_credential_starts_three_watches_in_five_minutes() {
    let Setup { watches, watch, .. } = watching(60).await;
    (0..2).for_each(|_| watches.count_start(watch.credential).unwrap());
    assert_eq!(watches.count_start(watch.credential).unwrap_err().code(), Code::RateLimited);
    sleep(seconds(301)).await;
    watches.count_start(watch.credential).unwrap();
}
