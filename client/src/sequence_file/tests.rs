//! Round trips, splits, truncation and damage.

use std::io::{self, BufRead, Cursor};

use super::{Compression, Header, Reader, Value, Writable, Writer};
use crate::codec::Codec;

type Records = Vec<(Vec<u8>, Vec<u8>)>;

fn records(seed: u64, count: usize, longest: usize) -> Records {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut bytes = |most| vec![rng.u8(..); rng.usize(..=most)];
    (0..count).map(|_| (bytes(20), bytes(longest))).collect()
}

fn write(compression: Compression, records: &Records) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), Header::new("K", "V", compression)).unwrap();
    for (key, value) in records {
        writer.append(key, value).unwrap();
    }
    writer.finish().unwrap()
}

fn drain(reader: io::Result<Reader<impl BufRead>>) -> io::Result<Records> {
    let (mut reader, mut records) = (reader?, Vec::new());
    while let Some((key, value)) = reader.next_record()? {
        records.push((key.to_vec(), value.to_vec()));
    }
    Ok(records)
}

const LAYOUTS: [Compression; 3] = [Compression::None, Compression::Record(Codec::Lz4), Compression::Block(Codec::Lz4)];

#[test]
fn records_and_header_survive_every_compression() {
    let compressed = Codec::ALL.into_iter().flat_map(|codec| [Compression::Record(codec), Compression::Block(codec)]);
    for compression in compressed.chain([Compression::None]) {
        for count in [0, 20] {
            let written = records(1, count, 300);
            assert_eq!(drain(Reader::new(&write(compression, &written)[..])).unwrap(), written, "{compression:?}");
        }
        let mut header = Header::new("K", "V", compression);
        header.metadata.insert(b"made by".to_vec(), b"a test".to_vec());
        let file = Writer::new(Vec::new(), header.clone()).unwrap().finish().unwrap();
        assert_eq!(Reader::new(&file[..]).unwrap().header(), &header);
    }
}

#[test]
fn splits_that_tile_a_file_yield_each_record_once() {
    let written = records(2, 3000, 2000);
    for compression in LAYOUTS {
        let file = write(compression, &written);
        let header_len = Reader::new(&file[..]).unwrap().position() as usize;
        let marks: Vec<_> = memchr::memmem::find_iter(&file, &file[header_len - 16..header_len]).collect();
        assert!(marks.len() > 1, "{compression:?}");
        for seed in 0..4 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut cuts = vec![0, rng.usize(..header_len), rng.usize(..file.len()), file.len()];
            cuts.extend(marks.iter().map(|mark| mark - rng.usize(2..7)));
            cuts.sort_unstable();
            let split = |cut: &[usize]| drain(Reader::split(Cursor::new(&file), cut[0] as u64..cut[1] as u64)).unwrap();
            assert!(cuts.windows(2).flat_map(split).eq(written.iter().cloned()), "{compression:?}, seed {seed}");
        }
    }
}

#[test]
fn a_cut_is_an_error_unless_it_falls_between_records() {
    let written = records(3, 5, 40);
    for compression in LAYOUTS {
        let file = write(compression, &written);
        for cut in 0..file.len() {
            if let Ok(read) = drain(Reader::new(&file[..cut])) {
                assert_eq!(write(compression, &read).len(), cut, "{compression:?}");
                assert!(written.starts_with(&read));
            }
        }
    }
}

#[test]
fn damage_to_a_checksummed_block_never_changes_the_records() {
    let written = records(4, 10, 40);
    let file = write(Compression::Block(Codec::Deflate), &written);
    for (at, flip) in (0..file.len()).flat_map(|at| [(at, 1), (at, 0x80)]) {
        let mut damaged = file.clone();
        damaged[at] ^= flip;
        assert!(drain(Reader::new(&damaged[..])).ok().is_none_or(|read| read == written), "byte {at} ^ {flip}");
    }
}

#[test]
fn values_round_trip_and_print_as_java_does() {
    let cases = [
        (Value::Null, "(null)"),
        (Value::Text("née".as_bytes()), "née"),
        (Value::Bytes(&[0, 10, 255]), "00 0a ff"),
        (Value::Boolean(true), "true"),
        (Value::Byte(-128), "-128"),
        (Value::Short(-2), "-2"),
        (Value::Int(i32::MIN), "-2147483648"),
        (Value::Long(1 << 40), "1099511627776"),
        (Value::VInt(-113), "-113"),
        (Value::VLong(i64::MAX), "9223372036854775807"),
        (Value::Float(9_999_999.0), "9999999.0"),
        (Value::Float(0.001), "0.001"),
        (Value::Float(f32::from_bits(1)), "1.4E-45"),
        (Value::Double(1e7), "1.0E7"),
        (Value::Double(-0.0), "-0.0"),
        (Value::Double(1.25e-4), "1.25E-4"),
        (Value::Double(f64::from_bits(1)), "4.9E-324"),
        (Value::Double(f64::NEG_INFINITY), "-Infinity"),
    ];
    for (value, expected) in cases {
        let (mut bytes, mut text) = (Vec::new(), Vec::new());
        value.encode(&mut bytes);
        value.write_text(&mut text);
        let writable = Writable::from_class(value.writable().class_name()).unwrap();
        assert_eq!((writable.decode(&bytes).unwrap(), text.as_slice()), (value, expected.as_bytes()));
        bytes.push(0);
        assert!(writable.decode(&bytes).is_err(), "{value:?} with a byte to spare");
    }
}
