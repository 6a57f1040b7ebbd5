//! The request that opens a data-transfer exchange, and the reply to it.

use std::io::Read;

use crate::proto::{self, BlockOpResponse, Status};
use crate::{Error, ErrorKind, Result, delimited};

const VERSION: u16 = 28;
const WRITE: u8 = 80;
const READ: u8 = 81;
const CHECKSUM: u8 = 85;
const TRANSFER: u8 = 86;

/// What a client asks of a datanode.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Store the packets that follow, and pass them down the pipeline.
    Write(Box<proto::OpWriteBlock>),
    /// Send a range of a replica.
    Read(proto::OpReadBlock),
    /// Summarise a replica's checksums.
    Checksum(proto::OpBlockChecksum),
    /// Copy a replica to a node that is joining its pipeline.
    Transfer(proto::OpTransferBlock),
}

impl Op {
    /// The bytes to send.
    pub fn encode(&self) -> Vec<u8> {
        fn framed(code: u8, request: &impl prost::Message) -> Vec<u8> {
            let mut out = Vec::with_capacity(512);
            out.extend(VERSION.to_be_bytes());
            out.push(code);
            delimited::write(&mut out, request);
            out
        }
        match self {
            Self::Write(request) => framed(WRITE, &**request),
            Self::Read(request) => framed(READ, request),
            Self::Checksum(request) => framed(CHECKSUM, request),
            Self::Transfer(request) => framed(TRANSFER, request),
        }
    }

    /// Reads one op and nothing past it.
    pub fn read(input: &mut impl Read) -> Result<Self> {
        let mut start = [0; 3];
        input.read_exact(&mut start)?;
        let unsupported = |what| Err(Error::new(ErrorKind::Unsupported, format!("dfs lacks data-transfer {what}")));
        match (u16::from_be_bytes([start[0], start[1]]), start[2]) {
            (VERSION, WRITE) => delimited::read(input).map(Self::Write),
            (VERSION, READ) => delimited::read(input).map(Self::Read),
            (VERSION, CHECKSUM) => delimited::read(input).map(Self::Checksum),
            (VERSION, TRANSFER) => delimited::read(input).map(Self::Transfer),
            (VERSION, code) => unsupported(format!("op {code}")),
            (version, _) => unsupported(format!("version {version}")),
        }
    }
}

impl BlockOpResponse {
    /// The reply that lets an op go ahead.
    pub fn success() -> Self {
        // Go's client hangs on a message under five bytes, so the empty link is not optional.
        Self { status: Status::Success.into(), first_bad_link: Some(String::new()), ..Default::default() }
    }

    /// The reply that refuses an op.
    pub fn failure(error: &Error) -> Self {
        let status = match error.kind() {
            ErrorKind::InvalidToken => Status::ErrorAccessToken,
            ErrorKind::Checksum => Status::ErrorChecksum,
            ErrorKind::Unsupported => Status::ErrorUnsupported,
            _ => Status::Error,
        };
        Self { status: status.into(), message: Some(error.to_string()), ..Self::success() }
    }

    /// The refusal that this reply carries, if it is one.
    pub fn check(&self) -> Result<()> {
        let kind = match Status::try_from(self.status) {
            Ok(Status::Success) => return Ok(()),
            Ok(Status::ErrorAccessToken) => ErrorKind::InvalidToken,
            Ok(Status::ErrorChecksum) => ErrorKind::Checksum,
            Ok(Status::ErrorUnsupported) => ErrorKind::Unsupported,
            _ => ErrorKind::Io,
        };
        let message = self.message.clone().filter(|message| !message.is_empty());
        Err(Error::new(kind, message.unwrap_or_else(|| format!("refused with status {}", self.status))))
    }
}
