//! Writes, recoveries, copies and reads, with every node well or one of them not.

use dfs_protocol::ErrorKind;
use dfs_protocol::checksum::ChecksumKind;
use dfs_protocol::transfer::HEARTBEAT_SEQNO;
use fastrand::Rng;

use super::*;
use crate::disk::simulated::Fault;

/// Three nodes, and a pipeline through them for a new block.
fn three() -> ([Node; 3], Client) {
    let nodes = [(); 3].map(|()| Node::start());
    let client = nodes[0].pipeline(Stage::Create, version(1, 0), 0, &[nodes[1].address(), nodes[2].address()]);
    (nodes, client)
}

#[test]
fn the_ack_of_a_sync_or_a_close_means_on_disk_on_every_node() {
    let ((nodes, mut client), data, mut random) = (three(), noise(600_000), Rng::with_seed(1));
    for (range, last) in [(0..700, false), (512..500_000, false), (500_000..600_000, true)] {
        client.send(&data, range.clone()).unwrap();
        client.exchange(&packet(PacketHeader { seqno: HEARTBEAT_SEQNO, ..Default::default() }, &[])).unwrap();
        client.end(range.end, last).unwrap();
        for disk in nodes.iter().cycle().take(12).map(|node| node.disk.now().cut_power(&mut random)) {
            assert!(contents(&open(&disk), ID).unwrap().1 == data[..range.end]);
        }
    }
}

#[test]
fn any_range_reads_back_while_a_block_grows() {
    let ((nodes, mut writer), data, mut random) = (three(), noise(1_000_000), Rng::with_seed(2));
    let (mut reader, mut held) = (nodes[1].connect(), 0);
    while held < data.len() {
        let (most, resend) = ([30, 2000, 200_000][random.usize(..3)], random.bool());
        let end = (held + random.usize(1..most)).min(data.len());
        writer.send(&data, if resend { held - held % 512 } else { held }..end).unwrap();
        held = end;
        assert_eq!(nodes[1].server.store.read(version(1, 0)).unwrap().1, held as u64);
        let start = random.usize(..held);
        for range in [start..held, start..random.usize(start..=held.min(start + 5000))] {
            assert!(reader.read(version(1, 0), range.clone()).unwrap() == data[range]);
        }
    }
    assert!(reader.read(version(1, 0), 5..held + 1).unwrap_err().message().contains("too few"));
    assert!(nodes[1].connect().read(version(2, 0), 0..1).unwrap_err().message().contains("not stamp 2"));
}

#[test]
fn a_node_whose_disk_fails_is_named_and_the_others_go_on() {
    let data = noise(9000);
    for (bad, fault) in (0..3).flat_map(|bad| [Fault::Full, Fault::FailedSync, Fault::Dead].map(|fault| (bad, fault))) {
        let (nodes, mut client) = three();
        client.send(&data, 0..700).unwrap();
        nodes[bad].disk.set_fault(fault);
        let failed = client.send(&data, 512..9000).and_then(|()| client.end(9000, true));
        assert_eq!(failed, Err((bad, Status::Error)), "{fault:?}");

        let [first, second] = [1, 2].map(|step| &nodes[(bad + step) % 3]);
        let mut client = first.pipeline(Stage::StreamingRecovery, version(1, 700), 2, &[second.address()]);
        client.send(&data, 512..9000).and_then(|()| client.end(9000, true)).unwrap();
        assert!([first, second].iter().all(|node| node.holds() == (version(2, 9000), data.clone())));
    }
}

#[test]
fn a_node_that_is_down_or_hung_is_named() {
    let node = || Node::with(&Config::default().with("dfs.datanode.pipeline-timeout", "200ms"));
    let (first, second, (hung, address)) = (Node::start(), node(), listen());
    let op = |id| {
        write_op(
            Stage::Create,
            Block { id: dfs_protocol::BlockId(id), ..version(1, 0) },
            0,
            &[second.address(), address],
        )
    };
    assert_eq!(first.connect().ask(&op(1)).first_bad_link(), address.to_string());
    drop(hung.accept());

    let mut client = first.connect();
    client.socket.write_all(&op(2).encode()).unwrap();
    let (socket, _) = hung.accept().unwrap();
    crate::transfer::socket::reply(&socket, &BlockOpResponse::success()).unwrap();
    delimited::read::<BlockOpResponse>(&mut client.socket).unwrap().check().unwrap();
    assert_eq!(client.send(&noise(10), 0..10), Err((2, Status::Error)));

    drop(hung);
    assert_eq!(first.connect().ask(&op(3)).first_bad_link(), address.to_string());
}

