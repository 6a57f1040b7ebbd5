//! Many small replicas in shared files.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;
use crate::disk::simulated::Fault;

fn small(id: u64, len: usize) -> Block {
    Block { id: BlockId(id), ..version(1, len) }
}

fn is_whole(store: &Store, block: Block) -> bool {
    contents(store, block.id) == Ok((block, noise(block.len as usize)))
}

#[test]
fn at_any_power_cut_sealed_replicas_are_whole_and_no_other_is_half_there() {
    for seed in 0..6 {
        let (disk, mut random, mut sealed) = (SimulatedDisk::default(), Rng::with_seed(seed), BTreeMap::new());
        let store = open(&disk);
        disk.take_history();
        for id in 0..30 {
            let block = small(id, random.usize(..=1920));
            match random.choice(sealed.keys().copied()).filter(|_| random.u8(..3) == 0) {
                Some(victim) => store.delete(sealed.remove(&victim).unwrap(), 0).map(|()| store.reclaim()).unwrap(),
                None if random.bool() => put(&store, block).unwrap(),
                None => copy_in(&store, block).unwrap(),
            }
            for moment in disk.take_history() {
                let after = open(&moment.cut_power(&mut random));
                let found = after.describe(&after.blocks()).held;
                assert!(found.iter().all(|block| is_whole(&after, *block)), "seed {seed}");
                assert!(sealed.values().all(|block| found.contains(block)), "seed {seed}");
            }
            sealed.extend(store.describe(&[block.id]).held.first().map(|held| (id, *held)));
        }
        assert!(sealed.len() > 2 && disk.files().is_empty());
    }
}

#[test]
fn deleted_replicas_leave_no_bytes_and_a_full_pack_goes_with_its_last() {
    let disk = SimulatedDisk::default();
    let (store, blocks) = (open(&disk), Vec::from_iter((0..600).map(|id| small(id, 100 + id as usize))));
    blocks.iter().try_for_each(|block| put(&store, *block)).unwrap();
    let on_disk = |block: &Block| {
        let start = &noise(block.len as usize)[..16];
        disk.packs().iter().any(|pack| pack.windows(16).any(|window| window == start))
    };
    assert!(disk.packs().len() == 2 && on_disk(&blocks[7]));

    let (odd, even): (Vec<Block>, Vec<Block>) = blocks.iter().partition(|block| block.id.0 % 2 == 1);
    odd.iter().try_for_each(|block| store.delete(*block, 0)).unwrap();
    store.reclaim();
    assert!(!on_disk(&blocks[7]) && !on_disk(&blocks[599]));
    assert!(even.iter().all(|block| is_whole(&store, *block)));

    even.iter().try_for_each(|block| store.delete(*block, 0)).unwrap();
    store.reclaim();
    std::assert_matches!(&disk.packs()[..], [filling] if filling[64..].iter().all(|byte| *byte == 0));
    assert!(open(&disk).blocks().is_empty() && disk.packs().is_empty());
}

#[test]
fn a_failed_sync_fails_all_who_waited_for_it_and_spares_the_rest_of_the_pack() {
    let (disk, [before, first, second, after]) = (SimulatedDisk::default(), [1, 2, 3, 4].map(|id| small(id, 700)));
    let store = open(&disk);
    put(&store, before).unwrap();
    let writers = [first, second].map(|block| {
        let mut writer = writer(&store, Block { len: 0, ..block }, 1).unwrap();
        append(&mut writer, &noise(700)).map(|()| writer).unwrap()
    });
    disk.set_fault(Fault::FailedSync);
    assert!(writers.map(Writer::seal).iter().all(Result::is_err));
    put(&store, after).unwrap();
    let restarted = open(&disk.now().cut_power(&mut Rng::with_seed(1)));
    assert!(restarted.blocks().len() == 2 && is_whole(&restarted, before) && is_whole(&restarted, after));
}

#[test]
fn rot_marks_one_replica_of_a_pack_until_a_copy_replaces_it() {
    let (disk, [sound, rotten]) = (SimulatedDisk::default(), [small(1, 160), small(2, 900)]);
    let store = open(&disk);
    put(&store, sound).and(put(&store, rotten)).unwrap();
    disk.rot(|pack| *pack.iter_mut().nth_back(500).unwrap() ^= 1);
    let store = open(&disk);
    store.blocks().into_iter().for_each(|block| store.verify(block, |_| true));
    let (store, both) = (open(&disk), [sound.id, rotten.id]);
    assert_eq!((store.describe(&both).held, store.describe(&both).damaged), (vec![sound], vec![rotten]));
    copy_in(&store, rotten).unwrap();
    assert!(is_whole(&open(&disk), rotten) && is_whole(&store, sound));
}

#[test]
fn a_deletion_spares_the_bytes_of_a_neighbour_whose_entry_is_damaged() {
    let (disk, blocks) = (SimulatedDisk::default(), [1, 2, 3].map(|id| small(id, 300 * id as usize)));
    let store = open(&disk);
    blocks.iter().try_for_each(|block| put(&store, *block)).unwrap();
    disk.rot(|pack| pack[2 * 64] ^= 1);
    store.delete(blocks[0], 0).and(store.delete(blocks[2], 0)).unwrap();
    store.reclaim();
    disk.rot(|pack| pack[2 * 64] ^= 1);
    assert!(is_whole(&open(&disk), blocks[1]));
}

#[test]
fn a_mangled_pack_gives_errors_or_the_bytes_that_were_written() {
    let (disk, blocks) = (SimulatedDisk::default(), [1, 2, 3].map(|id| small(id, 300 * id as usize)));
    let store = open(&disk);
    blocks.iter().try_for_each(|block| put(&store, *block)).unwrap();
    for seed in 0..200 {
        let (disk, mut random) = (disk.now().kill(), Rng::with_seed(seed));
        disk.rot(|pack| {
            let at = if random.bool() { random.usize(..256) } else { random.usize(32 << 10..pack.len()) };
            if random.u8(..4) == 0 { pack.truncate(at) } else { pack[at] ^= 1 << random.u8(..8) }
        });
        let store = open(&disk);
        assert!(blocks.iter().all(|it| is_whole(&store, *it) || contents(&store, it.id).is_err()), "seed {seed}");
    }
}
