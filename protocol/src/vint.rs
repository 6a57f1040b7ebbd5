//! Hadoop's variable-length integers (`WritableUtils`), which are not protobuf's.
//!
//! A value from -112 to 127 is one byte. Otherwise the first byte gives the sign and the number of big-endian bytes
//! that follow, and a negative value is stored as its complement.

use std::io::{self, Read};

/// Appends `value` to `out`.
pub fn write(out: &mut Vec<u8>, value: i64) {
    if (-112..=127).contains(&value) {
        return out.push(value as u8);
    }
    let (base, magnitude): (i8, _) = if value < 0 { (-120, !value) } else { (-112, value) };
    let skipped = magnitude.leading_zeros() as usize / 8;
    out.push((base - (8 - skipped) as i8) as u8);
    out.extend_from_slice(&magnitude.to_be_bytes()[skipped..]);
}

/// Reads one value. A `&mut &[u8]` is a reader too.
pub fn read(input: &mut (impl Read + ?Sized)) -> io::Result<i64> {
    let mut first = [0];
    input.read_exact(&mut first)?;
    let first = first[0] as i8;
    if first >= -112 {
        return Ok(first.into());
    }
    let negative = first < -120;
    let len = (if negative { -120 } else { -112 } - first) as usize;
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes[8 - len..])?;
    let magnitude = i64::from_be_bytes(bytes);
    Ok(if negative { !magnitude } else { magnitude })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(value: i64) -> Vec<u8> {
        let mut out = Vec::new();
        write(&mut out, value);
        out
    }

    #[test]
    fn bytes_are_hadoops() {
        assert_eq!(encoded(127), [0x7f]);
        assert_eq!(encoded(128), [0x8f, 0x80]);
        assert_eq!(encoded(-113), [0x87, 0x70]);
        assert_eq!(encoded(300), [0x8e, 0x01, 0x2c]);
    }

    #[test]
    fn values_at_every_width_read_back() {
        for shift in 0..64 {
            for value in [i64::MAX >> shift, i64::MIN >> shift, 1 << shift, !(1 << shift)] {
                assert_eq!(read(&mut &encoded(value)[..]).unwrap(), value);
            }
        }
    }
}
