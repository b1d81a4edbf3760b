//! A message is a big-endian `u32` length and that many bytes of postcard.

use std::io::{self, ErrorKind, Read, Write};

use byteorder::{BigEndian, ReadBytesExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Fault;

/// Writes one message and flushes it.
pub fn send(stream: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = u32::try_from(bytes.len() - 4).map_err(io::Error::other)?;
    bytes[..4].copy_from_slice(&length.to_be_bytes());
    stream.write_all(&bytes)?;
    stream.flush()
}

/// Reads one message.
pub fn receive<T: DeserializeOwned>(stream: &mut impl Read) -> io::Result<T> {
    receive_within(stream, u32::MAX)
}

/// Reads one message of at most `limit` bytes. Memory is taken only as they arrive.
pub fn receive_within<T: DeserializeOwned>(stream: &mut impl Read, limit: u32) -> io::Result<T> {
    let malformed =
        |why| io::Error::new(ErrorKind::InvalidData, format!("malformed message: {why}"));
    let length = stream.read_u32::<BigEndian>()?;
    if length > limit {
        return Err(malformed(format!("{length} bytes long")));
    }
    let mut bytes = Vec::new();
    if stream.take(length.into()).read_to_end(&mut bytes)? < length as usize {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    postcard::from_bytes(&bytes).map_err(|error| malformed(error.to_string()))
}

/// Sends a request, and reads an answer that was sent as a `Result<T, Fault>`.
pub fn ask<T: DeserializeOwned>(
    stream: &mut (impl Read + Write),
    request: &impl Serialize,
) -> io::Result<T> {
    send(stream, request)?;
    Ok(receive::<Result<T, Fault>>(stream)??)
}
