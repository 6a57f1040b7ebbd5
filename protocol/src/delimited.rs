//! Protobuf messages that follow their length, as Hadoop sends them.

use std::io::Read;

use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{Error, Result};

/// The longest op, reply or ack that a data-transfer peer may send.
const MAX_LEN: usize = 1 << 20;
/// The bytes that a length up to [`MAX_LEN`] takes.
const MAX_PREFIX: usize = 3;
/// A buffer grows by this much at a time, so that a length alone costs no memory.
const STEP: usize = 4096;

/// The length that `bytes` starts with and the bytes it takes, or `None` if it is not all there.
fn length(bytes: &[u8]) -> Result<Option<(usize, usize)>> {
    let too_long = || Error::io(format!("a message is longer than the limit of {MAX_LEN} bytes"));
    match bytes.iter().take(MAX_PREFIX).position(|byte| byte & 0x80 == 0) {
        Some(last) => match prost::decode_length_delimiter(&bytes[..=last])? {
            len @ ..=MAX_LEN => Ok(Some((len, last + 1))),
            _ => Err(too_long()),
        },
        None if bytes.len() >= MAX_PREFIX => Err(too_long()),
        None => Ok(None),
    }
}

/// Appends `message` to `out`.
pub fn write(out: &mut Vec<u8>, message: &impl Message) {
    message.encode_length_delimited(out).expect("a Vec grows to fit");
}

/// The message that `bytes` starts with and the bytes it takes, or `None` if it is not all there.
pub fn parse<M: Message + Default>(bytes: &[u8]) -> Result<Option<(M, usize)>> {
    let Some((len, prefix)) = length(bytes)? else { return Ok(None) };
    let Some(body) = bytes.get(prefix..prefix + len) else { return Ok(None) };
    Ok(Some((M::decode(body)?, prefix + len)))
}

/// Reads one message and nothing past it. The length is read a byte at a time, so `input` is best buffered.
pub fn read<M: Message + Default>(input: &mut impl Read) -> Result<M> {
    let mut bytes = Vec::new();
    while let missing @ 1.. = missing(&bytes)? {
        let have = bytes.len();
        bytes.resize(have + missing.min(STEP), 0);
        input.read_exact(&mut bytes[have..])?;
    }
    Ok(M::decode_length_delimited(&bytes[..])?)
}

/// The asynchronous form of [`read`].
pub async fn read_async<M: Message + Default>(input: &mut (impl AsyncRead + Unpin)) -> Result<M> {
    let mut bytes = Vec::new();
    while let missing @ 1.. = missing(&bytes)? {
        let have = bytes.len();
        bytes.resize(have + missing.min(STEP), 0);
        AsyncReadExt::read_exact(input, &mut bytes[have..]).await?;
    }
    Ok(M::decode_length_delimited(&bytes[..])?)
}

/// How many more bytes are sure to belong to the message that `bytes` begins.
fn missing(bytes: &[u8]) -> Result<usize> {
    Ok(length(bytes)?.map_or(1, |(len, prefix)| prefix + len - bytes.len()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::GetFileInfoRequest;

    #[test]
    fn a_message_is_parsed_only_once_it_is_whole() {
        let message = GetFileInfoRequest { src: "x".repeat(300) };
        let mut bytes = Vec::new();
        write(&mut bytes, &message);
        for cut in 0..bytes.len() {
            assert_eq!(parse::<GetFileInfoRequest>(&bytes[..cut]), Ok(None));
        }
        let len = bytes.len();
        bytes.push(7);
        assert_eq!(parse(&bytes), Ok(Some((message.clone(), len))));
        let mut input = &bytes[..];
        assert_eq!((read(&mut input), input), (Ok(message), &[7][..]));
    }

    #[test]
    fn an_oversized_length_is_refused_before_its_body() {
        for prefix in [[0xff, 0xff, 0x7f], [0xff, 0xff, 0xff]] {
            assert!(read::<GetFileInfoRequest>(&mut &prefix[..]).unwrap_err().message().contains("limit"));
        }
    }
}
