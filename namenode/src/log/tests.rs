//! The log with its store: openraft's storage suite, restarts, power cuts and failing disks.

use std::fs;
use std::sync::atomic::AtomicUsize;

use dfs_protocol::acl::Access;
use dfs_protocol::{Caller, ClusterId, Guard};
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use parking_lot::Mutex;
use tempfile::TempDir;

use super::entries::Entries;
use super::journal::Sizes;
use super::*;
use crate::namespace::command::{Mkdirs, Op};
use crate::store::disk::Dir;
use crate::store::disk::simulated::{Fault, SimulatedDir};

/// A member whose log and image are on a simulated disk, and whose sled is on the real one.
struct Member {
    disk: SimulatedDir,
    home: TempDir,
}

impl Member {
    fn new() -> Self {
        Self::on(SimulatedDir::default())
    }

    fn on(disk: SimulatedDir) -> Self {
        Self { disk, home: tempfile::tempdir().unwrap() }
    }

    fn options(&self) -> LogOptions {
        LogOptions {
            dir: Arc::new(self.disk.clone()),
            sled: self.home.path().join("sled"),
            cluster: ClusterId::default(),
            member: 7,
            address: "here:1".into(),
            peers: Vec::new(),
            wire: Wire::new(&Guard::default(), "here:1"),
            election_timeout: Duration::from_millis(700),
            sizes: Sizes { segment: 16 << 10, growth: 8 << 10, cache: 1 << 10 },
            min_log_for_image: u64::MAX,
            founding: true,
        }
    }

    async fn start(&self) -> Log {
        let log = Log::open(self.options()).await.unwrap();
        log.propose(Command::lead("root", "staff", 1)).await.unwrap();
        log
    }

    async fn refusal(&self) -> String {
        Log::open(self.options()).await.err().expect("a refusal").to_string()
    }

    /// Leaves `count` directories, the first `imaged` of them in an image and mostly purged from the log.
    async fn fill(&self, imaged: usize, count: usize) {
        let log = self.start().await;
        mkdirs(&log, 0..imaged).await;
        image_and_purge(&log).await;
        mkdirs(&log, imaged..count).await;
        log.stop().await;
    }

    /// Checks that the directories are there, and then that they are in the rows that sled exports.
    async fn expect(&self, count: usize) {
        let log = self.start().await;
        assert!(log.read(|namespace| holds(namespace, count)).await.unwrap());
        let image = log.image().await.unwrap();
        assert!(holds(&crate::store::namespace_of(Some(&image)).unwrap(), count));
        log.stop().await;
    }
}

fn root() -> Caller {
    Caller { user: "root".into(), groups: Vec::new(), superuser: true }
}

async fn mkdir(log: &Log, n: usize) -> Result<Reply> {
    let mkdirs = Mkdirs { path: format!("/directory-{n}"), mode: 0o755, unmasked: None, parents: true };
    log.propose(Command::new(&root(), Op::Mkdirs(mkdirs), 1)).await
}

async fn mkdirs(log: &Log, names: std::ops::Range<usize>) {
    futures_util::future::try_join_all(names.map(|n| mkdir(log, n))).await.unwrap();
}

fn holds(namespace: &Namespace, count: usize) -> bool {
    (0..count).all(|n| namespace.entry(&root(), &format!("/directory-{n}"), Access::NONE).is_ok_and(|it| it.is_some()))
}

async fn image_and_purge(log: &Log) {
    let index = log.image().await.unwrap().header.position.next_index() - 1;
    let wait = log.0.raft.wait(None);
    wait.metrics(|metrics| metrics.snapshot.is_some_and(|id| id.index >= index), "image").await.unwrap();
    log.0.raft.trigger().purge_log(index).await.unwrap();
    wait.metrics(|metrics| metrics.purged.is_some_and(|id| id.index >= index), "purge").await.unwrap();
}

async fn until_health(log: &Log, wanted: impl FnMut(&Health) -> bool) {
    log.0.journal.health().clone().wait_for(wanted).await.unwrap();
}

#[tokio::test]
async fn openraft_storage_suite_passes() {
    struct Builder;
    impl StoreBuilder<Types, Entries, Machine, Member> for Builder {
        async fn build(&self) -> Result<(Member, Entries, Machine), StorageError<Types>> {
            let member = Member::new();
            let Storage { entries, machine, .. } = Storage::open(&member.options()).unwrap();
            Ok((member, entries, machine))
        }
    }
    Suite::test_all(Builder).await.unwrap();
}

