//! Writing and reading files on a healthy cluster.

use std::io::{Read, Seek, SeekFrom, Write};

use dfs_client::ErrorKind::*;
use dfs_client::{ChecksumKind, ChecksumMode, CreateOptions};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use super::{BLOCK, connect, refused, small_blocks};
use crate::harness::{random_bytes, wait_until};

#[test]
fn files_that_end_at_any_boundary_read_back_from_any_offset() {
    let cluster = small_blocks(3);
    let (fs, mut random) = (connect(&cluster, &[]), fastrand::Rng::with_seed(1));
    for len in [0, 1, 511, 512, 513, 8192, BLOCK - 1, BLOCK, BLOCK + 1, 9 * BLOCK + 700] {
        let data = random_bytes(len as u64, len);
        fs.write("/f", &data).unwrap();
        assert!(fs.read("/f").unwrap() == data, "{len}");
        let blocks = &fs.list_located("/f").unwrap()[0].blocks;
        assert_eq!(blocks.len(), len.div_ceil(BLOCK));
        assert!(blocks.iter().all(|block| block.nodes.len() == 3));

        let mut reader = fs.open("/f").unwrap();
        for _ in 0..20 {
            let (at, wanted, mut got) = (random.usize(..=len), random.usize(..2 * BLOCK), Vec::new());
            let expected = &data[at..len.min(at + wanted)];
            assert!(reader.read_at(at as u64, wanted).unwrap() == expected, "{wanted} at {at} of {len}");
            reader.seek(SeekFrom::Start(at as u64)).unwrap();
            (&mut reader).take(wanted as u64).read_to_end(&mut got).unwrap();
            assert!(got == expected, "{wanted} after a seek to {at} of {len}");
        }
        assert_eq!(refused(reader.seek_to(len as u64 + 1)), UnexpectedEof);
    }
}

#[test]
fn threads_share_a_reader_of_a_file_that_takes_several_calls_to_locate() {
    let cluster = small_blocks(1);
    let (fs, data) = (connect(&cluster, &[("dfs.client.read.prefetch.size", "1")]), random_bytes(4, 8 * BLOCK));
    fs.write("/f", &data).unwrap();
    let reader = fs.open("/f").unwrap();
    let check = |block: usize| {
        let at = block * BLOCK;
        assert!(reader.read_at(at as u64, 100).unwrap() == data[at..][..100], "block {block}");
    };
    std::thread::scope(|scope| {
        for block in 0..8 {
            scope.spawn(move || check(block));
        }
    });
    // No thread has lost what another located, so the namenode need not be asked again.
    fs.rename_classic("/f", "/moved").unwrap();
    (0..8).for_each(check);
}

#[test]
fn random_writes_flushes_appends_and_truncates_match_a_model() {
    let cluster = small_blocks(3);
    let (fs, mut random) = (connect(&cluster, &[]), fastrand::Rng::with_seed(2));
    let (mut writer, mut model) = (fs.create("/f", &Default::default()).unwrap(), Vec::new());
    for step in 0..150 {
        let to_block_end = BLOCK - model.len() % BLOCK;
        let lengths = [0, random.usize(..20), random.usize(..1500), random.usize(..30_000), to_block_end];
        let data = random_bytes(step, random.choice(lengths).unwrap());
        writer.write_all(&data).unwrap();
        model.extend(data);
        assert_eq!(writer.position(), model.len() as u64);
        match random.u8(..8) {
            0 | 1 => continue,
            2 | 3 => writer.hflush().unwrap(),
            4 => writer.hsync().unwrap(),
            reopening => {
                writer.close().unwrap();
                if reopening == 5 {
                    model.truncate(random.usize(model.len() / 2..=model.len()));
                    fs.truncate("/f", model.len() as u64).unwrap();
                    wait_until("the truncate", || fs.is_file_closed("/f").unwrap());
                }
                writer = if random.u8(..4) == 0 { fs.append_new_block("/f") } else { fs.append("/f") }.unwrap();
            }
        }
        assert!(fs.read("/f").unwrap() == model, "step {step}");
    }
}

