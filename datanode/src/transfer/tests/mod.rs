//! Servers on simulated disks, and a client that speaks the protocol by hand.

mod peers;
mod pipeline;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use dfs_protocol::checksum::Checksum;
use dfs_protocol::proto::{self, BlockOpResponse, ClientOperationHeader, OpWriteBlock, PipelineAck, Stage, Status};
use dfs_protocol::transfer::{Op, Packet, PacketHeader};
use dfs_protocol::{Block, BlockAccess, BlockKey, ClusterId, Config, Datanode, Result, TransferService, delimited};

use super::Server;
use crate::disk::simulated::SimulatedDisk;
use crate::store::tests::{ID, contents, noise, open, put, version};

const KEY: [u8; 32] = [9; 32];

struct Node {
    server: Arc<Server>,
    disk: SimulatedDisk,
}

fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

fn datanode(address: SocketAddr) -> Datanode {
    Datanode { id: Default::default(), host: "h".into(), ip: address.ip(), port: address.port(), rack: "/r".into() }
}

impl Node {
    fn start() -> Self {
        Self::with(&Config::default())
    }

    fn with(config: &Config) -> Self {
        let (disk, (listener, address)) = (SimulatedDisk::default(), listen());
        let server = Arc::new(Server::new(open(&disk), address, config).unwrap());
        server.set_key(KEY.into());
        let serving = server.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|it| serving.clone().accept(it)));
        Self { server, disk }
    }

    fn address(&self) -> SocketAddr {
        self.server.address
    }

    fn connect(&self) -> Client {
        let socket = TcpStream::connect(self.address()).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).and(socket.set_nodelay(true)).unwrap();
        Client { socket, seqno: 0 }
    }

    /// A pipeline of this node and then `targets`.
    fn pipeline(&self, stage: Stage, from: Block, stamp: u64, targets: &[SocketAddr]) -> Client {
        let mut client = self.connect();
        client.ask(&write_op(stage, from, stamp, targets)).check().unwrap();
        client
    }

    fn holds(&self) -> (Block, Vec<u8>) {
        contents(&self.server.store, ID).unwrap()
    }
}

fn header(block: Block, access: BlockAccess) -> ClientOperationHeader {
    let (token, block) = (Some(BlockKey::from(KEY).mint(block.id, access)), block.to_proto(ClusterId::default()));
    ClientOperationHeader { base_header: proto::BaseHeader { block, token }, client_name: "test".into() }
}

fn write_op(stage: Stage, from: Block, stamp: u64, targets: &[SocketAddr]) -> Op {
    Op::Write(Box::new(OpWriteBlock {
        header: header(from, BlockAccess::Write),
        targets: targets.iter().map(|address| datanode(*address).to_proto()).collect(),
        stage: stage.into(),
        min_bytes_rcvd: from.len,
        latest_generation_stamp: stamp,
        requested_checksum: Checksum::default().into(),
        ..Default::default()
    }))
}

fn read_op(block: Block, range: Range<usize>) -> Op {
    let (offset, len) = (range.start as u64, range.len() as u64);
    Op::Read(proto::OpReadBlock { header: header(block, BlockAccess::Read), offset, len, send_checksums: None })
}

fn packet(header: PacketHeader, data: &[u8]) -> Vec<u8> {
    let mut sums = vec![0; Checksum::default().sums_len(data.len())];
    Checksum::default().compute(data, &mut sums);
    [&PacketHeader { len: data.len(), ..header }.encode(sums.len())[..], &sums, data].concat()
}

struct Client {
    socket: TcpStream,
    seqno: i64,
}

impl Client {
    fn ask(&mut self, op: &Op) -> BlockOpResponse {
        self.socket.write_all(&op.encode()).unwrap();
        delimited::read(&mut self.socket).unwrap()
    }

    /// Sends a packet. The error is the position of the node that the ack blames, and its status.
    fn exchange(&mut self, packet: &[u8]) -> Result<(), (usize, Status)> {
        self.socket.write_all(packet).unwrap();
        let ack: PipelineAck = delimited::read(&mut self.socket).unwrap();
        self.seqno += 1;
        ack.reply().enumerate().find(|(_, status)| *status != Status::Success).map_or(Ok(()), Err)
    }

    fn send(&mut self, data: &[u8], range: Range<usize>) -> Result<(), (usize, Status)> {
        let header = PacketHeader { offset: range.start as u64, seqno: self.seqno, ..Default::default() };
        self.exchange(&packet(header, &data[range]))
    }

    fn end(&mut self, len: usize, last: bool) -> Result<(), (usize, Status)> {
        let header = PacketHeader { offset: len as u64, seqno: self.seqno, len: 0, last, sync: !last };
        self.exchange(&packet(header, &[]))
    }

    /// The verified bytes of `range`. The connection is left ready for another op.
    fn read(&mut self, block: Block, range: Range<usize>) -> Result<Vec<u8>> {
        let reply = self.ask(&read_op(block, range.clone()));
        reply.check()?;
        let (info, mut data) = (reply.read_op_checksum_info.unwrap(), Vec::new());
        loop {
            let mut raw = vec![0; 6];
            self.socket.read_exact(&mut raw)?;
            raw.resize(Packet::size(&raw)?.unwrap(), 0);
            self.socket.read_exact(&mut raw[6..])?;
            let packet = Packet::parse(&raw)?.unwrap();
            Checksum::try_from(&info.checksum)?.verify(packet.data, packet.sums, packet.header.offset)?;
            data.extend_from_slice(packet.data);
            if packet.header.last {
                let status = proto::ClientReadStatus { status: Status::ChecksumOk.into() };
                self.socket.write_all(&prost::Message::encode_length_delimited_to_vec(&status))?;
                return Ok(data[range.start - info.chunk_offset as usize..][..range.len()].to_vec());
            }
        }
    }

    /// Ends a connection that could carry another request, and waits until the server is done with it.
    fn hang_up(self) {
        self.socket.shutdown(std::net::Shutdown::Write).unwrap();
        self.assert_closed();
    }

    /// Waits until the server has closed the connection.
    fn assert_closed(mut self) {
        let ended = self.socket.read_to_end(&mut Vec::new());
        assert!(!ended.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock));
    }
}
