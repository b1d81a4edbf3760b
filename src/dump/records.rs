//! What becomes of each record, whatever file it is from.

use anyhow::{Result, ensure};
use serde_json::json;

use super::meaning::{Meaning, Stored};
use super::printer::{Printer, digits};
use super::source::Source;
use super::summary::Summary;
use super::{Request, Style, View};
use crate::format::writable::push_hex;
use crate::job::Usage;

/// Prints or counts the records of one file.
pub struct Records<'a> {
    request: &'a Request,
    meaning: Meaning<'a>,
    /// Whether every record is printed as it is.
    is_plain: bool,
    key: Vec<u8>,
    pub summary: Summary,
}

impl<'a> Records<'a> {
    pub fn new(request: &'a Request, source: &Source, meaning: Meaning<'a>) -> Result<Self> {
        ensure!(request.view != View::Index, Usage("only a map output has an index".into()));
        let is_plain = (request.view, request.style) == (View::Records, Style::Plain)
            && request.keys.is_empty();
        let summary = Summary::new(source, &meaning);
        Ok(Self { request, meaning, is_plain, key: Vec::new(), summary })
    }

    /// Prints what a file of such records starts with.
    pub fn begin(&self, printer: &mut Printer) {
        if self.request.view == View::Records && self.request.style != Style::Json {
            for line in self.meaning.heading().split_inclusive(|&byte| byte == b'\n') {
                let start = printer.buffer.len();
                let text = line.strip_suffix(b"\n").unwrap_or(line);
                printer.buffer.extend(text);
                if self.request.style == Style::Escaped {
                    printer.escape_from(start);
                }
                printer.buffer.extend(&line[text.len()..]);
            }
        }
    }

    #[inline(always)]
    pub fn show(&mut self, printer: &mut Printer, partition: u32, stored: Stored) -> Result<()> {
        if !self.is_plain {
            return self.show_otherwise(printer, partition, stored);
        }
        self.meaning.push_line(&mut printer.buffer, stored)?;
        Ok(printer.end_record(self.meaning.terminator())?)
    }

    fn show_otherwise(
        &mut self,
        printer: &mut Printer,
        partition: u32,
        stored: Stored,
    ) -> Result<()> {
        let Request { view, style, keys, .. } = self.request;
        if *view == View::Summary || !keys.is_empty() {
            self.key.clear();
            self.meaning.push_key(&mut self.key, stored)?;
            if !keys.is_empty() && !keys.contains(&self.key) {
                return Ok(());
            }
        }
        let start = printer.buffer.len();
        match (view, style) {
            (View::Check | View::Index, _) => {}
            (View::Summary, _) => self.summary.add(&self.key, stored.0.len() + stored.1.len()),
            (View::Hex, Style::Json) => {
                let (key, value) = (digits(stored.0), digits(stored.1));
                printer.json(&json!({ "partition": partition, "key": key, "value": value }))?;
            }
            (View::Hex, _) => {
                printer.buffer.extend(itoa::Buffer::new().format(partition).bytes());
                for part in [stored.0, stored.1] {
                    printer.buffer.push(b'\t');
                    push_hex(&mut printer.buffer, part);
                }
                printer.end_record(b"\n")?;
            }
            (View::Records, Style::Json) => {
                let [key, value] = self.meaning.json(stored)?;
                printer.json(&json!({ "partition": partition, "key": key, "value": value }))?;
            }
            (View::Records, Style::Escaped) => {
                self.meaning.push_line(&mut printer.buffer, stored)?;
                printer.escape_from(start);
                printer.end_record(b"\n")?;
            }
            (View::Records, Style::Plain) => {
                self.meaning.push_line(&mut printer.buffer, stored)?;
                printer.end_record(self.meaning.terminator())?;
            }
        }
        Ok(())
    }

    pub fn finish(self, printer: &mut Printer) -> Result<()> {
        if self.request.view == View::Summary {
            self.summary.print(printer)?;
        }
        Ok(())
    }
}
