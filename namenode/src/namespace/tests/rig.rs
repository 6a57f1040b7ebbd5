//! A namespace with a store and a block map beside it, which checks the namespace's promises after every command.

use std::collections::BTreeMap;

use dfs_protocol::{Block, BlockId, NodeId, Result};
use prost::Message;

use crate::namespace::tree::Slot;
use crate::namespace::{BlockEvent, Changes, Command, Namespace, Reply};

pub type Rows = BTreeMap<Vec<u8>, Vec<u8>>;

#[derive(Debug, PartialEq)]
enum Mapped {
    Open { block: BlockId, pipeline: Vec<NodeId> },
    Closed { block: Block, replication: u16 },
}

#[derive(Default)]
pub struct Rig {
    pub ns: Namespace,
    pub rows: Rows,
    pub time: u64,
    /// What the last command changed.
    pub changes: Changes,
    /// Loaded from `rows` after the last command. The checks take time in proportion to the namespace.
    reloaded: Option<Namespace>,
    block_map: BTreeMap<BlockId, Mapped>,
    commands: u64,
}

impl Rig {
    pub fn unchecked() -> Self {
        let mut rig = Self::default();
        rig.apply(&Command::lead("root", "supergroup", 0)).unwrap();
        rig
    }

    pub fn checked() -> Self {
        let mut rig = Self::unchecked();
        rig.reloaded = Some(rig.verify());
        rig
    }

    pub fn apply(&mut self, command: &Command) -> Result<Reply> {
        let mut changes = Changes::default();
        let reply = self.ns.apply(command, &mut changes);
        assert!(reply.is_ok() || changes.rows.weight() == 0 && changes.blocks.is_empty(), "a refusal changes nothing");
        for (key, value) in changes.rows.iter() {
            assert!(value.is_none_or(|value| value.len() <= 4096), "a row fits the store");
            match value {
                Some(value) => self.rows.insert(key.to_vec(), value.to_vec()),
                None => self.rows.remove(key),
            };
        }
        changes.blocks.iter().for_each(|event| self.follow(event));
        self.commands += 1;

        if let Some(mut restarted) = self.reloaded.take() {
            let logged = Command::decode(command.encode_to_vec().as_slice()).unwrap();
            let mut replayed = Changes::default();
            assert_eq!(restarted.apply(&logged, &mut replayed), reply, "a replay gives the same answer");
            assert_eq!((&replayed.rows, &replayed.blocks), (&changes.rows, &changes.blocks), "and the same changes");
            self.reloaded = Some(self.verify());
        }
        self.changes = changes;
        reply
    }

    /// Checks that the rows and the events tell all that is in memory, and returns what the rows load as.
    pub fn verify(&self) -> Namespace {
        let loaded = load(&self.rows).unwrap();
        assert_eq!(self.contents(&loaded), self.contents(&self.ns), "the rows load as the namespace that wrote them");
        let blocks = self.ns.blocks_after(None).map(|info| match info.pipeline {
            Some(pipeline) => Mapped::Open { block: info.block.id, pipeline: pipeline.to_vec() },
            None => Mapped::Closed { block: info.block, replication: info.replication },
        });
        assert_eq!(Vec::from_iter(&Vec::from_iter(blocks)), Vec::from_iter(self.block_map.values()));
        loaded
    }

    fn follow(&mut self, event: &BlockEvent) {
        match event.clone() {
            BlockEvent::Opened { block, pipeline } => {
                self.block_map.insert(block.id, Mapped::Open { block: block.id, pipeline });
            }
            BlockEvent::Closed { block, replication, .. } => {
                let was = self.block_map.insert(block.id, Mapped::Closed { block, replication });
                assert!(matches!(was, Some(Mapped::Open { .. })), "only an open block closes");
            }
            BlockEvent::Replication { block, replication: new } => {
                if let Mapped::Closed { replication, .. } = self.block_map.get_mut(&block.id).unwrap() {
                    *replication = new;
                }
            }
            BlockEvent::Removed { block, .. } => assert!(self.block_map.remove(&block.id).is_some()),
        }
    }

    /// All that a namespace holds, read from its fields and not through its rows.
    fn contents(&self, ns: &Namespace) -> Vec<String> {
        let id = |slot: &Slot| ns.tree[*slot].id;
        let inodes = ns.tree.slots().map(|slot| {
            let (entry, inode) = (ns.entry_at(slot), &ns.tree[slot]);
            let children = inode.children().map(|it| Vec::from_iter(it.iter_from(Default::default()).map(id)));
            format!("{:?}", (entry.name(), entry.status(), entry.blocks(), inode.parent.as_ref().map(id), children))
        });
        let retries = Vec::from_iter((0..self.commands).filter_map(|number| Some((number, ns.retries.get(number)?))));
        let blocks = Vec::from_iter(ns.blocks_after(None));
        let rest = (&ns.xattrs, &ns.leases, &ns.deleted, &ns.ids, &ns.admin_states, retries, blocks);
        inodes.chain([format!("{rest:?}")]).collect()
    }
}

pub fn load(rows: &Rows) -> Result<Namespace> {
    let mut loader = Namespace::loader();
    rows.iter().try_for_each(|(key, value)| loader.row(key, value))?;
    loader.finish()
}
