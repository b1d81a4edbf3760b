//! Taking one row apart. Unlike the csv crate, this refuses quotes that do not pair up.

use bstr::ByteSlice;

use super::Dialect;
use crate::key::scan::Window;

const UNCLOSED: &str = "a quote in this row is never closed (--no-quotes takes quotes as text)";
const STRAY: &str = "text follows a closing quote in this row, so a quote is unclosed or is not \
                     doubled (--no-quotes takes quotes as text)";

/// The fields of a row, unquoted.
#[derive(Clone, Default)]
pub(super) struct Row {
    bytes: Vec<u8>,
    ends: Vec<usize>,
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
        self.ends.clear();
        let mut rest = text;
        while !text.is_empty() {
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
            self.ends.push(self.bytes.len());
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
        self.ends.len()
    }

    pub(super) fn get(&self, index: usize) -> Option<&[u8]> {
        let end = *self.ends.get(index)?;
        Some(&self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before])..end])
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// Whether it is only separators, or only white space.
    pub(super) fn is_blank(&self) -> bool {
        self.bytes.is_empty() || (self.len() == 1 && self.bytes.trim_ascii().is_empty())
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
