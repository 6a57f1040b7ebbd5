//! Cuts the power after every call to the disk, in seeded runs of writes, syncs, appends, truncations and restarts.

use dfs_protocol::reports::Fence;
use dfs_protocol::{Error, ErrorKind};
use fastrand::Rng;

use super::*;
use crate::disk::simulated::{Fault, Moment};

/// What the disk must yield after a crash.
#[derive(Default)]
struct Promise {
    /// The replica is a prefix of this.
    sent: Vec<u8>,
    /// It has at least this stamp and this length.
    floor: Option<Block>,
}

impl Promise {
    fn check(&self, disk: &SimulatedDisk) -> Result<()> {
        let (block, bytes) = match contents(&open(disk), ID) {
            Ok(found) => found,
            // A file with nothing whole in it is listed at stamp 0, or not at all.
            Err(_) if self.floor.is_none() && disk.files().iter().all(|name| name.starts_with("blk_7_0_0")) => {
                return Ok(());
            }
            Err(error) => {
                return Err(error.context(format_args!("{:?}, where {:?} was promised", disk.files(), self.floor)));
            }
        };
        let floor = self.floor.unwrap_or_default();
        match self.sent.starts_with(&bytes) && block.stamp >= floor.stamp && block.len >= floor.len {
            true => Ok(()),
            false => Err(Error::io(format!("found {block:?}, where {floor:?} was promised"))),
        }
    }
}

struct Run {
    disk: SimulatedDisk,
    promise: Promise,
    random: Rng,
    /// The moments since the last step that completed, one of which the next life starts from.
    recent: Vec<Moment>,
    cuts: usize,
}

impl Run {
    /// Checks the promise at every moment of a step. A step that ends with `synced` on disk then raises it.
    fn step(&mut self, synced: Option<Block>) -> Result<()> {
        self.recent.extend(self.disk.take_history());
        self.cut_everywhere()?;
        self.recent.push(self.disk.now());
        if synced.is_some() {
            self.promise.floor = synced;
            self.recent.drain(..self.recent.len() - 1);
            self.cut_everywhere()?;
        }
        Ok(())
    }

    fn cut_everywhere(&mut self) -> Result<()> {
        for moment in &self.recent {
            self.promise.check(&moment.cut_power(&mut self.random))?;
            self.cuts += 1;
        }
        Ok(())
    }

    /// Sends a packet as a client may: from the replica's end, or again from the start of its last chunk.
    fn send(&mut self, writer: &mut Writer) -> Result<()> {
        let (sent, most) = (&mut self.promise.sent, [5, 40, 700, 9000][self.random.usize(..4)]);
        let (held, resend) = (sent.len(), self.random.bool());
        sent.resize(held + self.random.usize(1..most), 0);
        self.random.fill(&mut sent[held..]);
        let offset = if resend { held - held % checksum().chunk() } else { held };
        let mut sums = vec![0; checksum().sums_len(sent.len() - offset)];
        checksum().compute(&sent[offset..], &mut sums);
        writer.append([Piece { offset: offset as u64, data: &sent[offset..], sums: Some(&sums) }].into_iter())?;
        self.recent.clear();
        self.step(None)?;
        let survivor = contents(&open(&self.disk.now().kill()), ID)?.1;
        assert!(survivor == self.promise.sent, "what is acknowledged survives kill -9");
        Ok(())
    }

    /// One process, from its start to a crash.
    fn live(&mut self) -> Result<()> {
        self.disk.take_history();
        let store = open(&self.disk);
        let found = contents(&store, ID).ok().map(|(block, _)| block);
        if found.is_none() {
            store.delete(version(0, 0), 0)?;
        }
        self.step(found)?;
        let mut held = found.unwrap_or(version(1, 0));
        self.promise.sent.truncate(held.len as usize);

        for _ in 0..2 {
            if self.promise.floor.is_some() && self.random.u8(..3) == 0 {
                held = version(held.stamp.0 + 1, self.random.usize(..=held.len as usize));
                self.promise.floor.iter_mut().for_each(|floor| floor.len = held.len);
                store.fence(Fence { block: ID, stamp: held.stamp })?;
                store.settle(held)?;
                self.step(Some(held))?;
                self.promise.sent.truncate(held.len as usize);
            }
            let mut writer = writer(&store, held, held.stamp.0 + self.random.u64(..2))?;
            self.step(self.promise.floor.and(Some(writer.block())))?;
            loop {
                match self.random.u8(..8) {
                    0 => {
                        self.disk = self.crash();
                        return Ok(());
                    }
                    1 => break,
                    2 | 3 => writer.sync().and_then(|()| self.step(Some(writer.block())))?,
                    _ => self.send(&mut writer)?,
                }
            }
            held = writer.block();
            writer.seal()?;
            self.step(Some(held))?;
        }
        self.disk = self.crash();
        Ok(())
    }

