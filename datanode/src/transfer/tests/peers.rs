//! Peers that are silent, slow, greedy or talk nonsense.

use std::net::Shutdown;

use dfs_protocol::{BlockId, ErrorKind};
use fastrand::Rng;

use super::*;
use crate::transfer::inbox::{LARGE_PACKETS, MAX_OP_LEN};

fn other(id: u64) -> Block {
    Block { id: BlockId(100 + id), ..version(1, 0) }
}

#[test]
fn a_token_opens_only_its_own_block_for_its_own_purpose() {
    let node = Node::start();
    put(&node.server.store, version(1, 10)).unwrap();
    let (Op::Read(mut read), Op::Write(mut write)) =
        (read_op(version(1, 10), 0..10), write_op(Stage::Append, version(1, 10), 2, &[]))
    else {
        unreachable!()
    };
    write.header = read.header.clone();
    read.header.base_header.token = header(other(0), BlockAccess::Write).base_header.token;
    for op in [Op::Read(read), Op::Write(write)] {
        assert_eq!(node.connect().ask(&op).check().unwrap_err().kind(), ErrorKind::InvalidToken);
    }
    assert_eq!(node.holds().0, version(1, 10));
}

#[test]
fn silent_connections_make_room_and_busy_ones_do_not() {
    let node = Node::with(&Config::default().with("dfs.datanode.max.transfer.threads", "3"));
    let mut writer = node.pipeline(Stage::Create, version(1, 0), 0, &[]);
    let mut silent = Vec::from_iter((0..20).map(|_| node.connect()));
    silent.iter_mut().for_each(|client| drop(client.socket.write_all(&[0, 28])));
    let _writers = [0, 1].map(|id| node.pipeline(Stage::Create, other(id), 0, &[]));
    silent.into_iter().for_each(Client::assert_closed);

    let refusal: BlockOpResponse = delimited::read(&mut node.connect().socket).unwrap();
    assert!(refusal.message().contains("dfs.datanode.max.transfer.threads"));
    writer.send(&noise(10), 0..10).and_then(|()| writer.end(10, true)).unwrap();
}

#[test]
fn a_reader_that_takes_nothing_holds_up_nobody() {
    let (node, data) = (Node::start(), noise(1 << 20));
    let mut writer = node.pipeline(Stage::Create, version(1, 0), 0, &[]);
    let send = |writer: &mut Client, at: u64| {
        writer.exchange(&packet(PacketHeader { offset: at << 20, ..Default::default() }, &data))
    };
    (0..12).try_for_each(|at| send(&mut writer, at)).unwrap();
    let mut stuck = node.connect();
    stuck.ask(&read_op(version(1, 0), 0..12 << 20)).check().unwrap();
    send(&mut writer, 12).and_then(|()| writer.end(13 << 20, true)).unwrap();
    assert!(node.connect().read(version(1, 0), 12 << 20..13 << 20).unwrap() == data);
    node.server.store.delete(version(1, 13 << 20), 0).unwrap();
    node.server.stop();
    assert_eq!((node.disk.files().len(), node.server.connections.busy()), (0, 0));
}

#[test]
fn oversized_ops_and_packets_are_refused() {
    let node = Node::start();
    let Op::Read(mut read) = read_op(version(1, 0), 0..1) else { unreachable!() };
    read.header.client_name = "x".repeat(MAX_OP_LEN as usize);
    let mut client = node.connect();
    client.socket.write_all(&Op::Read(read).encode()[..MAX_OP_LEN as usize]).unwrap();
    assert!(delimited::read::<BlockOpResponse>(&mut client.socket).unwrap().message().contains("limit"));

    let mut client = node.pipeline(Stage::Create, version(1, 0), 0, &[]);
    assert_eq!(client.exchange(&[0x7f, 0, 0, 0, 0, 25]), Err((0, Status::Error)));
}

