//! RPC framing: a preamble, then frames that each hold a few delimited messages.

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::proto::{RpcErrorCode, RpcRequestHeader, RpcResponseHeader, RpcStatus};
use crate::{Error, ErrorKind, Result, delimited};

/// The preamble is this, a service class and one of the two bytes below.
pub(super) const MAGIC: [u8; 5] = *b"hrpc\x09";
pub(super) const AUTH_NONE: u8 = 0;
pub(super) const AUTH_SASL: u8 = 0xdf;

/// Call ids that carry no call.
pub(super) const CONTEXT_ID: i32 = -3;
pub(super) const PING_ID: i32 = -4;
pub(super) const SASL_ID: i32 = -33;

pub(super) const MAX_REQUEST_LEN: usize = 4 << 20;
pub(super) const MAX_RESPONSE_LEN: usize = 128 << 20;
const READ_AHEAD: usize = 16 << 10;

/// Splits a stream into frames. Its buffer grows with the bytes that arrive, not with the length that they announce.
pub(super) struct Frames<R> {
    input: R,
    buffer: BytesMut,
    limit: usize,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    pub(super) fn new(input: R, limit: usize) -> Self {
        Self { input, buffer: BytesMut::new(), limit }
    }

    /// The next frame, if it has arrived already.
    pub(super) fn buffered(&mut self) -> Result<Option<Bytes>> {
        let Some(len) = self.buffer.first_chunk().map(|len| u32::from_be_bytes(*len) as usize) else { return Ok(None) };
        if len > self.limit {
            return Err(Error::io(format!("an RPC frame of {len} bytes is over the limit of {}", self.limit)));
        }
        Ok((self.buffer.len() >= 4 + len).then(|| self.buffer.split_to(4 + len).freeze().slice(4..)))
    }

    /// The next frame. Dropping the future loses nothing.
    pub(super) async fn next(&mut self) -> Result<Bytes> {
        loop {
            if let Some(frame) = self.buffered()? {
                return Ok(frame);
            }
            if self.buffer.capacity() - self.buffer.len() < READ_AHEAD / 4 {
                self.buffer.reserve(READ_AHEAD);
            }
            if self.input.read_buf(&mut self.buffer).await? == 0 {
                return Err(Error::new(ErrorKind::Disconnected, "the connection was closed"));
            }
        }
    }
}

/// Takes the next delimited message off a frame, undecoded.
pub(super) fn take_bytes(frame: &mut Bytes) -> Result<Bytes> {
    match prost::decode_length_delimiter(&mut *frame)? {
        len if len <= frame.remaining() => Ok(frame.split_to(len)),
        _ => Err(Error::io("an RPC frame ends inside a message")),
    }
}

pub(super) fn take<M: Message + Default>(frame: &mut Bytes) -> Result<M> {
    Ok(M::decode(take_bytes(frame)?)?)
}

/// Appends a frame that holds `header` and whatever `rest` appends.
fn write(out: &mut Vec<u8>, header: &impl Message, rest: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; 4]);
    delimited::write(out, header);
    rest(out);
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_be_bytes());
}

pub(super) fn write_request(
    out: &mut Vec<u8>,
    client: &[u8],
    call_id: i32,
    retry: i32,
    rest: impl FnOnce(&mut Vec<u8>),
) {
    const PROTOBUF: u32 = 2;
    const WHOLE_CALL: u32 = 0;
    let header = RpcRequestHeader {
        rpc_kind: Some(PROTOBUF),
        rpc_op: Some(WHOLE_CALL),
        call_id,
        client_id: client.to_vec(),
        retry_count: Some(retry),
    };
    write(out, &header, rest);
}

fn response_header(call_id: i32, status: RpcStatus) -> RpcResponseHeader {
    let server_version = Some(MAGIC[4].into());
    RpcResponseHeader { call_id: call_id as u32, status: status.into(), server_version, ..Default::default() }
}

