//! Finding whole records in text, and cleaning them.

use bstr::{BString, ByteSlice};

use super::Batch;
use crate::job::{Format, InputFormat, RecordEnd};
use crate::scan;

/// One way of writing records down.
pub(super) trait Framing: Send {
    /// Takes all the whole records that `text` starts with, and anything between them that is no
    /// record, and returns how many bytes that is. `out` is empty. With `at_end`, nothing follows
    /// `text`, and taking none of it is not an option.
    fn frame(&self, text: &[u8], at_end: bool, out: &mut Framed) -> Result<usize, Flaw>;
}

/// Something wrong with the text.
#[derive(Debug)]
pub(super) struct Flaw {
    /// Where its record starts.
    pub(super) offset: usize,
    pub(super) message: String,
}

/// What a [`Framing`] made of the bytes that it took.
#[derive(Default)]
pub(super) struct Framed {
    /// Whether the records are in `bytes`. If not, the text was clean as it stood.
    pub(super) copied: bool,
    pub(super) bytes: Vec<u8>,
    /// As in [`Batch`], with empty for `None`.
    pub(super) ends: Vec<usize>,
    /// Room for the offsets of bytes that a copy leaves out.
    pub(super) dropped: Vec<usize>,
}

impl Framed {
    pub(super) fn clear(&mut self) {
        self.copied = false;
        self.bytes.clear();
        self.ends.clear();
    }

    pub(super) fn batch<'a>(&'a self, taken: &'a [u8]) -> Batch<'a> {
        let bytes = if self.copied { &self.bytes } else { taken };
        Batch { bytes, ends: (!self.ends.is_empty()).then_some(&self.ends) }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.copied = true;
        self.bytes.extend_from_slice(bytes);
    }

    /// Appends `text` without the bytes at the offsets in `dropped`.
    pub(super) fn push_undropped(&mut self, text: &[u8]) {
        /// Copying a fixed length and cutting it back is quicker than a call for each short piece.
        const STEP: usize = 64;

        let (mut from, mut to) = (0, self.bytes.len());
        self.bytes.resize(to + text.len(), 0);
        let out = &mut self.bytes[..];
        for &at in &self.dropped {
            match text[from..].first_chunk::<STEP>() {
                Some(piece) if at - from <= STEP => out[to..][..STEP].copy_from_slice(piece),
                _ => out[to..][..at - from].copy_from_slice(&text[from..at]),
            }
            (from, to) = (at + 1, to + at - from);
        }
        self.bytes.truncate(to);
        self.push(&text[from..]);
    }
}

/// The framing of every format but CSV. With `exact`, a CR is data even before a line feed.
pub(super) fn plain(format: &InputFormat, exact: bool) -> Box<dyn Framing> {
    let strips_cr = !exact && format.format != Format::Raw;
    match &format.record_end {
        _ if format.format == Format::Jsonl => Box::new(JsonLines { strips_cr }),
        RecordEnd::Lines(count) => Box::new(Lines { count: count.get(), strips_cr }),
        RecordEnd::Paragraph => Box::new(Paragraphs { strips_cr }),
        RecordEnd::Separator(separator) => Box::new(Separated(separator.clone())),
    }
}

/// The lines of `text` that are known to be complete.
fn whole_lines(text: &[u8], at_end: bool) -> &[u8] {
    if at_end { text } else { &text[..text.rfind_byte(b'\n').map_or(0, |at| at + 1)] }
}

/// Appends lines so that each ends in a bare line feed.
fn push_lines(out: &mut Framed, lines: &[u8], strips_cr: bool) {
    out.dropped.clear();
    if strips_cr {
        let ends_line = |at: &usize| lines.get(at + 1) == Some(&b'\n');
        out.dropped.extend(scan::positions(lines, b'\r').filter(ends_line));
    }
    out.push_undropped(lines);
    if !lines.ends_with(b"\n") {
        out.push(b"\n");
    }
}

/// Copies lines only if they are not clean.
fn clean_lines(out: &mut Framed, lines: &[u8], strips_cr: bool) {
    let unfinished = lines.last().is_some_and(|&last| last != b'\n');
    if unfinished || (strips_cr && lines.find_byte(b'\r').is_some()) {
        push_lines(out, lines, strips_cr);
    }
}