#[test]
fn large_packets_share_one_budget() {
    let (node, data) = (Node::start(), noise(3 << 20));
    let mut large = node.pipeline(Stage::Create, version(1, 0), 0, &[]);
    large.send(&data, 0..3 << 20).unwrap();
    let budget = &node.server.large_packets;
    assert!(budget.available_permits() <= LARGE_PACKETS - (2 << 20));

    let _rest = budget.try_acquire_many(budget.available_permits() as u32).unwrap();
    assert_eq!(node.pipeline(Stage::Create, other(0), 0, &[]).send(&data, 0..3 << 20), Err((0, Status::Error)));
    node.pipeline(Stage::Create, other(1), 0, &[]).send(&data, 0..512 << 10).unwrap();
    large.end(3 << 20, true).unwrap();
    large.hang_up();
    assert!(budget.available_permits() >= 2 << 20);
}

/// Changes a few bytes, and perhaps cuts the rest off.
fn mangle(bytes: &mut Vec<u8>, random: &mut Rng) {
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len());
        bytes[at] = [0, 0xff, bytes[at] ^ 1 << random.u8(..8), random.u8(..)][random.usize(..4)];
    }
    if random.u8(..4) == 0 {
        bytes.truncate(random.usize(..bytes.len()));
    }
}

#[test]
fn mangled_exchanges_end_without_a_panic_or_a_bad_replica() {
    let (node, (listener, address)) = (Node::start(), listen());
    put(&node.server.store, version(1, 700)).unwrap();
    for seed in 0..1500 {
        let (mut random, mut peer) = (Rng::with_seed(seed), TcpStream::connect(address).unwrap());
        let header = header(version(1, 700), BlockAccess::Read).base_header;
        let mut bytes = match seed % 4 {
            0 => [read_op(version(1, 700), 100..600).encode(), vec![2, 8, 6]].concat(),
            1 => Op::Checksum(proto::OpBlockChecksum { header, block_checksum_options: None }).encode(),
            _ => [
                write_op(Stage::Create, other(seed), 0, &[]).encode(),
                packet(PacketHeader::default(), &noise(20)),
                packet(PacketHeader { offset: 20, seqno: 1, sync: true, ..Default::default() }, &noise(9)),
                packet(PacketHeader { offset: 29, seqno: 2, last: true, ..Default::default() }, &[]),
            ]
            .concat(),
        };
        mangle(&mut bytes, &mut random);
        peer.write_all(&bytes).and(peer.shutdown(Shutdown::Write)).unwrap();
        let socket = Arc::new(listener.accept().unwrap().0);
        // Served on this thread, so that a panic fails the test.
        let _ = node.server.serve(&socket, &node.server.connections.admit(&socket, true).unwrap());
    }
    let (store, blocks) = (&node.server.store, node.server.store.blocks());
    assert!(blocks.len() > 100 && blocks.iter().all(|id| contents(store, *id).is_ok()));
    assert_eq!(node.holds(), (version(1, 700), noise(700)));
}

#[test]
fn mangled_acks_are_laid_at_the_door_of_the_node_that_sent_them() {
    let (node, (listener, address)) = (Node::start(), listen());
    for seed in 0..300 {
        let (mut client, mut bytes) = (node.connect(), Vec::new());
        client.socket.write_all(&write_op(Stage::Create, other(seed), 0, &[address]).encode()).unwrap();
        let (mut next, _) = listener.accept().unwrap();
        crate::transfer::socket::reply(&next, &BlockOpResponse::success()).unwrap();
        delimited::read::<BlockOpResponse>(&mut client.socket).unwrap().check().unwrap();
        client.socket.write_all(&packet(PacketHeader::default(), &noise(9))).unwrap();
        delimited::write(&mut bytes, &PipelineAck { reply: vec![0], downstream_ack_time_nanos: Some(5), seqno: 0 });
        mangle(&mut bytes, &mut Rng::with_seed(seed));
        next.write_all(&bytes).and(next.shutdown(Shutdown::Write)).unwrap();
        std::assert_matches!(client.exchange(&[]), Ok(()) | Err((1, _)), "seed {seed}");
    }
}
