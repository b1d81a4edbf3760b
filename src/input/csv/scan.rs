//! The fast path: checking rows 64 bytes at a time, with one bit for each byte.
//!
//! It takes rows that need no change, and those that need only bytes dropped (the CR of CRLF,
//! needless quotes) or their separator replaced. It stops before any other row and judges none.

use super::{Dialect, Table};
use crate::input::framing::Framed;
use crate::scan::{Window, between_pairs, word};

/// Checks the rows of one file.
pub(super) struct Scanner {
    dialect: Dialect,
    /// The separator that rows are to have.
    target: u8,
    width: usize,
    /// The length and the value of the last bytes of the header, up to its line end. A row that
    /// ends alike may be the header again.
    header_end: (usize, u128),
}

/// A run of rows that the scanner took.
#[derive(Default)]
pub(super) struct Run {
    pub(super) len: usize,
    /// Whether one of them may hold a line feed.
    pub(super) multiline: bool,
}

/// The top bit of the last window's mask, for masks that look one byte back.
#[derive(Default)]
struct Shift(u64);

impl Shift {
    /// The bytes that follow those of `mask`.
    #[inline(always)]
    fn after(&mut self, mask: u64) -> u64 {
        mask << 1 | std::mem::replace(&mut self.0, mask >> 63)
    }
}

/// The carry of an addition that runs through all windows.
#[derive(Default)]
struct Carry(bool);

impl Carry {
    /// From each of `starts`, the first byte that is not in `run`.
    #[inline(always)]
    fn past(&mut self, run: u64, starts: u64) -> u64 {
        let sum;
        (sum, self.0) = run.carrying_add(starts, self.0);
        sum & !run
    }
}

/// All ones if the last window ended inside quotes.
#[derive(Default)]
struct Parity(u64);

impl Parity {
    /// The bytes from each opening quote up to, but without, the next quote.
    #[inline(always)]
    fn inside(&mut self, quotes: u64) -> u64 {
        let odd = between_pairs(quotes);
        let inside = odd ^ self.0;
        self.0 = (inside.cast_signed() >> 63).cast_unsigned();
        inside
    }
}

/// The places of the bits that are set.
#[inline(always)]
pub(super) fn offsets(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let offset = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        offset
    })
}

#[inline(always)]
fn below(offset: usize) -> u64 {
    (1 << offset) - 1
}

impl Scanner {
    pub(super) fn new(table: &Table, target: u8) -> Self {
        // Without a header, a byte that no row ends in.
        let header = table.repeatable_header.as_ref().map_or(&b"\n"[..], |it| it);
        let end = &header[header.len().saturating_sub(16)..];
        let (dialect, width) = (table.dialect, table.stored_width);
        Self { dialect, target, width, header_end: (end.len(), word(end)) }
    }

    /// Whether the last row of `text`, which stops before its line feed, ends as the header does.
    #[inline(always)]
    fn may_be_header(&self, text: &[u8]) -> bool {
        let (len, value) = self.header_end;
        let end = text.len() - usize::from(text.last() == Some(&b'\r'));
        word(&text[end.saturating_sub(len)..end]) == value
    }

    /// Takes rows of `text` from the offset `from`, to which `out` has been framed.
    pub(super) fn take(&self, text: &[u8], from: usize, out: &mut Framed) -> Run {
        out.dropped.clear();
        let run = self.scan(&text[from..], &mut out.dropped);
        out.dropped.truncate(out.dropped.partition_point(|&at| at < run.len));
        let translates = self.target != self.dialect.separator;
        if run.len == 0 || !(out.copied || translates || !out.dropped.is_empty()) {
            return run;
        }
        if !out.copied {
            out.push(&text[..from]);
        }
        let start = out.bytes.len();
        out.push_undropped(&text[from..][..run.len]);
        if translates {
            let (separator, target) = (self.dialect.separator, self.target);
            for byte in &mut out.bytes[start..] {
                *byte = if *byte == separator { target } else { *byte };
            }
        }
        run
    }