#[tokio::test]
async fn a_restart_keeps_every_change_and_raises_the_term() {
    let member = Member::new();
    let log = member.start().await;
    let term = log.leadership().borrow().unwrap();
    mkdirs(&log, 0..300).await;
    log.stop().await;
    assert_eq!(mkdir(&log, 0).await.unwrap_err().kind(), ErrorKind::Standby);
    assert_eq!(log.read(|_| ()).await.unwrap_err().kind(), ErrorKind::Standby);

    let log = member.start().await;
    assert!(log.leadership().borrow().unwrap() > term);
    assert!(log.local(|namespace| holds(namespace, 300)));
}

#[tokio::test]
async fn sled_that_is_lost_garbled_altered_or_old_is_rebuilt() {
    let member = Member::new();
    let (sled, old) = (member.options().sled, member.home.path().join("old"));
    let aside = sled.with_extension("damaged");
    member.fill(50, 100).await;
    fs::rename(&sled, &old).unwrap();
    member.expect(100).await;
    assert!(!aside.exists());

    member.fill(150, 200).await;
    fs::remove_dir_all(&sled).unwrap();
    fs::rename(&old, &sled).unwrap();
    member.expect(200).await;
    fs::remove_dir_all(&aside).expect("sled older than the image is set aside");

    fs::write(sled.join("conf"), "nonsense").unwrap();
    fs::write(sled.join("db"), [0xAB; 9000]).unwrap();
    member.expect(200).await;
    fs::remove_dir_all(&aside).expect("garbled sled is set aside");

    // sled lets go of its lock some time after it is dropped.
    let db = std::iter::repeat_with(|| sled::open(&sled)).find_map(Result::ok).unwrap();
    db.remove(db.iter().keys().nth(1).unwrap().unwrap()).unwrap();
    db.flush().unwrap();
    drop(db);
    member.expect(200).await;
    assert!(aside.exists(), "sled that lacks a run of rows is set aside");
}

#[tokio::test]
async fn a_damaged_image_is_replaced_while_sled_is_sound_and_reported_otherwise() {
    for offset in [20, 900] {
        let member = Member::new();
        member.fill(50, 60).await;
        member.disk.flip_bit("image", offset);
        let without_sled = Member::on(member.disk.cut_power(&mut fastrand::Rng::with_seed(1)));
        assert!(without_sled.refusal().await.contains("the image is damaged"));

        member.start().await.stop().await;
        Member::on(member.disk).expect(60).await;
    }
}

#[tokio::test]
async fn a_lost_image_or_log_is_reported() {
    let member = Member::new();
    member.fill(50, 60).await;
    let copy = Member::on(member.disk.cut_power(&mut fastrand::Rng::with_seed(1)));
    copy.disk.remove("image").unwrap();
    assert!(copy.refusal().await.contains("no image reaches that far"));

    let segments = member.disk.list().unwrap().into_iter().filter(|name| name != "image");
    segments.for_each(|name| member.disk.remove(&name).unwrap());
    assert!(member.refusal().await.contains("were acknowledged"));
}

#[tokio::test]
async fn a_full_disk_refuses_changes_until_there_is_room() {
    let member = Member::new();
    let log = member.start().await;
    member.disk.set_fault(Fault::Full);
    let mut count = 0;
    let error = loop {
        match mkdir(&log, count).await {
            Ok(_) => count += 1,
            Err(error) => break error.to_string(),
        }
    };
    assert!(count > 0, "the space zeroed ahead is used first");
    assert!(error.contains("No space left on device") && error.ends_with("nothing was changed"), "{error}");
    assert!(log.read(|namespace| holds(namespace, count) && !holds(namespace, count + 1)).await.unwrap());
    assert!(log.image().await.is_err());

    member.disk.set_fault(Fault::None);
    until_health(&log, |health| *health == Health::Good).await;
    mkdirs(&log, count..count + 200).await;
    Member::on(member.disk.cut_power(&mut fastrand::Rng::with_seed(1))).expect(count + 200).await;
}