#[test]
fn a_damaged_packet_or_a_gap_is_refused_and_not_stored() {
    let mut damaged = packet(PacketHeader { offset: 512, seqno: 1, ..Default::default() }, &noise(100));
    damaged[60] ^= 1;
    let gap = packet(PacketHeader { offset: 1024, seqno: 1, ..Default::default() }, &noise(100));
    for (bad, status) in [(damaged, Status::ErrorChecksum), (gap, Status::Error)] {
        let (nodes, mut client) = three();
        client.send(&noise(512), 0..512).unwrap();
        assert_eq!(client.exchange(&bad), Err((0, status)));
        assert!(nodes.iter().all(|node| node.holds() == (version(1, 512), noise(512))));
    }
}

#[test]
fn a_new_node_joins_a_pipeline_whose_old_writer_is_still_connected() {
    let ((nodes, mut old), spare, data) = (three(), Node::start(), noise(2000));
    old.send(&data, 0..700).unwrap();
    let (header, targets) = (header(version(1, 700), BlockAccess::Write), vec![datanode(spare.address()).to_proto()]);
    nodes[0]
        .connect()
        .ask(&Op::Transfer(proto::OpTransferBlock { header, targets, ..Default::default() }))
        .check()
        .unwrap();
    let mut new = nodes[0].pipeline(Stage::StreamingRecovery, version(1, 700), 2, &[spare.address()]);
    old.assert_closed();
    new.send(&data, 512..2000).and_then(|()| new.end(2000, true)).unwrap();
    nodes[0].pipeline(Stage::CloseRecovery, version(2, 2000), 3, &[spare.address()]).hang_up();
    assert_eq!(spare.holds(), (version(3, 2000), data));
}

#[test]
fn an_append_under_another_checksum_keeps_the_replicas_own() {
    let (node, data) = (Node::start(), [noise(100), noise(900)].concat());
    put(&node.server.store, version(1, 100)).unwrap();
    let mut client = node.pipeline(Stage::Append, version(1, 100), 2, &[]);
    client.send(&data, 100..1000).and_then(|()| client.end(1000, true)).unwrap();
    assert_eq!(node.connect().read(version(2, 1000), 0..1000), Ok(data));
}

#[test]
fn a_copy_reaches_all_targets_and_never_spreads_rot() {
    let ([source, first, second, third], block) = ([(); 4].map(|()| Node::start()), version(1, 70_000));
    put(&source.server.store, block).unwrap();
    let copy = |to: &[&Node]| {
        source.server.copy(ClusterId::default(), block, &Vec::from_iter(to.iter().map(|it| datanode(it.address()))))
    };
    copy(&[&first, &second]).unwrap();
    assert!(second.holds() == (block, noise(70_000)));
    source.disk.rot(|file| file[5000] ^= 1);
    assert_eq!(copy(&[&third]).unwrap_err().kind(), ErrorKind::Checksum);
    assert_eq!((source.server.store.describe(&[ID]).damaged, third.server.store.blocks()), (vec![block], vec![]));
}

#[test]
fn a_composite_crc_is_the_crc_of_any_prefix() {
    let node = Node::start();
    put(&node.server.store, version(1, 20_005)).unwrap();
    let block_checksum_type = Some(proto::BlockChecksumType::CompositeCrc.into());
    let block_checksum_options = Some(proto::BlockChecksumOptions { block_checksum_type, stripe_length: None });
    for len in [1, 16, 14_336, 20_001, 20_005] {
        let header = header(version(1, len), BlockAccess::Read).base_header;
        let reply = node.connect().ask(&Op::Checksum(proto::OpBlockChecksum { header, block_checksum_options }));
        let expected = ChecksumKind::Crc32c.crc(&noise(20_005)[..len]).to_be_bytes();
        assert_eq!(reply.checksum_response.unwrap().block_checksum, expected);
    }
}
