//! Round trips, truncation and damage, for every codec.

use std::io::{self, BufReader, ErrorKind, Read};

use super::Codec;

fn sample(seed: u64, len: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let alphabet = rng.u8(1..);
    (0..len).map(|_| rng.u8(..=alphabet)).collect()
}

fn pack(codec: Codec, plain: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    codec.compress(plain, &mut packed).unwrap();
    packed
}

fn unpack(codec: Codec, packed: &[u8], buffer: usize) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    codec.decoder(BufReader::with_capacity(buffer, packed))?.read_to_end(&mut plain)?;
    Ok(plain)
}

#[test]
fn joined_streams_expand_to_their_joined_contents() {
    for codec in Codec::ALL {
        for (seed, len) in [0, 1, 700, 128 << 10, 300_000].into_iter().enumerate() {
            let parts = [sample(seed as u64, len), Vec::new(), sample(99, 50)];
            let packed: Vec<u8> = parts.iter().flat_map(|part| pack(codec, part)).collect();
            let buffer = if len < 1000 { 1 } else { 4096 };
            assert!(unpack(codec, &packed, buffer).unwrap() == parts.concat(), "{codec}, {len} bytes");
        }
    }
}

#[test]
fn every_cut_inside_a_stream_is_an_error() {
    for codec in Codec::ALL {
        let packed = pack(codec, &sample(1, 300));
        let twice = packed.repeat(2);
        for cut in (1..twice.len()).filter(|&cut| cut != packed.len()) {
            let error = unpack(codec, &twice[..cut], 64).expect_err(&format!("{codec} cut at {cut}"));
            assert_eq!(error.kind(), ErrorKind::InvalidData);
        }
    }
}

#[test]
fn a_flipped_bit_never_changes_what_a_checksummed_codec_returns() {
    let plain = sample(2, 400);
    let mut rng = fastrand::Rng::with_seed(3);
    for codec in Codec::ALL {
        let packed = pack(codec, &plain);
        for at in 0..packed.len() {
            let mut damaged = packed.clone();
            damaged[at] ^= 1 << rng.u8(..8);
            match (codec, unpack(codec, &damaged, 512)) {
                (_, Err(_)) => {}
                (Codec::Snappy | Codec::Lz4, Ok(read)) => assert_eq!(read.len(), plain.len(), "{codec} at {at}"),
                (_, Ok(read)) => assert!(read == plain, "{codec} at {at}"),
            }
        }
    }
}

#[test]
fn plain_text_is_not_taken_for_compressed_data() {
    let text = b"BZh9 is how this line of plain text starts\n";
    assert_eq!(Codec::sniff(text), None);
    for codec in Codec::ALL {
        assert!(unpack(codec, text, 64).is_err(), "{codec}");
    }
}

#[test]
fn a_failing_input_keeps_its_own_error() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::new(ErrorKind::ConnectionReset, "datanode went away"))
        }
    }
    for codec in Codec::ALL {
        let packed = pack(codec, &sample(4, 1000));
        let input = BufReader::new(packed[..packed.len() / 2].chain(Broken));
        let error = codec.decoder(input).unwrap().read_to_end(&mut Vec::new()).unwrap_err();
        assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::ConnectionReset, "datanode went away"));
    }
}

#[test]
fn codecs_are_found_by_suffix_class_and_signature() {
    for codec in Codec::ALL {
        assert_eq!(Codec::from_path(&format!("/a.b/c{}", codec.suffix().to_uppercase())), Some(codec));
        assert_eq!(Codec::from_name(codec.class_name()), Some(codec));
        assert_eq!(Codec::from_name(&codec.to_string()), Some(codec));
        let signed = matches!(codec, Codec::Gzip | Codec::Bzip2 | Codec::Zstd).then_some(codec);
        for plain in [&b""[..], b"text"] {
            assert_eq!(Codec::sniff(&pack(codec, plain)), signed);
        }
    }
    assert_eq!(Codec::from_path("/a.gz/part"), None);
}
