//! What readers deliver.

use std::ops::Range;

use anyhow::Result;

use crate::scan;

/// Whole records, each followed by the terminator of their [`Shape`](crate::job::Shape).
///
/// They are clean: no byte order mark, header or CRLF is left, and CSV is in the job's one dialect
/// and column order. A batch is never empty, and is small enough to stay in a core's cache unless
/// one record is not.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// The records, end to end.
    pub bytes: &'a [u8],
    /// The offset after each record's terminator. `None` when the terminator is one byte, the last
    /// of `bytes`, that no record of this batch contains.
    pub ends: Option<&'a [usize]>,
}

impl<'a> Batch<'a> {
    /// The number of records.
    pub fn count(&self) -> usize {
        self.ends.map_or_else(|| self.terminators().count(), <[_]>::len)
    }

    /// Each record, with its terminator.
    pub fn records(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let bytes = self.bytes;
        self.spans(0).map(move |span| &bytes[span])
    }

    /// Where each record is, without the last `terminator` bytes of it.
    #[inline(always)]
    pub fn spans(&self, terminator: usize) -> impl Iterator<Item = Range<usize>> + use<'a> {
        let scanned = if self.ends.is_some() { &[] } else { self.bytes };
        let mut found = scan::positions(scanned, scanned.last().copied().unwrap_or_default());
        let (mut listed, mut start) = (self.ends.unwrap_or_default().iter(), 0);
        // Not `chain`, which would inline the caller's loop twice.
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let end = match listed.next() {
                    Some(&end) => end,
                    None => found.next()? + 1,
                };
                Some(std::mem::replace(&mut start, end)..end - terminator)
            },
        )
    }

    /// Where the terminators are, unless `ends` says so already.
    fn terminators(&self) -> memchr::Memchr<'a> {
        match (self.ends, self.bytes.last()) {
            (None, Some(&terminator)) => memchr::memchr_iter(terminator, self.bytes),
            _ => memchr::memchr_iter(0, &[]),
        }
    }
}

/// A source of records.
pub trait RecordReader: Send {
    /// The next records, or `None` at the end.
    fn next_batch(&mut self) -> Result<Option<Batch<'_>>>;

    /// How many stored bytes have been read so far.
    fn consumed(&self) -> u64;

    /// Names a record of the latest batch for a message, such as `a.csv, line 1234`.
    ///
    /// This may read the input again.
    fn locate(&self, record_in_batch: usize) -> String;
}