struct Lines {
    count: usize,
    strips_cr: bool,
}

impl Framing for Lines {
    fn frame(&self, text: &[u8], at_end: bool, out: &mut Framed) -> Result<usize, Flaw> {
        let lines = whole_lines(text, at_end);
        if self.count == 1 {
            clean_lines(out, lines, self.strips_cr);
            return Ok(lines.len());
        }
        let unfinished = lines.last().is_some_and(|&last| last != b'\n').then_some(lines.len());
        let line_ends = scan::positions(lines, b'\n').map(|at| at + 1).chain(unfinished);
        out.ends.extend(line_ends.skip(self.count - 1).step_by(self.count));
        let Some(&taken) = out.ends.last() else {
            return if at_end { self.leftover(text, out) } else { Ok(0) };
        };
        clean_lines(out, &lines[..taken], self.strips_cr);
        if out.copied {
            let line_ends = scan::positions(&out.bytes, b'\n').map(|at| at + 1);
            out.ends.clear();
            out.ends.extend(line_ends.skip(self.count - 1).step_by(self.count));
        }
        Ok(taken)
    }
}

impl Lines {
    /// Blank lines may follow the last record, and nothing else.
    fn leftover(&self, text: &[u8], out: &mut Framed) -> Result<usize, Flaw> {
        if text.trim_ascii().is_empty() {
            out.copied = true;
            return Ok(text.len());
        }
        let (found, count) = (text.lines().count(), self.count);
        let message = format!(
            "the last record has {found} of its {count} lines; the input is truncated, or \
             --lines-per-record is wrong"
        );
        Err(Flaw { offset: 0, message })
    }
}

struct JsonLines {
    strips_cr: bool,
}

impl Framing for JsonLines {
    fn frame(&self, text: &[u8], at_end: bool, out: &mut Framed) -> Result<usize, Flaw> {
        let lines = whole_lines(text, at_end);
        let starts_blank = |at: usize| lines.get(at).is_some_and(u8::is_ascii_whitespace);
        if starts_blank(0) || scan::positions(lines, b'\n').any(|at| starts_blank(at + 1)) {
            out.copied = true;
            for line in lines.lines_with_terminator().filter(|line| !line.trim_ascii().is_empty()) {
                push_lines(out, line, self.strips_cr);
            }
        } else {
            clean_lines(out, lines, self.strips_cr);
        }
        Ok(lines.len())
    }
}

struct Paragraphs {
    strips_cr: bool,
}

impl Framing for Paragraphs {
    fn frame(&self, text: &[u8], at_end: bool, out: &mut Framed) -> Result<usize, Flaw> {
        out.copied = true;
        let mut push = |paragraph: &[u8]| {
            if !paragraph.is_empty() {
                push_lines(out, paragraph, self.strips_cr);
                out.push(b"\n");
                out.ends.push(out.bytes.len());
            }
        };
        let (mut taken, mut start) = (0, 0);
        for end in scan::positions(text, b'\n').map(|at| at + 1) {
            if matches!(text[start..end], [b'\n'] | [b'\r', b'\n']) {
                push(&text[taken..start]);
                taken = end;
            }
            start = end;
        }
        if at_end {
            push(&text[taken..]);
            taken = text.len();
        }
        Ok(taken)
    }
}

struct Separated(BString);

impl Framing for Separated {
    fn frame(&self, text: &[u8], at_end: bool, out: &mut Framed) -> Result<usize, Flaw> {
        let taken = match self.0[..] {
            [byte] => text.rfind_byte(byte).map(|at| at + 1),
            _ => {
                out.ends.extend(text.find_iter(&self.0).map(|at| at + self.0.len()));
                out.ends.last().copied()
            }
        };
        if taken.is_none() && at_end && !text.is_empty() {
            out.push(text);
            out.push(&self.0);
            out.ends.push(out.bytes.len());
            return Ok(text.len());
        }
        Ok(taken.unwrap_or(0))
    }
}
