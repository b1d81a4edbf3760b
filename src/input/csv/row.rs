//! Taking one row apart. Unlike the csv crate, this refuses quotes that do not pair up.

use std::ops::Range;

use bstr::ByteSlice;

use super::Dialect;
use super::scan::offsets;
use crate::job::Syntax;
use crate::scan::{self, Window};

const UNCLOSED: &str = "a quote in this row is never closed (--no-quotes takes quotes as text)";
const STRAY: &str = "text follows a closing quote in this row, so a quote is unclosed or is not \
                     doubled (--no-quotes takes quotes as text)";

/// The fields of a row, unquoted.
#[derive(Clone, Default)]
pub(super) struct Row {
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
    /// Whether `bytes` is the stored row itself, which holds no quote and no line end.
    is_plain: bool,
}

impl Row {
    /// Reads the row that `text` starts with and returns its length, if it is all there. It ends
    /// at LF, CRLF or CR.
    pub(super) fn parse(
        &mut self,
        text: &[u8],
        dialect: Dialect,
        at_end: bool,
    ) -> Result<Option<usize>, &'static str> {
        self.bytes.clear();
        self.spans.clear();
        let plain = if dialect.padded { None } else { self.parse_plain(text, dialect.separator) };
        self.is_plain = plain.is_some();
        if self.is_plain {
            return Ok(plain);
        }
        self.spans.clear();
        let mut rest = text;
        while !text.is_empty() {
            let start = self.bytes.len();
            if dialect.padded {
                rest = after_spaces(rest);
            }
            if dialect.quotes && rest.starts_with(b"\"") {
                match self.push_quoted(rest) {
                    Some(after) if dialect.separator == b' ' => rest = after,
                    Some(after) => rest = after_spaces(after),
                    None if at_end => return Err(UNCLOSED),
                    None => break,
                }
            } else {
                let (field, after) = rest.split_at(field_len(rest, dialect.separator));
                self.bytes.extend_from_slice(field);
                rest = after;
            }
            self.spans.push(start..self.bytes.len());
            match rest {
                [byte, after @ ..] if *byte == dialect.separator => rest = after,
                [] | [b'\r'] => return Ok(at_end.then_some(text.len())),
                [b'\r', b'\n', after @ ..] | [b'\n' | b'\r', after @ ..] => {
                    return Ok(Some(text.len() - after.len()));
                }
                _ => return Err(STRAY),
            }
        }
        Ok(None)
    }

    /// The fast twin of [`parse`](Self::parse), for a row without quotes that ends in LF or CRLF.
    #[inline]
    fn parse_plain(&mut self, text: &[u8], separator: u8) -> Option<usize> {
        let mut start = 0;
        for base in (0..text.len()).step_by(Window::LEN) {
            let window = Window::load(&text[base..]);
            let stops = window.matches(b'\n') | window.matches(b'\r') | window.matches(b'"');
            let up_to_stop = stops ^ stops.wrapping_sub(1);
            for end in offsets((window.matches(separator) | stops) & up_to_stop) {
                self.spans.push(std::mem::replace(&mut start, base + end + 1)..base + end);
            }
            if stops != 0 {
                let len = match text[start - 1..] {
                    [b'\n', ..] => start,
                    [b'\r', b'\n', ..] => start + 1,
                    _ => return None,
                };
                self.bytes.extend_from_slice(&text[..start - 1]);
                return Some(len);
            }
        }
        None
    }

    /// Returns what follows the closing quote.
    fn push_quoted<'a>(&mut self, mut text: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            let len = text[1..].find_byte(b'"')?;
            self.bytes.extend_from_slice(&text[1..][..len]);
            text = &text[len + 2..];
            if !text.starts_with(b"\"") {
                return Some(text);
            }
            self.bytes.push(b'"');
        }
    }

    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&[u8]> {
        Some(&self.bytes[self.spans.get(index)?.clone()])
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &[u8]> {
        self.spans.iter().map(|span| &self.bytes[span.clone()])
    }

    /// Whether it is only separators, or only white space.
    pub(super) fn is_blank(&self) -> bool {
        self.spans.iter().all(Range::is_empty)
            || (self.len() == 1 && self.bytes.trim_ascii().is_empty())
    }

    /// Appends the fields at the places in `order` as a row with `separator`, and returns whether
    /// any of them holds a line feed.
    #[inline]
    pub(super) fn write(&self, order: &[Option<usize>], separator: u8, out: &mut Vec<u8>) -> bool {
        let start = out.len();
        for place in order {
            let field = place.and_then(|place| self.get(place)).unwrap_or_default();
            if !self.is_plain {
                Syntax::Csv(separator).push_field(out, field);
            } else if scan::positions(field, separator).next().is_none() {
                scan::append(out, field);
            } else {
                out.push(b'"');
                scan::append(out, field);
                out.push(b'"');
            }
            out.push(separator);
        }
        out.pop();
        if out.len() == start {
            // An empty line would be no row.
            out.extend_from_slice(b"\"\"");
        }
        out.push(b'\n');
        !self.is_plain && self.bytes.find_byte(b'\n').is_some()
    }
}

fn after_spaces(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&byte| byte == b' ').count()..]
}

fn field_len(text: &[u8], separator: u8) -> usize {
    let window = Window::load(text);
    match window.matches(separator) | window.matches(b'\n') | window.matches(b'\r') {
        0 => memchr::memchr3(separator, b'\n', b'\r', text).unwrap_or(text.len()),
        ends => ends.trailing_zeros() as usize,
    }
}
