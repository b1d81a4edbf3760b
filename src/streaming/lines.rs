//! Where Hadoop's lines end: at LF, at CRLF and at a lone CR.

use anyhow::Result;

use crate::scan;

/// The offset after the first line end in `text`. A final CR is none yet, since an LF may follow.
pub fn first_end(text: &[u8]) -> Option<usize> {
    let at = memchr::memchr2(b'\n', b'\r', text)?;
    match text[at..] {
        [b'\r'] => None,
        [b'\r', b'\n', ..] => Some(at + 2),
        _ => Some(at + 1),
    }
}

/// The offset after the last line end in `text`, by the rule of [`first_end`].
pub fn last_end(text: &[u8]) -> Option<usize> {
    memchr::memrchr2(b'\n', b'\r', text.strip_suffix(b"\r").unwrap_or(text)).map(|at| at + 1)
}

/// Gives `found` the offset and the bytes of each line. The last one needs no end.
#[inline(always)]
pub fn for_each(text: &[u8], mut found: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
    let mut start = 0;
    for end in scan::positions_of_either(text, b'\n', b'\r') {
        if let Some(line) = text.get(start..end) {
            found(start, line)?;
            start = end + 1 + usize::from(text[end..].starts_with(b"\r\n"));
        }
    }
    if start < text.len() { found(start, &text[start..]) } else { Ok(()) }
}

/// Cuts a line at its `nth` separator, counted from 1. It may have fewer.
#[inline(always)]
pub fn cut<'a>(line: &'a [u8], separator: &[u8], nth: usize) -> Option<(&'a [u8], &'a [u8])> {
    let at = match *separator {
        [byte] => scan::positions(line, byte).nth(nth - 1),
        _ => memchr::memmem::find_iter(line, separator).nth(nth - 1),
    };
    at.map(|at| (&line[..at], &line[at + separator.len()..]))
}
