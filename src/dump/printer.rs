//! Writes rows as lines of text or of JSON.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use crate::format::writable::push_hex;

/// Small enough to stay in a core's cache until it is written.
const BUFFER_BYTES: usize = 128 << 10;

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Tab-separated, with records' bytes as they are.
    Plain,
    /// For people: with headings, and with bytes that a terminal would obey escaped.
    Escaped,
    /// One JSON object a line.
    Json,
}

/// A buffer in front of the output.
pub struct Printer<'a> {
    pub style: Style,
    /// What is not yet written.
    pub buffer: Vec<u8>,
    out: &'a mut dyn Write,
}

impl<'a> Printer<'a> {
    pub fn new(style: Style, out: &'a mut dyn Write) -> Self {
        Self { style, buffer: Vec::with_capacity(2 * BUFFER_BYTES), out }
    }

    /// Names the columns that follow, for people only.
    pub fn heading(&mut self, columns: &[&str]) {
        if self.style == Style::Escaped {
            self.buffer.extend(columns.join("\t").bytes().chain([b'\n']));
        }
    }

    /// Writes the `cells` of some `columns`. As text they are escaped, so that a row is one line.
    pub fn row(&mut self, columns: &[&str], cells: &[Value]) -> io::Result<()> {
        if self.style == Style::Json {
            return self.json(&object(columns, cells));
        }
        for (index, cell) in cells.iter().enumerate() {
            self.buffer.extend((index > 0).then_some(b'\t'));
            push_cell(&mut self.buffer, cell);
        }
        self.end_record(b"\n")
    }

    pub fn json(&mut self, value: &Value) -> io::Result<()> {
        serde_json::to_writer(&mut self.buffer, value)?;
        self.end_record(b"\n")
    }

    /// Escapes what has been added since the buffer was `start` long.
    pub fn escape_from(&mut self, start: usize) {
        let text = self.buffer.split_off(start);
        push_escaped(&mut self.buffer, &text, Some('\t'));
    }

    #[inline(always)]
    pub fn end_record(&mut self, terminator: &[u8]) -> io::Result<()> {
        crate::key::push_short(&mut self.buffer, terminator);
        if self.buffer.len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let written = self.out.write_all(&self.buffer);
        self.buffer.clear();
        written
    }
}

/// The JSON object that has `cells` under the names of their `columns`.
pub fn object(columns: &[&str], cells: &[Value]) -> Value {
    let names = columns.iter().map(|name| name.replace(' ', "_"));
    names.zip(cells.iter().cloned()).collect::<Map<_, _>>().into()
}

/// A string if `bytes` are UTF-8, and otherwise their [`hex`].
pub fn text(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| hex(bytes), Value::from)
}

/// `{"hex": DIGITS}`
pub fn hex(bytes: &[u8]) -> Value {
    json!({ "hex": digits(bytes) })
}

/// Two hexadecimal digits a byte.
pub fn digits(bytes: &[u8]) -> String {
    let mut digits = Vec::new();
    push_hex(&mut digits, bytes);
    digits.into_iter().map(char::from).collect()
}

fn push_cell(out: &mut Vec<u8>, cell: &Value) {
    match cell {
        Value::String(text) => push_escaped(out, text.as_bytes(), None),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                push_cell(out, item);
            }
        }
        Value::Null => {}
        _ => push_escaped(out, cell.to_string().as_bytes(), None),
    }
}

/// Writes control characters other than `kept`, and whatever is not UTF-8, as `\n` or `\xNN`.
fn push_escaped(out: &mut Vec<u8>, text: &[u8], kept: Option<char>) {
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            let mut room = [0; 4];
            let bytes = character.encode_utf8(&mut room).as_bytes();
            match character.is_control() && Some(character) != kept {
                true => out.extend(bytes.escape_ascii()),
                false => out.extend_from_slice(bytes),
            }
        }
        out.extend(chunk.invalid().escape_ascii());
    }
}
