//! The framing of one packet: two lengths, a header, a checksum for each chunk, and the data.

use prost::Message;

use crate::{Error, Result, proto};

/// The sequence number of a packet that only keeps a pipeline alive.
pub const HEARTBEAT_SEQNO: i64 = -1;
/// The sequence number of an ack that reports a broken pipeline.
pub const UNKNOWN_SEQNO: i64 = -2;
/// The most that a packet's checksums and data may take together. Hadoop has the same limit.
pub const MAX_PACKET_LEN: usize = 16 << 20;
/// The most that [`PacketHeader::encode`] gives.
pub const MAX_PREFIX_LEN: usize = LENGTHS + 27;

/// A `u32` that counts itself, the checksums and the data; then a `u16` that counts the header.
const LENGTHS: usize = 6;

/// Where a packet's data belongs, and what the receiver must do about it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PacketHeader {
    /// Where the data starts in the block.
    pub offset: u64,
    pub seqno: i64,
    /// The bytes of data.
    pub len: usize,
    /// The block ends here.
    pub last: bool,
    /// The block must be on disk before the ack.
    pub sync: bool,
}

/// The bytes of a packet that come before its checksums.
#[derive(Clone, Copy, Debug)]
pub struct Prefix {
    bytes: [u8; MAX_PREFIX_LEN],
    len: usize,
}

impl std::ops::Deref for Prefix {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl PacketHeader {
    /// What to send before `sums_len` bytes of checksums and then the data.
    pub fn encode(&self, sums_len: usize) -> Prefix {
        let header = proto::PacketHeader {
            offset_in_block: self.offset as i64,
            seqno: self.seqno,
            last_packet_in_block: self.last,
            data_len: self.len as i32,
            sync_block: self.sync.then_some(true),
        };
        let (mut bytes, header_len) = ([0; MAX_PREFIX_LEN], header.encoded_len());
        bytes[..4].copy_from_slice(&((4 + sums_len + self.len) as u32).to_be_bytes());
        bytes[4..LENGTHS].copy_from_slice(&(header_len as u16).to_be_bytes());
        header.encode(&mut &mut bytes[LENGTHS..]).expect("every field has a fixed width");
        Prefix { bytes, len: LENGTHS + header_len }
    }
}

/// A packet, borrowed from the buffer that it was received into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    pub header: PacketHeader,
    pub sums: &'a [u8],
    pub data: &'a [u8],
    /// The whole packet as it came, to forward or to skip.
    pub raw: &'a [u8],
}

impl<'a> Packet<'a> {
    /// The whole length of the packet that `bytes` starts with, or `None` if too little has come to tell.
    pub fn size(bytes: &[u8]) -> Result<Option<usize>> {
        let Some(&[a, b, c, d, e, f]) = bytes.first_chunk() else { return Ok(None) };
        match (u32::from_be_bytes([a, b, c, d]) as usize).checked_sub(4) {
            Some(body @ ..=MAX_PACKET_LEN) => Ok(Some(LENGTHS + usize::from(u16::from_be_bytes([e, f])) + body)),
            _ => Err(Error::io(format!("a packet's length is outside the limit of {MAX_PACKET_LEN} bytes"))),
        }
    }

    /// The packet that `bytes` starts with, or `None` if it is not all there. Checksums are not verified.
    pub fn parse(bytes: &'a [u8]) -> Result<Option<Self>> {
        let Some(raw) = Self::size(bytes)?.and_then(|size| bytes.get(..size)) else { return Ok(None) };
        let (header, body) = raw[LENGTHS..].split_at(u16::from_be_bytes([raw[4], raw[5]]).into());
        let wire = proto::PacketHeader::decode(header)?;
        match (u64::try_from(wire.offset_in_block), usize::try_from(wire.data_len)) {
            (Ok(offset), Ok(len)) if len <= body.len() => {
                let (seqno, last, sync) = (wire.seqno, wire.last_packet_in_block, wire.sync_block());
                let (sums, data) = body.split_at(body.len() - len);
                Ok(Some(Self { header: PacketHeader { offset, seqno, len, last, sync }, sums, data, raw }))
            }
            _ => Err(Error::io("a packet's header does not fit its length")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_packets_read_back_and_damaged_ones_never_overrun() {
        let mut random = fastrand::Rng::with_seed(28);
        for _ in 0..2000 {
            let (sums, data) = (vec![1; random.usize(..20)], vec![2; random.usize(..600)]);
            let (offset, seqno) = (random.u64(..1 << 62), random.i64(-2..));
            let header = PacketHeader { offset, seqno, len: data.len(), last: random.bool(), sync: random.bool() };
            let mut raw = [&header.encode(sums.len())[..], &sums, &data].concat();
            assert_eq!(Packet::parse(&raw), Ok(Some(Packet { header, sums: &sums, data: &data, raw: &raw })));
            assert_eq!(Packet::parse(&raw[..random.usize(..raw.len())]), Ok(None));
            raw[random.usize(..31)] = random.u8(..);
            if let Ok(Some(packet)) = Packet::parse(&raw) {
                assert_eq!(packet.data.len(), packet.header.len);
            }
        }
    }
}
