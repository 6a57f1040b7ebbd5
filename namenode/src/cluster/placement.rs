//! Which nodes get a block's new replicas: a pure function of the candidates and a seed.

use fastrand::Rng;

/// Random draws before falling back on a scan, so that a choice usually costs the same in a cluster of any size.
const DRAWS: usize = 16;

/// A node, as placement sees it.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<Rack> {
    pub rack: Rack,
    /// The bytes that it can still take: zero if it may take nothing.
    pub room: u64,
}

/// What to place. Nodes are indexes into the candidates.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placement<'a> {
    pub count: usize,
    /// The room that each replica needs.
    pub size: u64,
    /// Taken first, in this order, if they have room.
    pub preferred: &'a [usize],
    /// They hold the block already.
    pub existing: &'a [usize],
    pub excluded: &'a [usize],
}

/// Up to `count` more nodes, in pipeline order.
///
/// The replicas span two racks if they can. As in HDFS, the third joins the second, so that a write crosses racks
/// once; and no rack gets more than two while another can take one.
pub fn choose<Rack: PartialEq>(nodes: &[Candidate<Rack>], wanted: Placement, random: &mut Rng) -> Vec<usize> {
    let mut holders = wanted.existing.to_vec();
    while holders.len() < wanted.existing.len() + wanted.count {
        let fits = |node: usize| {
            nodes[node].room >= wanted.size.max(1) && !holders.contains(&node) && !wanted.excluded.contains(&node)
        };
        let beside = |node: usize| holders.iter().filter(|holder| nodes[**holder].rack == nodes[node].rack).count();
        let mut pick = |wish: &dyn Fn(usize) -> bool| any(nodes.len(), random, |node| fits(node) && wish(node));
        let next = wanted.preferred.iter().copied().find(|node| fits(*node)).or_else(|| {
            let best = match holders[..] {
                [first, ..] if beside(first) == holders.len() => pick(&|node| beside(node) == 0),
                [_, second] => pick(&|node| nodes[node].rack == nodes[second].rack),
                _ => None,
            };
            best.or_else(|| pick(&|node| beside(node) < 2)).or_else(|| pick(&|_| true))
        });
        let Some(next) = next else { break };
        holders.push(next);
    }
    holders.split_off(wanted.existing.len())
}

/// One of the indexes below `len` that pass the test, each as likely as any other.
fn any(len: usize, random: &mut Rng, test: impl Fn(usize) -> bool) -> Option<usize> {
    let drawn = (0..DRAWS.min(len)).map(|_| random.usize(..len)).find(|node| test(*node));
    drawn.or_else(|| random.choice((0..len).filter(|node| test(*node)).collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn replicas_span_racks_and_avoid_full_and_excluded_nodes() {
        let mut random = Rng::with_seed(5);
        for _ in 0..2000 {
            let node = |random: &mut Rng| Candidate { rack: random.u8(..3), room: random.u64(..30) };
            let nodes: Vec<_> = (0..random.usize(2..12)).map(|_| node(&mut random)).collect();
            let wanted = Placement { count: random.usize(1..5), size: 10, excluded: &[0], ..Default::default() };
            let chosen = choose(&nodes, wanted, &mut random);
            let fit: BTreeSet<_> = (1..nodes.len()).filter(|node| nodes[*node].room >= 10).collect();
            let racks = |set: &BTreeSet<usize>| BTreeSet::from_iter(set.iter().map(|node| nodes[*node].rack)).len();
            let distinct = BTreeSet::from_iter(chosen.iter().copied());
            assert!(distinct.is_subset(&fit));
            assert_eq!((chosen.len(), distinct.len()), (wanted.count.min(fit.len()), chosen.len()));
            assert!(racks(&distinct) >= racks(&fit).min(chosen.len()).min(2));
        }
    }

    #[test]
    fn the_writer_comes_first_and_the_third_replica_joins_the_second() {
        let nodes: Vec<_> = (0..9).map(|node| Candidate { rack: node / 3, room: 1 }).collect();
        for seed in 0..50 {
            let wanted = Placement { count: 3, preferred: &[4], ..Default::default() };
            let chosen = choose(&nodes, wanted, &mut Rng::with_seed(seed));
            assert!(chosen[0] == 4 && chosen[1] / 3 != 1 && chosen[2] / 3 == chosen[1] / 3, "{chosen:?}");
        }
    }

    #[test]
    fn a_repair_leaves_the_one_rack_that_holds_the_block() {
        let nodes: Vec<_> = (0..6).map(|node| Candidate { rack: node / 5, room: 1 }).collect();
        let wanted = Placement { count: 1, existing: &[0, 1], ..Default::default() };
        assert_eq!(choose(&nodes, wanted, &mut Rng::with_seed(1)), [5]);
    }
}
