//! What readers and writers both do with the blocks that a namenode has located.

use dfs_protocol::proto::{BaseHeader, ClientOperationHeader, DatanodeInfo, LocatedBlock, Opaque};
use dfs_protocol::{Error, ErrorKind, Result};

/// Refuses the kinds of HDFS file whose blocks do not hold plain data.
pub(crate) fn require_plain(path: &str, encryption: Option<Opaque>, erasure_coding: Option<Opaque>) -> Result<()> {
    match encryption.map(|_| "encrypted").or(erasure_coding.map(|_| "erasure-coded")) {
        Some(kind) => Err(Error::new(ErrorKind::Unsupported, format!("{path} is {kind}, which dfs does not support"))),
        None => Ok(()),
    }
}

/// Names `block` to a datanode, with the token that gives the right to it.
pub(crate) fn op_header(block: &LocatedBlock, client_name: &str) -> ClientOperationHeader {
    let base_header = BaseHeader { block: block.b.clone(), token: Some(block.block_token.clone()) };
    ClientOperationHeader { base_header, client_name: client_name.to_owned() }
}

/// Drops locations from `block`, along with the entries that describe them.
pub(crate) fn retain_nodes(block: &mut LocatedBlock, keep: impl Fn(&DatanodeInfo) -> bool) {
    fn retain<T>(items: &mut Vec<T>, kept: &[bool]) {
        let mut kept = kept.iter();
        items.retain(|_| kept.next() == Some(&true));
    }
    let kept: Vec<_> = block.locs.iter().map(keep).collect();
    retain(&mut block.locs, &kept);
    retain(&mut block.is_cached, &kept);
    retain(&mut block.storage_types, &kept);
    retain(&mut block.storage_ids, &kept);
}