    fn crash(&mut self) -> SimulatedDisk {
        let moment = self.random.choice(std::mem::take(&mut self.recent)).unwrap();
        let disk = if self.random.u8(..3) == 0 { moment.kill() } else { moment.cut_power(&mut self.random) };
        disk.set_fault(self.disk.fault());
        disk
    }
}

/// The number of power cuts that the promise survived.
fn run(seed: u64, fault: Fault) -> Result<usize> {
    let (disk, promise, recent) = Default::default();
    let mut run = Run { disk, promise, random: Rng::with_seed(seed), recent, cuts: 0 };
    run.disk.set_fault(fault);
    (0..3).try_for_each(|_| run.live()).map(|()| run.cuts)
}

#[test]
fn what_was_synced_survives_a_power_cut_at_any_point() {
    let seeds = std::env::var("DFS_SEEDS").map_or(25, |seeds| seeds.parse().unwrap());
    let cuts: usize =
        (0..seeds).map(|seed| run(seed, Fault::None).unwrap_or_else(|e| panic!("seed {seed}: {e}"))).sum();
    println!("survived {cuts} power cuts");
    assert!(cuts > 1000);
}

#[test]
fn the_runs_fail_without_either_kind_of_sync() {
    for fault in [Fault::NoFileSync, Fault::NoDirSync] {
        assert!((0..5).all(|seed| run(seed, fault).is_err()), "{fault:?} went unnoticed");
    }
}

#[test]
fn a_power_cut_while_a_copy_replaces_a_replica_leaves_one_of_them() {
    let (disk, mut random) = (SimulatedDisk::default(), Rng::with_seed(1));
    let (store, old, new) = (open(&disk), version(1, 2900), version(2, 20_000));
    put(&store, old).unwrap();
    disk.take_history();
    copy_in(&store, new).unwrap();
    for moment in disk.take_history() {
        for _ in 0..20 {
            let after = moment.cut_power(&mut random);
            let (block, bytes) = contents(&open(&after), ID).unwrap();
            assert!([old, new].contains(&block) && bytes == noise(block.len as usize));
            assert_eq!(after.files().len(), 1);
        }
    }
    assert!((0..20).all(|_| contents(&open(&disk.now().cut_power(&mut random)), ID).unwrap().0 == new));
}

#[test]
fn a_failed_sync_is_never_acknowledged_and_spares_what_was_synced_before() {
    let (disk, mut random) = (SimulatedDisk::default(), Rng::with_seed(2));
    let (store, first) = (open(&disk), version(1, 700));
    put(&store, first).unwrap();
    let mut writer = writer(&store, first, 1).unwrap();
    append(&mut writer, &noise(5000)).unwrap();
    disk.set_fault(Fault::FailedSync);
    assert_eq!(writer.sync().unwrap_err().kind(), ErrorKind::Io);
    // The disk would now report success, without having written the data.
    assert!(writer.sync().is_err() && writer.seal().is_err());
    let fenced = store.fence(Fence { block: ID, stamp: Generation(2) }).unwrap().unwrap();
    assert_eq!((fenced.block, fenced.complete), (first, false));
    assert!((0..20).all(|_| contents(&open(&disk.now().cut_power(&mut random)), ID) == Ok((first, noise(700)))));
}

#[test]
fn replicas_sealed_at_the_same_time_are_all_on_disk() {
    let disk = SimulatedDisk::default();
    let store = open(&disk);
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let (store, disk) = (&store, &disk);
            scope.spawn(move || {
                for id in (0..8).map(|number| BlockId(thread * 8 + number)) {
                    put(store, Block { id, ..version(1, 100) }).unwrap();
                    let after = open(&disk.now().cut_power(&mut Rng::with_seed(id.0)));
                    assert_eq!(contents(&after, id).unwrap().1, noise(100));
                }
            });
        }
    });
}
