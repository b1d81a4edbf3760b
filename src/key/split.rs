//! Dividing a delimited or CSV record into its fields as they are written there.

use std::ops::Range;

use bstr::ByteSlice;

use crate::job::Syntax;
use crate::scan::{self, Lanes};

/// What [`leading_fields`] found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    /// All of the fields, none of them in quotes.
    Plain,
    /// All of the fields.
    Quoted,
    /// Too few fields, or a quote in the middle of one.
    Irregular,
}

/// Fills `spans` with the first fields of `text[record]`. It is the fast twin of [`stored_fields`],
/// and looks at `N` lanes at a time.
#[inline(always)]
pub(super) fn leading_fields<const QUOTES: bool, const N: usize>(
    text: &[u8],
    record: Range<usize>,
    separator: u8,
    spans: &mut [Range<usize>],
) -> Found {
    let (mut start, mut base, mut found) = (record.start, record.start, Found::Plain);
    // What carries over from one window to the next: all ones in quotes, and one where they may open.
    let (mut inside, mut may_open) = (0, 1);
    let mut spans = spans.iter_mut();
    let Some(mut span) = spans.next() else { return found };
    loop {
        let rest = &text[base..record.end];
        let window = Lanes::<N>::load(rest);
        let mut ends = window.matches(separator);
        if QUOTES {
            let quotes = window.matches(b'"');
            let openings = (ends | quotes) << 1
                | std::mem::replace(&mut may_open, (ends | quotes) >> (Lanes::<N>::LEN - 1));
            if quotes | inside != 0 {
                let quoted = scan::between_pairs(quotes) ^ inside;
                if quotes & quoted & !openings != 0 {
                    return Found::Irregular;
                }
                (ends, inside, found) =
                    (ends & !quoted, (quoted as i64 >> 63) as u64, Found::Quoted);
            }
        }
        let is_last = rest.len() < Lanes::<N>::LEN;
        ends |= u64::from(is_last) << (rest.len() % Lanes::<N>::LEN);
        while ends != 0 {
            let end = base + ends.trailing_zeros() as usize;
            ends &= ends - 1;
            (*span, start) = (start..end, end + 1);
            let Some(next) = spans.next() else { return found };
            span = next;
        }
        if is_last {
            return Found::Irregular;
        }
        base += Lanes::<N>::LEN;
    }
}

/// Every field of a delimited or CSV record, as it is written there.
pub fn stored_fields<'a>(record: &'a [u8], syntax: &'a Syntax) -> impl Iterator<Item = &'a [u8]> {
    let separator = syntax.separator();
    let mut rest = Some(record);
    std::iter::from_fn(move || {
        let text = rest?;
        let quoted = match syntax {
            Syntax::Csv(_) if text.starts_with(b"\"") => quoted_len(text),
            _ => 0,
        };
        let end = find(&text[quoted..], separator).map(|end| quoted + end);
        rest = end.map(|end| &text[end + separator.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

/// Where `separator` first occurs in `text`.
#[inline(always)]
pub fn find(text: &[u8], separator: &[u8]) -> Option<usize> {
    match separator {
        [byte] => scan::positions(text, *byte).next(),
        _ => text.find(separator),
    }
}

/// The length of the quoted stretch that starts `text`, both quotes included.
fn quoted_len(text: &[u8]) -> usize {
    let mut closing = scan::positions(text, b'"').skip(1).step_by(2);
    let end = closing.find(|&at| text.get(at + 1) != Some(&b'"'));
    end.map_or(text.len(), |end| end + 1)
}

/// Appends the text of one of [`stored_fields`].
pub fn push_unquoted(out: &mut Vec<u8>, stored: &[u8], syntax: &Syntax) {
    match (syntax, stored) {
        (Syntax::Csv(_), [b'"', inner @ .., b'"']) => {
            let mut start = 0;
            for doubled in scan::positions(inner, b'"').step_by(2) {
                out.extend_from_slice(&inner[start..=doubled]);
                start = inner.len().min(doubled + 2);
            }
            out.extend_from_slice(&inner[start..]);
        }
        _ => out.extend_from_slice(stored),
    }
}
