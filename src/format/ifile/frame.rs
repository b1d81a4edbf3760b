//! One record as an IFile stores it.

use crate::format::vint;
use crate::scan;

/// A sort key and its payload, borrowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Compares byte by byte.
    pub key: &'a [u8],
    /// Absent is not the same as empty: it is how a line with no separator is kept.
    pub value: Option<&'a [u8]>,
}

/// What stands before a key's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyMark {
    /// Its length, which makes it Hadoop's `Text`.
    Text,
    /// A length of -1, so that a run that has lost its sidecar is not mistaken for text.
    Encoded,
}

impl<'a> Record<'a> {
    /// A record that has a value.
    #[inline]
    pub fn new(key: &'a [u8], value: &'a [u8]) -> Self {
        Self { key, value: Some(value) }
    }

    /// The value, or nothing.
    #[inline]
    pub fn value(&self) -> &'a [u8] {
        self.value.unwrap_or_default()
    }

    /// The bytes of key and value as two `Text`s.
    #[inline]
    pub fn serialised_len(&self) -> usize {
        text_len(self.key) + self.value.map_or(0, text_len)
    }

    /// Room enough for [`write_frame`](Self::write_frame).
    #[inline]
    pub fn max_frame_len(&self) -> usize {
        const LENGTHS: usize = 4 * 5;
        LENGTHS + self.key.len() + self.value().len()
    }

    /// Writes the frame at the start of `out` and returns its length. Bytes after it are clobbered.
    #[inline(always)]
    pub fn write_frame(&self, out: &mut [u8], mark: KeyMark) -> usize {
        if let (key_len @ ..127, value_len @ ..127) = (self.key.len(), self.value().len()) {
            return self.write_short_frame(out, mark, key_len as u8, value_len as u8);
        }
        let key_mark = match mark {
            KeyMark::Text => self.key.len() as i64,
            KeyMark::Encoded => -1,
        };
        let mut at = vint::put(out, (vint::len(key_mark) + self.key.len()) as i64);
        at += vint::put(&mut out[at..], self.value.map_or(0, text_len) as i64);
        at += put_marked(&mut out[at..], key_mark, self.key);
        if let Some(value) = self.value {
            at += put_marked(&mut out[at..], value.len() as i64, value);
        }
        at
    }

    /// The usual case, in which every length is one byte.
    #[inline(always)]
    fn write_short_frame(
        &self,
        out: &mut [u8],
        mark: KeyMark,
        key_len: u8,
        value_len: u8,
    ) -> usize {
        let stored_len = self.value.map_or(0, |_| value_len + 1);
        let key_mark = if mark == KeyMark::Text { key_len } else { -1_i8 as u8 };
        out[..3].copy_from_slice(&[key_len + 1, stored_len, key_mark]);
        scan::copy(&mut out[3..], self.key);
        let rest = &mut out[3 + self.key.len()..];
        if let Some(value) = self.value {
            rest[0] = value_len;
            scan::copy(&mut rest[1..], value);
        }
        3 + self.key.len() + usize::from(stored_len)
    }

    /// Appends the frame to `out`.
    #[inline]
    pub fn push_frame(&self, out: &mut Vec<u8>, mark: KeyMark) {
        let start = out.len();
        out.resize(start + self.max_frame_len(), 0);
        let len = self.write_frame(&mut out[start..], mark);
        out.truncate(start + len);
    }
}

#[inline(always)]
fn text_len(text: &[u8]) -> usize {
    vint::len(text.len() as i64) + text.len()
}

#[inline(always)]
fn put_marked(out: &mut [u8], mark: i64, bytes: &[u8]) -> usize {
    let at = vint::put(out, mark);
    out[at..at + bytes.len()].copy_from_slice(bytes);
    at + bytes.len()
}

/// Where the parts of a frame lie in some buffer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Frame {
    /// The frame's first byte.
    pub start: usize,
    /// The serialised key's first byte.
    pub key: usize,
    /// The serialised value's first byte.
    pub value: usize,
    /// The first byte after the frame.
    pub end: usize,
}

impl Frame {
    /// Reads the lengths at `start`, unless they are cut off or no record's. The frame itself may
    /// reach past the end of `bytes`.
    #[inline(always)]
    pub fn at(bytes: &[u8], start: usize) -> Option<Self> {
        let mut rest = bytes.get(start..)?;
        let (key_len, value_len) = match *rest {
            [key_len @ 0..128, value_len @ 0..128, ..] => {
                rest = &rest[2..];
                (u32::from(key_len), u32::from(value_len))
            }
            _ => (vint::take(&mut rest)?.try_into().ok()?, vint::take(&mut rest)?.try_into().ok()?),
        };
        let key = bytes.len() - rest.len();
        let value = key + key_len as usize;
        Some(Self { start, key, value, end: value + value_len as usize })
    }

    /// The key, without the length that starts a `Text`.
    #[inline(always)]
    pub fn key<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        unmarked(&bytes[self.key..self.value]).unwrap_or_default()
    }

    /// Key and value, without the lengths that start a `Text`.
    #[inline(always)]
    pub fn record<'a>(&self, bytes: &'a [u8]) -> Record<'a> {
        Record { key: self.key(bytes), value: unmarked(&bytes[self.value..self.end]) }
    }

    /// Whether the key is a `Text`, and the value one too or absent.
    pub fn is_text(&self, bytes: &[u8]) -> bool {
        let is_text = |mut part: &[u8]| vint::take(&mut part) == Some(part.len() as i64);
        is_text(&bytes[self.key..self.value])
            && (self.value == self.end || is_text(&bytes[self.value..self.end]))
    }
}

/// A stored key or value without the length that starts a `Text`; `None` if it has no bytes.
#[inline(always)]
pub fn unmarked(serialised: &[u8]) -> Option<&[u8]> {
    match *serialised.first()? as i8 {
        -1.. => Some(&serialised[1..]),
        first => serialised.get(vint::len_from_first(first as u8)..),
    }
}
