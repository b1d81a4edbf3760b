//! Keys and values of any format, as the engine's batches.

use anyhow::Result;
use clap::ValueEnum;

use super::text::Lines;
use crate::format::cursor::push_text;
use crate::format::vint;
use crate::format::writable::{Datum, Writable};
use crate::input::{Batch, RecordReader, Split};
use crate::streaming::pipe::Stdin;

/// The keys and values of one split.
pub trait Records: Send {
    /// Adds some more of them to `out`, possibly none. Returns false at the end.
    fn read(&mut self, out: &mut Gathered) -> Result<bool>;

    /// How many stored bytes have been read so far.
    fn consumed(&self) -> u64;
}

/// What a batch's records are.
#[derive(Clone, Debug)]
pub enum Delivery {
    /// What a command reads.
    Stdin(Stdin),
    /// What [`unpack`] reads: the two types, the key after its length, and the value.
    Packed,
}

/// The key and the value of a record that was delivered packed.
#[inline]
pub fn unpack(record: &[u8]) -> [Datum<'_>; 2] {
    let (kinds, mut rest) = record.split_at(2);
    let key_len = vint::take(&mut rest).unwrap_or_default();
    let (key, value) = rest.split_at(key_len as usize);
    let kind = |index: usize| Writable::value_variants()[usize::from(kinds[index])];
    [Datum::new(kind(0), key), Datum::new(kind(1), value)]
}

/// A batch in the making.
pub struct Gathered {
    delivery: Delivery,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Gathered {
    /// Adds a record.
    #[inline(always)]
    pub fn push(&mut self, key: Datum, value: Datum) {
        match &self.delivery {
            Delivery::Stdin(stdin) => stdin.push(&mut self.bytes, key, value),
            Delivery::Packed => {
                self.bytes.extend([key.kind as u8, value.kind as u8]);
                push_text(&mut self.bytes, key.bytes);
                self.bytes.extend_from_slice(value.bytes);
            }
        }
        self.ends.push(self.bytes.len());
    }
}

/// Reads any format.
pub struct Reader {
    records: Box<dyn Records>,
    gathered: Gathered,
    name: String,
}

impl Reader {
    pub fn new(records: Box<dyn Records>, delivery: Delivery, split: &Split) -> Self {
        let gathered = Gathered { delivery, bytes: Vec::new(), ends: Vec::new() };
        Self { records, gathered, name: split.to_string() }
    }
}

impl RecordReader for Reader {
    fn next_batch(&mut self) -> Result<Option<Batch<'_>>> {
        const BATCH_BYTES: usize = 64 << 10;
        let gathered = &mut self.gathered;
        gathered.bytes.clear();
        gathered.ends.clear();
        while gathered.bytes.len() < BATCH_BYTES && self.records.read(gathered)? {}
        let batch = Batch { bytes: &gathered.bytes, ends: Some(&gathered.ends) };
        Ok((!gathered.ends.is_empty()).then_some(batch))
    }

    fn consumed(&self) -> u64 {
        self.records.consumed()
    }

    fn locate(&self, _record_in_batch: usize) -> String {
        self.name.clone()
    }
}

/// Reads lines for a command that gets no keys. Where they end in LF, nothing is copied.
pub struct BareLines {
    lines: Lines,
    copy: Vec<u8>,
    ends: Vec<usize>,
    name: String,
}

impl BareLines {
    pub fn new(lines: Lines, split: &Split) -> Self {
        Self { lines, copy: Vec::new(), ends: Vec::new(), name: split.to_string() }
    }
}

impl RecordReader for BareLines {
    fn next_batch(&mut self) -> Result<Option<Batch<'_>>> {
        if !self.lines.advance()? {
            return Ok(None);
        }
        if let Some(bytes) = self.lines.as_plain_text() {
            return Ok(Some(Batch { bytes, ends: None }));
        }
        self.copy.clear();
        self.ends.clear();
        self.lines.for_each(|_, line| {
            self.copy.extend_from_slice(line);
            self.copy.push(b'\n');
            self.ends.push(self.copy.len());
        })?;
        Ok(Some(Batch { bytes: &self.copy, ends: Some(&self.ends) }))
    }

    fn consumed(&self) -> u64 {
        self.lines.consumed()
    }

    fn locate(&self, _record_in_batch: usize) -> String {
        self.name.clone()
    }
}