    fn scan(&self, text: &[u8], dropped: &mut Vec<usize>) -> Run {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2") {
            #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
            fn scan(scanner: &Scanner, text: &[u8], dropped: &mut Vec<usize>) -> Run {
                scanner.scan_anywhere(text, dropped)
            }
            // SAFETY: every processor with AVX2 and BMI2 has the other features.
            return unsafe { scan(self, text, dropped) };
        }
        self.scan_anywhere(text, dropped)
    }

    /// Adds to `dropped` the offsets of the bytes to leave out, some of them past the run.
    #[inline(always)]
    fn scan_anywhere(&self, text: &[u8], dropped: &mut Vec<usize>) -> Run {
        let Dialect { separator, quotes: has_quotes, .. } = self.dialect;
        let (mut field_starts, mut row_starts) = (Shift(1), Shift(1));
        let [mut after_cr, mut after_close, mut after_needless] = <[Shift; 3]>::default();
        let (mut plain_field, mut blank_row) = (Carry::default(), Carry::default());
        let mut parity = Parity::default();
        let (mut last_opened, mut separators, mut run) = (0, 0, Run::default());

        for base in (0..text.len()).step_by(Window::LEN) {
            let window = Window::load(&text[base..]);
            let [quote, mut sep, mut lf, mut cr] =
                [b'"', separator, b'\n', b'\r'].map(|byte| window.matches(byte));
            let special = sep | lf | cr;
            let field_start = field_starts.after(sep | lf);
            let mut odd = if self.target == separator { 0 } else { window.matches(self.target) };
            let (mut opened, mut needless_end) = (0, 0);

            if quote | parity.0 | after_close.0 != 0 {
                let inside = parity.inside(quote);
                let (opens, closes) = (quote & inside, quote & !inside);
                let closed = after_close.after(closes);
                opened = opens & field_start;
                odd |= opens & !opened & !closed | closed & !(special | quote);
                odd |= if has_quotes { 0 } else { quote };
                odd |= if self.target == separator { 0 } else { sep & inside };
                let needless = plain_field.past(inside & !special, opened) & closes;
                needless_end = after_needless.after(needless) & !quote;
                run.multiline |= lf & inside != 0;
                (sep, lf, cr) = (sep & !inside, lf & !inside, cr & !inside);
            }
            odd |= after_cr.after(cr) & !lf;
            let space = if self.width == 1 { !window.non_space() } else { 0 };
            odd |= blank_row.past((sep | cr | quote | space) & !lf, row_starts.after(lf)) & lf;

            for at in offsets(needless_end | cr) {
                if needless_end >> at & 1 != 0 {
                    let opening = (opened & below(at)).checked_ilog2();
                    dropped.extend([
                        opening.map_or(last_opened, |at| base + at as usize),
                        base + at - 1,
                    ]);
                }
                if cr >> at & 1 != 0 {
                    dropped.push(base + at);
                }
            }
            last_opened = opened.checked_ilog2().map_or(last_opened, |at| base + at as usize);

            // `separators` is the count in the current row, less those in this window before it.
            for at in offsets(lf & odd.wrapping_sub(1) & !odd) {
                let found = separators + (sep & below(at)).count_ones() as isize;
                if found != self.width as isize - 1 || self.may_be_header(&text[..base + at]) {
                    return run;
                }
                separators -= self.width as isize - 1;
                run.len = base + at + 1;
            }
            separators += sep.count_ones() as isize;
            if odd != 0 {
                break;
            }
        }
        run
    }
}

/// Appends the offset after each row of `rows`, which are in the job's dialect.
pub(super) fn row_ends(rows: &[u8], ends: &mut Vec<usize>) {
    let mut parity = Parity::default();
    for base in (0..rows.len()).step_by(Window::LEN) {
        let window = Window::load(&rows[base..]);
        let outside = window.matches(b'\n') & !parity.inside(window.matches(b'"'));
        ends.extend(offsets(outside).map(|at| base + at + 1));
    }
}
