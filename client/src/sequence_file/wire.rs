//! The pieces that headers, records and blocks are made of.

use std::io::{self, ErrorKind, Read};

use dfs_protocol::vint;

/// The most bytes in one record, or in the keys or values of one block.
pub(super) const MAX_PIECE: usize = 1 << 30;
/// Stands in place of a record's length to announce a sync mark.
pub(super) const SYNC_ESCAPE: [u8; 4] = [0xff; 4];

/// Sixteen random bytes, chosen per file, which mark the places where a reader may start.
pub(super) type SyncMark = [u8; 16];

pub(super) fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("damaged SequenceFile: {cause}"))
}

/// Words an early end of input for the user, and passes other errors on.
pub(super) fn name_truncation(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => io::Error::new(ErrorKind::InvalidData, "truncated SequenceFile"),
        _ => error,
    }
}

pub(super) fn read_array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn checked_len(len: i64, limit: usize) -> io::Result<usize> {
    let fits = usize::try_from(len).ok().filter(|&len| len <= limit);
    fits.ok_or_else(|| damaged(format_args!("a length of {len} is outside 0..={limit}")))
}

pub(super) fn read_vint_len(input: &mut impl Read, limit: usize) -> io::Result<usize> {
    checked_len(vint::read(input)?, limit)
}

/// Replaces `piece` with the next `len` bytes. It grows as they arrive, so a false length reserves nothing.
pub(super) fn read_piece(input: &mut impl Read, len: usize, piece: &mut Vec<u8>) -> io::Result<()> {
    if len <= piece.capacity() {
        piece.resize(len, 0);
        return input.read_exact(piece);
    }
    piece.clear();
    match input.take(len as u64).read_to_end(piece)? {
        read if read == len => Ok(()),
        _ => Err(ErrorKind::UnexpectedEof.into()),
    }
}

/// Appends `bytes` after their length as a vint.
pub(super) fn write_piece(out: &mut Vec<u8>, bytes: &[u8]) {
    vint::write(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}
