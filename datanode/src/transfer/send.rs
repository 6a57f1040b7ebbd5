//! Sends a range of a replica as packets. The data goes from the page cache to the socket without passing through here.

use std::io::Write;
use std::net::TcpStream;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use dfs_protocol::proto::{BlockOpResponse, OpReadBlock, ReadOpChecksumInfo};
use dfs_protocol::transfer::PacketHeader;
use dfs_protocol::{BlockAccess, Error, ErrorKind, Result, delimited};

use super::{Server, refuse, socket};
use crate::store::Reader;

/// Up to this much, copying costs less than the two system calls that it saves.
const COPIED: usize = 16 << 10;

impl Server {
    pub(super) fn send(&self, socket: &TcpStream, op: &OpReadBlock) -> Result<()> {
        let (reader, range) = self.open_range(op).or_else(|error| refuse(socket, error))?;
        let checksum = reader.extent.checksum;
        let chunk_offset = range.start - range.start % checksum.chunk() as u64;
        let info = ReadOpChecksumInfo { checksum: checksum.into(), chunk_offset };
        let mut out = Vec::with_capacity(8 << 10);
        delimited::write(
            &mut out,
            &BlockOpResponse { read_op_checksum_info: Some(info), ..BlockOpResponse::success() },
        );
        self.send_packets(socket, &reader, range, out, |_| Ok(()))
    }

    fn open_range(&self, op: &OpReadBlock) -> Result<(Reader, Range<u64>)> {
        let (reader, _) = self.store.read(self.authorize(&op.header.base_header, BlockAccess::Read)?)?;
        let held = reader.extent.block;
        match op.offset.checked_add(op.len) {
            Some(end) if end <= held.len => Ok((reader, op.offset..end)),
            _ => Err(Error::io(format!("{held} has {} bytes, too few for {} at {}", held.len, op.len, op.offset))),
        }
    }

    /// Sends `out`, the chunks that cover `range`, and the empty last packet. `pace` is asked before each packet.
    pub(super) fn send_packets(
        &self,
        mut socket: &TcpStream,
        reader: &Reader,
        range: Range<u64>,
        mut out: Vec<u8>,
        mut pace: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let checksum = reader.extent.checksum;
        let mut header = PacketHeader { offset: range.start, ..Default::default() };
        let unreadable = |error: &Error| {
            if error.kind() != ErrorKind::Disconnected {
                self.store.verify(reader.extent.block.id, |_| true);
            }
        };
        for span in reader.spans(range) {
            pace(span.len)?;
            header = PacketHeader { offset: span.offset, len: span.len, ..header };
            out.extend(&*header.encode(checksum.sums_len(span.len)));
            reader.read_sums(span, &mut out).inspect_err(unreadable)?;
            match reader.locate(span).filter(|_| out.len().max(span.len) > COPIED) {
                Some((file, at)) => {
                    socket::send_more(socket, &out)?;
                    out.clear();
                    file.send(socket, at, span.len).inspect_err(unreadable)?;
                }
                None => reader.read_data(span, &mut out).inspect_err(unreadable)?,
            }
            self.meters.read.fetch_add(span.len as u64, Relaxed);
            (header.offset, header.seqno) = (span.offset + span.len as u64, header.seqno + 1);
        }
        out.extend(&*PacketHeader { len: 0, last: true, ..header }.encode(0));
        Ok(socket.write_all(&out)?)
    }
}
