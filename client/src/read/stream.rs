//! Reads a range of one replica, a packet at a time, and lets through only what its checksums vouch for.

use std::ops::Range;

use bytes::Bytes;
use dfs_protocol::checksum::{Checksum, SUM_LEN};
use dfs_protocol::proto::{ClientReadStatus, OpReadBlock, Status};
use dfs_protocol::transfer::{MAX_PREFIX_LEN, Op, Packet};
use dfs_protocol::{Error, ErrorKind, Result, delimited};

use super::Replica;
use crate::datanodes::{Connection, Datanodes};

#[derive(Debug)]
pub(super) struct ReplicaStream {
    connection: Connection,
    checksum: Checksum,
    verify: bool,
    /// Where in the block the next packet must start. Packets hold whole chunks, so it may be before `wanted`.
    next_offset: u64,
    /// The part of the block that is yet to be returned.
    wanted: Range<u64>,
    /// The mismatch that follows the bytes last returned.
    damage: Option<Error>,
}

impl ReplicaStream {
    pub(super) async fn open(
        datanodes: &Datanodes,
        replica: &Replica,
        wanted: Range<u64>,
        verify: bool,
    ) -> Result<Self> {
        let (offset, len) = (wanted.start, wanted.end - wanted.start);
        let op = Op::Read(OpReadBlock { header: replica.header(), offset, len, send_checksums: Some(true) });
        let (connection, reply) = datanodes.request(&replica.node, &op, replica.patience).await?;
        reply.check()?;
        let info = reply.read_op_checksum_info.filter(|info| info.chunk_offset <= offset);
        let info = info.ok_or_else(|| Error::io("the reply does not fit the range that was asked for"))?;
        let checksum = Checksum::try_from(&info.checksum)?;
        Ok(Self { connection, checksum, verify, next_offset: info.chunk_offset, wanted, damage: None })
    }

    pub(super) fn is_done(&self) -> bool {
        self.wanted.is_empty()
    }

    /// The next bytes of the range, which are a slice of the receive buffer. They may be none.
    pub(super) async fn next(&mut self) -> Result<Bytes> {
        if let Some(damage) = self.damage.take() {
            return Err(damage);
        }
        let raw = self.next_packet().await?;
        let Packet { header, sums, data, .. } = Packet::parse(&raw)?.expect("the packet is whole");
        if header.offset != self.next_offset || data.is_empty() {
            return Err(Error::io(format!("the replica's data breaks off at byte {}", self.next_offset)));
        }
        let sound = match self.checksum.verify(data, sums, header.offset) {
            Ok(()) => data.len(),
            Err(_) if !self.verify => data.len(),
            // What precedes the damage is good, and another replica may be damaged there.
            Err(error) if error.kind() == ErrorKind::Checksum => {
                self.damage = Some(error);
                let chunks = data.chunks(self.checksum.chunk()).zip(sums.chunks(SUM_LEN));
                let sound = chunks.take_while(|(chunk, sum)| self.checksum.verify(chunk, sum, 0).is_ok());
                sound.count() * self.checksum.chunk()
            }
            Err(error) => return Err(error),
        };
        self.next_offset += sound as u64;
        let within = |at: u64| (at.clamp(header.offset, self.next_offset) - header.offset) as usize;
        let bytes = raw.slice_ref(&data[within(self.wanted.start)..within(self.wanted.end)]);
        self.wanted.start += bytes.len() as u64;
        Ok(bytes)
    }

    /// Ends the exchange once all of the range has been read, so that the connection can serve another.
    pub(super) async fn finish(mut self, datanodes: &Datanodes) -> Result<()> {
        let trailer = self.next_packet().await?;
        if Packet::parse(&trailer)?.is_some_and(|packet| packet.header.last) && self.damage.is_none() {
            let mut status = Vec::new();
            delimited::write(&mut status, &ClientReadStatus { status: Status::ChecksumOk.into() });
            self.connection.send_with_next(&status)?;
            datanodes.keep(self.connection);
        }
        Ok(())
    }

    // Reading just past the packet learns the next one's size without a call of its own, and leaves only a few bytes
    // to move when the buffer is reused.
    async fn next_packet(&mut self) -> Result<Bytes> {
        loop {
            let input = &mut self.connection.input;
            match (Packet::size(input)?, input.len()) {
                (Some(size), have) if have >= size => return Ok(input.split_to(size).freeze()),
                (size, have) => self.connection.receive(size.map_or(0, |size| size - have) + MAX_PREFIX_LEN).await?,
            }
        }
    }
}
