//! Finding whole records at the front of a stream.

use anyhow::{Result, ensure};

use crate::input::Source;
use crate::job::{BadData, MAX_RECORD_BYTES};

/// Fetches bytes until `measure` says how many of them to take, and returns that count.
///
/// It is shown the bytes, never none, and whether they are the last. Once they are, `None` takes
/// them all, so 0 is the end of the stream.
pub fn measure(
    source: &mut Source,
    mut measure: impl FnMut(&[u8], bool) -> Result<Option<usize>>,
) -> Result<usize> {
    let mut is_last = false;
    loop {
        let held = source.bytes();
        match if held.is_empty() { None } else { measure(held, is_last)? } {
            Some(count) => return Ok(count),
            None if is_last => return Ok(held.len()),
            None => {}
        }
        ensure!(
            held.len() <= MAX_RECORD_BYTES,
            BadData(format!("{}: a record is longer than {MAX_RECORD_BYTES} bytes", source.name()))
        );
        is_last = !source.fill()?;
    }
}