#[test]
fn tokios_traits_write_read_and_seek() {
    let cluster = small_blocks(1);
    let (fs, data) = (connect(&cluster, &[]), random_bytes(3, 3 * BLOCK));
    dfs_client::blocking::block_on(async {
        let mut writer = fs.as_async().create("/f", &Default::default()).await.unwrap();
        tokio::io::copy(&mut &data[..], &mut writer).await.unwrap();
        writer.shutdown().await.unwrap();
        assert!(writer.write_all(b"late").await.is_err());
        let (mut reader, mut got) = (fs.as_async().open("/f").await.unwrap(), Vec::new());
        reader.seek(SeekFrom::End(-100_000)).await.unwrap();
        reader.read_to_end(&mut got).await.unwrap();
        assert!(got == data[data.len() - 100_000..]);
    });
}

#[test]
fn an_atomic_write_shows_all_or_nothing() {
    let cluster = small_blocks(1);
    let (fs, data) = (connect(&cluster, &[]), random_bytes(4, 2 * BLOCK + 5));
    let overwrite = CreateOptions { overwrite: true, ..Default::default() };
    fs.write("/d/f", b"old").unwrap();
    for mut writer in [fs.create_atomic("/d/f", &overwrite).unwrap(), fs.append_atomic("/d/f").unwrap()] {
        writer.write_all(&data).unwrap();
        writer.hflush().unwrap();
    }
    wait_until("the hidden files to go", || fs.list("/d").unwrap().len() == 1);
    fs.append_atomic("/d/f").unwrap().close().unwrap();
    assert_eq!(fs.read("/d/f").unwrap(), b"old");

    let mut writer = fs.append_atomic("/d/f").unwrap();
    writer.copy_from(&mut &data[..]).unwrap();
    writer.close().unwrap();
    assert!(fs.read("/d/f").unwrap() == [b"old", &data[..]].concat());

    let loser = fs.create_atomic("/d/g", &Default::default()).unwrap();
    fs.write("/d/g", b"winner").unwrap();
    assert_eq!(refused(loser.close()), AlreadyExists);
    assert_eq!((fs.read("/d/g").unwrap(), fs.list("/d").unwrap().len()), (b"winner".into(), 2));
}

#[test]
fn a_recovered_file_keeps_what_was_flushed_and_shuts_its_writer_out() {
    let cluster = small_blocks(3);
    let (fs, data) = (connect(&cluster, &[]), random_bytes(5, BLOCK + 700));
    let mut writer = fs.create("/f", &Default::default()).unwrap();
    writer.write_all(&data).unwrap();
    writer.hflush().unwrap();
    assert_eq!(refused(fs.append("/f")), AlreadyBeingCreated);
    fs.recover_lease("/f").unwrap();
    wait_until("the recovery", || fs.is_file_closed("/f").unwrap());
    writer.write_all(b"too late").ok();
    assert!(writer.close().is_err());
    assert!(fs.read("/f").unwrap() == data);
}

#[test]
fn a_composite_checksum_is_the_crc_of_the_bytes_however_they_lie() {
    let cluster = small_blocks(1);
    let (fs, data) = (connect(&cluster, &[]), random_bytes(6, 2 * BLOCK + 700));
    fs.write("/whole", &data).unwrap();
    fs.write("/joined", &data[..1001]).unwrap();
    fs.write("/rest", &data[1001..]).unwrap();
    fs.concat("/joined", &["/rest"]).unwrap();
    assert!(fs.read("/joined").unwrap() == data && !fs.exists("/rest").unwrap());
    for path in ["/whole", "/joined"] {
        let sum = fs.checksum_with(path, ChecksumMode::CompositeCrc).unwrap();
        assert_eq!(sum.bytes, ChecksumKind::Crc32c.crc(&data).to_be_bytes());
    }
    assert_eq!(fs.checksum("/whole").unwrap().algorithm, "MD5-of-128MD5-of-512CRC32C");
}

#[test]
fn a_file_takes_appends_from_a_client_with_another_kind_of_checksum() {
    let cluster = small_blocks(2);
    let (fs, data) = (connect(&cluster, &[]), random_bytes(7, 5000));
    let other = connect(&cluster, &[("dfs.checksum.type", "CRC32")]);
    other.write("/f", &data[..700]).unwrap();
    let mut writer = fs.append("/f").unwrap();
    writer.write_all(&data[700..]).unwrap();
    writer.close().unwrap();
    assert!(fs.read("/f").unwrap() == data);
}
