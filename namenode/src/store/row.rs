//! How rows lie one after another, in an image and in sled: key and value, each after its length.

use std::io;

use prost::encoding::encode_varint;

use super::disk::damaged;

pub type Row<'a> = (&'a [u8], &'a [u8]);

pub fn put((key, value): Row, out: &mut Vec<u8>) {
    for field in [key, value] {
        encode_varint(field.len() as u64, out);
        out.extend_from_slice(field);
    }
}

/// Takes the first row off `rows`, if there is one.
pub fn take<'a>(rows: &mut &'a [u8]) -> io::Result<Option<Row<'a>>> {
    if rows.is_empty() {
        return Ok(None);
    }
    let mut field = || {
        let len = prost::decode_length_delimiter(&mut *rows)?;
        rows.split_off(..len).ok_or_else(|| damaged("a row is cut short"))
    };
    Ok(Some((field()?, field()?)))
}
