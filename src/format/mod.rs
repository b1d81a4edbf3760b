//! Bytes on disk: Hadoop's file formats, mrkit's sidecar, and compression.

pub mod codec;
pub mod cursor;
pub mod ifile;
pub mod index;
pub mod java;
pub mod job_split;
pub mod job_xml;
pub mod properties;
pub mod sequence_file;
pub mod sidecar;
pub mod typed_bytes;
pub mod vint;
pub mod writable;

/// Stored bytes are not what was written.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Damaged(pub String);
