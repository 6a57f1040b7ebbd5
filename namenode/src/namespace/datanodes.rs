//! What operators have decided about datanodes, which must outlive a leader.

use dfs_protocol::NodeId;
use prost::Enumeration;

use super::command::SetAdminState;
use super::edit::Edit;
use super::rows::Key;
use super::stored::unpack_nodes;
use super::{Namespace, Reply};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum AdminState {
    InService = 0,
    /// Its blocks are being copied elsewhere, and it gets no new ones.
    Decommissioning = 1,
    /// It can be switched off.
    Decommissioned = 2,
}

impl Namespace {
    pub fn admin_state(&self, node: NodeId) -> AdminState {
        self.admin_states.get(&node).copied().unwrap_or_default()
    }

    /// The nodes that are not in service.
    pub fn admin_states(&self) -> impl Iterator<Item = (NodeId, AdminState)> {
        self.admin_states.iter().map(|(&node, &state)| (node, state))
    }
}

impl Edit<'_> {
    pub(super) fn set_admin_state(&mut self, op: &SetAdminState) -> Reply {
        for node in unpack_nodes(&op.node) {
            match op.state() {
                AdminState::InService => self.ns.admin_states.remove(&node),
                state => self.ns.admin_states.insert(node, state),
            };
            self.touch(Key::Datanode(node));
        }
        Reply::Done
    }
}