pub(super) fn write_success(out: &mut Vec<u8>, call_id: i32, body: &[u8]) {
    write(out, &response_header(call_id, RpcStatus::Success), |out| {
        prost::encoding::encode_varint(body.len() as u64, out);
        out.extend_from_slice(body);
    });
}

/// Appends the reply to a failed call, or with [`RpcStatus::Fatal`] the last word on a connection.
pub(super) fn write_error(out: &mut Vec<u8>, call_id: i32, status: RpcStatus, error: &Error) {
    let code = match (status, error.kind()) {
        (RpcStatus::Fatal, ErrorKind::AccessControl | ErrorKind::InvalidToken) => RpcErrorCode::Unauthorized,
        (RpcStatus::Fatal, _) => RpcErrorCode::InvalidHeader,
        (_, ErrorKind::NoSuchMethod) => RpcErrorCode::NoSuchMethod,
        (_, ErrorKind::NoSuchProtocol) => RpcErrorCode::NoSuchProtocol,
        _ => RpcErrorCode::Application,
    };
    let header = RpcResponseHeader {
        exception_class: Some(error.kind().java_class().to_owned()),
        error_message: Some(error.to_string()),
        error_code: Some(code.into()),
        ..response_header(call_id, status)
    };
    write(out, &header, |_| ());
}

/// A reply's call id and outcome. The outer error is one that ends the connection.
pub(super) fn read_response(mut frame: Bytes) -> Result<(i32, Result<Bytes>)> {
    let header: RpcResponseHeader = take(&mut frame)?;
    let error = || {
        // HDFS appends its stack trace.
        let message = header.error_message().split("\n\tat ").next().unwrap_or_default();
        Error::new(ErrorKind::from_java_class(header.exception_class()), message)
    };
    match RpcStatus::try_from(header.status) {
        Ok(RpcStatus::Success) => Ok((header.call_id as i32, Ok(take_bytes(&mut frame)?))),
        Ok(RpcStatus::Error) => Ok((header.call_id as i32, Err(error()))),
        _ => Err(error()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn replies_read_back_however_the_stream_is_cut() {
        let error = Error::new(ErrorKind::NotFound, "File does not exist: /a");
        let mut bytes = Vec::new();
        write_success(&mut bytes, SASL_ID, b"");
        write_error(&mut bytes, 7, RpcStatus::Error, &error);
        for cut in 0..bytes.len() {
            let mut frames = Frames::new(AsyncReadExt::chain(&bytes[..cut], &bytes[cut..]), 1024);
            assert_eq!(read_response(frames.next().await.unwrap()), Ok((SASL_ID, Ok(Bytes::new()))));
            assert_eq!(read_response(frames.next().await.unwrap()), Ok((7, Err(error.clone()))));
            assert_eq!(frames.next().await.unwrap_err().kind(), ErrorKind::Disconnected);
        }
    }

    #[tokio::test]
    async fn an_oversized_frame_is_refused_on_its_length_alone() {
        let error = Frames::new(&[0, 0, 4, 1][..], 1024).next().await.unwrap_err();
        assert!(error.message().contains("over the limit of 1024"), "{error}");
    }

    #[tokio::test]
    async fn mangled_frames_are_parsed_within_their_bytes_or_refused() {
        let (mut sound, mut rng) = (Vec::new(), fastrand::Rng::with_seed(1));
        write_request(&mut sound, b"client", 3, 0, |out| out.extend([2, 8, 1]));
        write_success(&mut sound, 3, b"answer");
        for _ in 0..2000 {
            let mut bytes = sound.clone();
            (0..rng.u8(1..4)).for_each(|_| bytes[rng.usize(..sound.len())] = rng.u8(..));
            let (mut frames, mut taken) = (Frames::new(&bytes[..], 1024), 0);
            while let Ok(mut frame) = frames.next().await {
                taken += 4 + frame.len();
                if let Ok((_, Ok(body))) = read_response(frame.clone()) {
                    assert!(body.len() < frame.len());
                }
                take::<RpcRequestHeader>(&mut frame).ok();
            }
            assert!(taken <= bytes.len());
        }
    }
}
