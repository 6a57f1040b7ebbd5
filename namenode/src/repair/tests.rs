//! The planner, in a simulated cluster.

use super::balance::Balance;
use super::simulation::{DEAD_AFTER, World};
use crate::namespace::AdminState;

/// A settled cluster whose blocks have three replicas.
fn cluster(racks: usize, per_rack: usize, blocks: usize) -> World {
    let mut world = World::new(racks, per_rack, 1);
    world.store(blocks, 3, racks * per_rack);
    world.switch_on(0..racks * per_rack);
    world.settle();
    assert_eq!((world.ordered, world.deleted), (0, 0));
    world
}

/// `DFS_SIMULATION_BLOCKS=10000000` runs it at full size.
#[test]
fn a_thousand_nodes_lose_a_rack_and_get_it_back() {
    let blocks = std::env::var("DFS_SIMULATION_BLOCKS").map_or(50_000, |count| count.parse().unwrap());
    let mut world = cluster(40, 25, blocks);
    let (looks, lost_at) = (world.planner.looks, world.now);
    world.switch_off(0..25);
    let damaged = world.copies.iter().filter(|count| **count < 3).count();
    assert!(damaged > blocks / 25 && !world.copies.contains(&0));
    while world.ordered == 0 {
        world.tick();
    }
    assert_eq!(world.now - lost_at, DEAD_AFTER, "repair starts when the nodes are declared dead");
    while world.copies.contains(&1) || world.copies.contains(&2) {
        world.tick();
    }
    let (took, looks) = (world.now - lost_at - DEAD_AFTER, world.planner.looks - looks);
    println!("{damaged} of {blocks} blocks repaired in {took:?}, with {} copies and {looks} looks", world.ordered);
    world.settle();
    world.assert_whole();
    assert!(world.machines.iter().all(|machine| machine.sent.is_sorted()), "last copies go first");
    assert!(world.deleted == 0 && world.ordered < damaged * 11 / 10);
    assert!(looks < 8 * damaged as u64, "the cost follows the damage, not the size of the cluster");

    let (ordered, returning) = (world.ordered, world.machines[..25].iter().map(|it| it.held.len()).sum());
    world.switch_on(0..25);
    world.settle();
    world.assert_whole();
    assert_eq!((world.ordered, world.deleted), (ordered, returning));
}

#[test]
fn nodes_that_report_in_slowly_cause_no_repair() {
    let mut world = World::new(2, 10, 1);
    world.store(1000, 3, 20);
    for node in 0..20 {
        world.switch_on([node]);
        world.tick();
    }
    world.settle();
    assert_eq!((world.ordered, world.deleted), (0, 0));
}

#[test]
fn a_node_that_never_reports_in_is_done_without() {
    let mut world = World::new(2, 3, 1);
    world.store(100, 3, 6);
    world.switch_on(1..6);
    world.settle();
    world.assert_whole();
}

#[test]
fn blocks_are_topped_up_when_nodes_come_and_spread_when_a_rack_does() {
    let mut world = World::new(2, 3, 1);
    world.store(100, 3, 1);
    for node in 0..4 {
        world.switch_on([node]);
        world.settle();
        assert!(world.copies.iter().all(|count| usize::from(*count) == (node + 1).min(3)));
    }
    world.assert_whole();
}

#[test]
fn copies_avoid_a_full_node_and_get_past_one_that_refuses_them() {
    let mut world = cluster(1, 7, 300);
    let full = world.machines[1].held.len();
    world.machines[1].capacity = full as u64;
    world.machines[2].refuses = true;
    world.switch_off([0]);
    world.settle();
    world.assert_whole();
    assert_eq!(world.machines[1].held.len(), full);
}

#[test]
fn a_damaged_replica_is_replaced_unless_no_good_one_is_left() {
    let mut world = cluster(1, 5, 2);
    let holders = |world: &World, id| Vec::from_iter((0..5).filter(|node| world.machines[*node].held.contains(&id)));
    holders(&world, 0).into_iter().take(2).for_each(|node| world.rot(node, 0));
    holders(&world, 1).into_iter().for_each(|node| world.rot(node, 1));
    world.settle();
    assert_eq!(world.copies, [3, 0]);
    assert_eq!(Vec::from_iter(world.machines.iter().flat_map(|machine| &machine.damaged)), [&1; 3]);
}

#[test]
fn a_decommissioned_node_is_needed_no_more_and_a_recommissioned_one_counts_again() {
    let mut world = World::new(2, 3, 1);
    world.store(200, 3, 6);
    world.store(50, 1, 6);
    world.switch_on(0..6);
    let leaving = world.machines[0].datanode.id;
    world.files.admin_states.insert(leaving, AdminState::Decommissioning);
    while world.planner.drains.finished().next() != Some(leaving) {
        world.tick();
    }
    world.assert_whole();
    assert_eq!(world.deleted, 0);
    world.files.admin_states.clear();
    world.settle();
    world.assert_whole();
}

#[test]
fn a_node_is_not_let_go_while_its_blocks_have_nowhere_to_go() {
    let mut world = cluster(1, 3, 10);
    let leaving = world.machines[0].datanode.id;
    world.files.admin_states.insert(leaving, AdminState::Decommissioning);
    world.settle();
    assert_eq!((world.planner.drains.finished().count(), world.planner.drains.remaining(leaving)), (0, Some(10)));
}

#[test]
fn a_balance_fills_new_nodes_in_proportion_to_their_size() {
    let mut world = World::new(2, 4, 1);
    world.store(900, 3, 6);
    world.machines[7].capacity *= 2;
    world.switch_on(0..8);
    world.planner.balance = Some(Balance::new(0.1));
    world.settle();
    world.assert_whole();
    let outcome = world.planner.balance.as_ref().and_then(Balance::outcome).unwrap();
    let held: Vec<_> = world.machines.iter().map(|machine| machine.held.len()).collect();
    assert!(outcome.balanced && outcome.moved_blocks == world.deleted as u64, "{outcome:?} {held:?}");
    assert!(held[..7].iter().all(|count| (270..=330).contains(count)) && (540..=660).contains(&held[7]), "{held:?}");
}

#[test]
fn any_run_of_faults_ends_with_every_block_whole() {
    for seed in 0..10 {
        println!("seed {seed}");
        let (mut world, mut rng) = (World::new(3, 3, seed), fastrand::Rng::with_seed(seed));
        world.store(150, 3, 9);
        world.switch_on(0..9);
        for _ in 0..60 {
            let node = rng.usize(..9);
            let sturdy = world.machines[node].held.iter().copied().filter(|id| world.copies[*id as usize] > 2).min();
            match (rng.u8(..4), sturdy) {
                _ if !world.is_on(node) => world.switch_on([node]),
                (0, _) if (0..9).filter(|node| world.is_on(*node)).count() > 7 => world.switch_off([node]),
                (1, Some(id)) => world.rot(node, id),
                _ => world.machines[node].refuses = rng.u8(..4) == 0,
            }
            (0..rng.u8(..20)).for_each(|_| world.tick());
        }
        world.machines.iter_mut().for_each(|machine| machine.refuses = false);
        world.settle();
        world.assert_whole();
    }
}