#[tokio::test]
async fn a_failed_sync_is_no_acknowledgement() {
    let member = Member::new();
    let log = member.start().await;
    member.disk.set_fault(Fault::FailingSync);
    let error = mkdir(&log, 0).await.unwrap_err().to_string();
    assert!(error.contains("Input/output error") && error.ends_with("may yet take effect"), "{error}");
    assert!(mkdir(&log, 1).await.unwrap_err().to_string().ends_with("nothing was changed"));
    assert!(!log.read(|namespace| holds(namespace, 1)).await.unwrap());

    member.disk.set_fault(Fault::None);
    until_health(&log, |health| *health == Health::Good).await;
    mkdirs(&log, 0..20).await;
    member.disk.set_fault(Fault::FailingSync);
    mkdir(&log, 20).await.unwrap_err();
    log.stop().await;
    Member::on(member.disk.cut_power(&mut fastrand::Rng::with_seed(1))).expect(20).await;
}

#[tokio::test]
async fn an_entry_that_cannot_be_applied_stops_the_log() {
    let member = Member::new();
    let log = member.start().await;
    log.propose_bytes(vec![0xFF]).await.unwrap_err();
    assert!(log.failed().await.to_string().contains("holds no command"));
    assert!(log.read(|_| ()).await.is_err());
    log.stop().await;
    assert!(member.refusal().await.contains("holds no command"));
}

#[tokio::test]
async fn a_log_that_outgrows_the_image_is_purged() {
    let member = Member::new();
    let log = Log::open(LogOptions { min_log_for_image: 1, ..member.options() }).await.unwrap();
    log.propose(Command::lead("root", "staff", 1)).await.unwrap();
    mkdirs(&log, 0..1500).await;
    log.0.raft.wait(None).metrics(|metrics| metrics.purged.is_some(), "purge").await.unwrap();
    log.stop().await;
    Member::on(member.disk).expect(1500).await;
}

#[tokio::test]
async fn a_restored_backup_leads_in_a_later_term() {
    let log = Member::new().start().await;
    mkdirs(&log, 0..10).await;
    let backup = log.image().await.unwrap();
    let member = Member::new();
    let options = LogOptions { member: 8, ..member.options() };
    restore(&options, &backup).unwrap();
    let restored = Log::open(options).await.unwrap();
    assert!(restored.leadership().borrow().unwrap() > 1_000_000);
    mkdirs(&restored, 10..20).await;
    assert!(restored.local(|namespace| holds(namespace, 20)));
}

/// Cuts the power after every disk operation of a life with several segments and images, and restarts without sled.
async fn first_loss_under_power_cuts(fault: Fault) -> Option<String> {
    let member = Member::new();
    member.disk.set_fault(fault);
    let (cuts, acknowledged) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicUsize::new(0)));
    let (sink, count, mut rng) = (cuts.clone(), acknowledged.clone(), fastrand::Rng::with_seed(1));
    member.disk.watch(move |disk| sink.lock().push((disk.cut_power(&mut rng), count.load(Ordering::SeqCst))));
    let log = member.start().await;
    for round in 1..=12 {
        mkdirs(&log, (round - 1) * 50..round * 50).await;
        acknowledged.store(round * 50, Ordering::SeqCst);
        if round % 5 == 0 {
            image_and_purge(&log).await;
        }
    }
    log.stop().await;

    let cuts = std::mem::take(&mut *cuts.lock());
    for (disk, count) in cuts {
        let member = Member::on(disk);
        let log = match Log::open(member.options()).await {
            Ok(log) => log,
            Err(error) => return Some(error.to_string()),
        };
        let whole = log.local(|namespace| holds(namespace, count));
        log.stop().await;
        if !whole {
            return Some(format!("some of {count} acknowledged directories are gone"));
        }
    }
    None
}

#[tokio::test]
async fn no_power_cut_loses_an_acknowledged_change() {
    assert_eq!(first_loss_under_power_cuts(Fault::None).await, None);
}

#[tokio::test]
async fn the_power_cut_test_catches_a_removed_sync() {
    for fault in [Fault::NoFileSync("log"), Fault::NoFileSync("image"), Fault::NoDirSync] {
        assert!(first_loss_under_power_cuts(fault).await.is_some(), "{fault:?} went unnoticed");
    }
}
