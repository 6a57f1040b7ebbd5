//! Disks that rot, fill up and die.

use dfs_protocol::ErrorKind;
use fastrand::Rng;

use super::*;
use crate::disk::simulated::Fault;

#[test]
fn a_rotten_replica_is_reported_and_kept_until_a_copy_replaces_it() {
    let (disk, block) = (SimulatedDisk::default(), version(1, 2900));
    let store = open(&disk);
    put(&store, block).unwrap();
    disk.rot(|file| file[4096 + 300] ^= 1);
    store.verify(ID, |_| true);
    assert!(writer(&store, block, 2).is_err());
    let store = open(&disk);
    assert_eq!((store.describe(&[ID]).damaged, disk.files()), (vec![block], vec!["blk_7_1_2900.damaged".into()]));
    copy_in(&store, block).unwrap();
    assert_eq!((contents(&store, ID), disk.files()), (Ok((block, noise(2900))), vec!["blk_7_1_2900".into()]));
}

#[test]
fn rot_in_an_open_replica_does_not_shorten_it() {
    let disk = SimulatedDisk::default();
    let store = open(&disk);
    let mut writer = writer(&store, version(1, 0), 1).unwrap();
    append(&mut writer, &noise(2900)).and_then(|()| writer.sync()).unwrap();
    let after = disk.now().kill();
    after.rot(|file| file[4096 + 300] ^= 1);
    let store = open(&after);
    store.verify(ID, |_| true);
    assert_eq!(store.describe(&[ID]).damaged, [version(1, 2900)]);
}

#[test]
fn a_mangled_file_gives_an_error_or_bytes_that_were_written() {
    let (disk, data) = (SimulatedDisk::default(), noise(15_000));
    let store = open(&disk);
    let mut writer = writer(&store, version(1, 0), 1).unwrap();
    append(&mut writer, &data[..2700]).and_then(|()| writer.sync()).unwrap();
    append(&mut writer, &data[2700..]).unwrap();
    let open_file = disk.now();
    writer.seal().unwrap();
    for seed in 0..400 {
        let (mut random, sealed) = (Rng::with_seed(seed), seed % 2 == 0);
        let disk = if sealed { disk.now().kill() } else { open_file.kill() };
        disk.rot(|file| {
            let at = random.usize(..[400, file.len()][seed as usize / 2 % 2]);
            match random.u8(..3) {
                0 => file.truncate(at),
                1 => file[at] ^= 1 << random.u8(..8),
                _ => file.iter_mut().skip(at).take(random.usize(..600)).for_each(|byte| *byte = random.u8(..)),
            }
        });
        let store = open(&disk);
        match contents(&store, ID) {
            Ok((_, bytes)) => assert!(data.starts_with(&bytes) && (!sealed || bytes == data), "seed {seed}"),
            Err(_) => {
                store.verify(ID, |_| true);
                assert_eq!(store.describe(&[ID]).damaged.len(), 1, "seed {seed}");
            }
        }
        assert_eq!(disk.files().len(), 1, "seed {seed}");
    }
}

#[test]
fn a_full_disk_refuses_data_keeps_what_it_had_and_resumes() {
    let (disk, data) = (SimulatedDisk::default(), noise(3000));
    let (store, other) = (open(&disk), Block { id: BlockId(8), ..version(1, 10) });
    let mut first = writer(&store, version(1, 0), 1).unwrap();
    append(&mut first, &data[..700]).unwrap();
    disk.set_fault(Fault::Full);
    assert_eq!(append(&mut first, &noise(5000)).unwrap_err().kind(), ErrorKind::DiskFull);
    drop(first);
    assert_eq!(put(&store, other).unwrap_err().kind(), ErrorKind::DiskFull);
    assert_eq!((store.usage().remaining, store.failed_dirs()), (0, 0));

    disk.set_fault(Fault::None);
    put(&store, other).unwrap();
    let mut second = writer(&store, version(1, 700), 2).unwrap();
    append(&mut second, &data[700..]).and_then(|()| second.seal()).unwrap();
    assert_eq!(contents(&store, ID), Ok((version(2, 3000), data)));
}

#[test]
fn a_node_keeps_within_its_capacity() {
    let store = open_with(&[&SimulatedDisk::default()], &Config::default().with("dfs.datanode.capacity", "1k"));
    put(&store, version(1, 600)).unwrap();
    let mut more = writer(&store, version(1, 600), 1).unwrap();
    append(&mut more, &noise(400)).unwrap();
    assert!(append(&mut more, &noise(25)).unwrap_err().message().contains("dfs.datanode.capacity=1024"));
    drop(more);
    assert_eq!((store.usage().capacity, store.usage().used, store.usage().remaining), (1024, 1000, 24));
}

#[test]
fn a_dead_disk_takes_only_its_own_replicas_with_it() {
    let (good, bad) = (SimulatedDisk::default(), SimulatedDisk::default());
    let store = open_with(&[&good, &bad], &Config::default());
    let put_all =
        |ids: std::ops::Range<u64>| ids.map(BlockId).try_for_each(|id| put(&store, Block { id, ..version(1, 9) }));
    put_all(0..6).unwrap();
    let feed = store.subscribe();
    bad.set_fault(Fault::Dead);
    put_all(6..10).unwrap();
    let changes = store.describe(&Vec::from_iter(feed.take().0));
    assert_eq!((changes.gone.len(), changes.held.len(), store.failed_dirs()), (3, 4, 1));
    assert_eq!(store.usage().used, 7 * 9);
    let restarted = open_with(&[&good, &bad], &Config::default());
    assert_eq!((restarted.blocks().len(), restarted.failed_dirs()), (7, 1));
}
