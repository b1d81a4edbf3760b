//! Hadoop's SequenceFile, version 6.
//!
//! ```text
//! file   = header { mark | record }*  or  header block*
//! header = "SEQ" 6 Text:keyClass Text:valueClass bool:compressed bool:inBlocks [Text:codecClass]
//!          i32:count { Text Text }* sync
//! mark   = i32:-1 sync                                      sync is 16 bytes
//! record = i32:length i32:keyLength key value               the value may be a codec stream
//! block  = mark vint:records 4 * { vint:length stream }     key lengths, keys, value lengths, values
//! ```

mod header;
mod reader;
mod source;
#[cfg(test)]
mod tests;
mod writer;

pub use header::{Compression, Header, is_start};
pub use reader::Reader;
pub use writer::Writer;

/// The value that a file repeats so that a reader can start in its middle.
type Sync = [u8; 16];

/// What stands in place of a record's length where a mark begins.
const MARK: i32 = -1;
