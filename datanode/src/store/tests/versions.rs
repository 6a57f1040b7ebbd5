//! Which version of a replica may be read, written, replaced and deleted.

use std::sync::mpsc;

use dfs_protocol::ErrorKind;
use dfs_protocol::reports::Fence;

use super::*;

fn holding(block: Block) -> Store {
    let store = open(&SimulatedDisk::default());
    put(&store, block).unwrap();
    store
}

#[test]
fn a_stale_replica_is_neither_read_nor_appended_to() {
    let store = holding(version(5, 100));
    assert_eq!(store.read(version(6, 100)).err().unwrap().kind(), ErrorKind::ReplicaNotFound);
    assert!(writer(&store, version(6, 100), 7).is_err() && writer(&store, version(5, 200), 7).is_err());
    assert!(put(&store, version(5, 10)).is_err());
    assert_eq!(contents(&store, ID), Ok((version(5, 100), noise(100))));
}

#[test]
fn a_reader_keeps_its_version_while_an_append_fills_its_last_chunk() {
    let store = holding(version(1, 100));
    let (reader, _) = store.read(version(1, 100)).unwrap();
    let mut writer = writer(&store, version(1, 100), 2).unwrap();
    append(&mut writer, &noise(50)).unwrap();
    assert_eq!(reader.verify(0..100, |_, _| Ok(())), Ok(()));
    assert_eq!(store.read(version(2, 0)).unwrap().1, 100);
    writer.show(150);
    assert_eq!(store.read(version(2, 0)).unwrap().1, 150);
}

#[test]
fn only_the_latest_leader_deletes_and_only_the_version_that_it_names() {
    let store = holding(version(5, 100));
    store.raise_term(3);
    assert_eq!(store.delete(version(5, 100), 2).unwrap_err().kind(), ErrorKind::Standby);
    store.delete(version(4, 100), 3).and(store.delete(version(5, 99), 3)).unwrap();
    assert_eq!(store.blocks(), [ID]);
    store.delete(version(5, 100), 3).unwrap();
    assert_eq!((store.describe(&[ID]).gone, store.usage().used), (vec![ID], 0));
}

#[test]
fn a_copy_never_replaces_a_newer_replica_and_a_broken_one_leaves_nothing() {
    let disk = SimulatedDisk::default();
    let store = open(&disk);
    put(&store, version(5, 2100)).unwrap();
    assert!(copy_in(&store, version(4, 2900)).is_err() && copy_in(&store, version(5, 99)).is_err());
    append(&mut store.receive_copy(version(6, 3000), checksum()).unwrap(), &noise(2500)).unwrap();
    assert_eq!(disk.files(), ["blk_7_5_2100"]);
}

#[test]
fn a_fence_stops_the_writer_and_keeps_it_out() {
    let (store, (interrupt, interrupted)) = (open(&SimulatedDisk::default()), mpsc::channel());
    let (stamps, caching) = (Generation(1)..=Generation(1), Caching::Keep);
    let intent = Intent { block: ID, stamps, lens: 0..=0, checksum: checksum(), caching };
    let mut first = store.write(&intent, Box::new(move || interrupt.send(()).unwrap_or_default())).unwrap();
    append(&mut first, &noise(700)).unwrap();
    assert_eq!(writer(&store, version(1, 700), 1).err().unwrap().kind(), ErrorKind::AlreadyBeingCreated);
    let fenced = std::thread::scope(|scope| {
        scope.spawn(move || interrupted.recv().map(|()| drop(first)));
        store.fence(Fence { block: ID, stamp: Generation(3) }).unwrap().unwrap()
    });
    assert_eq!((fenced.block, fenced.complete), (version(1, 700), true));
    assert_eq!(writer(&store, version(1, 700), 2).err().unwrap().kind(), ErrorKind::RecoveryInProgress);
    assert!(store.settle(version(2, 700)).is_err() && store.settle(version(3, 701)).is_err());
    store.settle(version(3, 650)).unwrap();
    assert_eq!(contents(&store, ID), Ok((version(3, 650), noise(700)[..650].to_vec())));
}
