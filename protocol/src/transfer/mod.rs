//! Hadoop's data-transfer protocol: the ops that open a stream of a block, and its packets and acks.
//!
//! Replies and acks are [`delimited`](crate::delimited) messages.

mod op;
mod packet;
mod sender;

pub use op::Op;
pub use packet::{HEARTBEAT_SEQNO, MAX_PACKET_LEN, MAX_PREFIX_LEN, Packet, PacketHeader, Prefix, UNKNOWN_SEQNO};
pub use sender::{OutPacket, PipelineError, Sender, WINDOW, connect};
