//! How keys and values travel to a command's stdin and back from its stdout.

use std::io::Read;

use anyhow::{Result, ensure};

use super::{lines, window};
use crate::format::properties::Properties;
use crate::format::typed_bytes;
use crate::format::writable::{Datum, Writable, push_counted};
use crate::input::Source;
use crate::job::{BadData, Compression};
use crate::key::push_short;

/// The forms that `-io` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// A line a record: key, separator, value.
    Text,
    /// A line a key.
    KeyOnlyText,
    /// Key and value, each after a 32-bit length.
    RawBytes,
    /// Key and value, each as a typed-bytes item.
    TypedBytes,
}

impl Framing {
    /// The framing that a property such as `stream.map.output` names, if it is set.
    pub fn of(properties: &Properties, name: &str) -> Result<Option<Self>> {
        properties.parsed(name, "text, keyonlytext, rawbytes or typedbytes", |word| {
            match &*word.to_ascii_lowercase() {
                "text" => Some(Self::Text),
                "keyonlytext" => Some(Self::KeyOnlyText),
                "rawbytes" => Some(Self::RawBytes),
                "typedbytes" => Some(Self::TypedBytes),
                _ => None,
            }
        })
    }

    /// The types of the keys and values that are read in this framing.
    pub fn types(self) -> [Writable; 2] {
        match self {
            Self::Text => [Writable::Text; 2],
            Self::KeyOnlyText => [Writable::Text, Writable::Null],
            Self::RawBytes => [Writable::Bytes; 2],
            Self::TypedBytes => [Writable::Typed; 2],
        }
    }
}

/// What a command reads.
#[derive(Clone, Debug)]
pub struct Stdin {
    /// The form of its records.
    pub framing: Framing,
    /// What joins key and value in a line; `None` leaves the key out.
    pub joiner: Option<Vec<u8>>,
}

impl Stdin {
    /// The settings of a `side`, which is `map` or `reduce`.
    pub fn of(properties: &Properties, side: &str) -> Result<Self> {
        let name = format!("stream.{side}.input");
        Ok(Self {
            framing: Framing::of(properties, &name)?.unwrap_or(Framing::Text),
            joiner: Some(properties.joiner(&format!("{name}.field.separator"))),
        })
    }

    /// Whether a record is its value and a line feed.
    pub fn is_bare_lines(&self) -> bool {
        self.framing == Framing::Text && self.joiner.is_none()
    }

    /// Appends a record.
    #[inline(always)]
    pub fn push(&self, out: &mut Vec<u8>, key: Datum, value: Datum) {
        match self.framing {
            Framing::Text => {
                if let Some(joiner) = &self.joiner {
                    push_as_text(out, key);
                    push_short(out, joiner);
                }
                push_as_text(out, value);
                out.push(b'\n');
            }
            Framing::KeyOnlyText => {
                push_as_text(out, key);
                out.push(b'\n');
            }
            Framing::RawBytes => [key, value].into_iter().for_each(|it| push_raw(out, it)),
            Framing::TypedBytes => {
                [key, value].into_iter().for_each(|it| typed_bytes::push_item(out, it));
            }
        }
    }
}

#[inline(always)]
fn push_as_text(out: &mut Vec<u8>, datum: Datum) {
    match datum.kind {
        Writable::Text | Writable::Bytes | Writable::Typed => out.extend_from_slice(datum.bytes),
        _ => datum.push_printed(out),
    }
}

fn push_raw(out: &mut Vec<u8>, datum: Datum) {
    if matches!(datum.kind, Writable::Bytes | Writable::Typed) {
        return push_counted(out, datum.bytes);
    }
    let start = out.len() + 4;
    out.extend([0; 4]);
    datum.push_serialised(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}

/// What a command prints.
#[derive(Clone, Debug)]
pub struct Stdout {
    /// The form of its records.
    pub framing: Framing,
    /// The separator that a line is cut at, and the number of fields before the cut.
    cut: (Vec<u8>, usize),
    /// For a combiner, what joined key and value on its stdin, and where that is cut.
    echo: Option<(Vec<u8>, usize)>,
}

impl Stdout {
    /// The settings of a `side`, which is `map` or `reduce`.
    pub fn of(properties: &Properties, side: &str) -> Result<Self> {
        let name = format!("stream.{side}.output");
        let separator = properties.separator(&format!("{name}.field.separator"))?;
        let key_fields = properties.number(&format!("stream.num.{side}.output.key.fields"), 0..)?;
        Ok(Self {
            framing: Framing::of(properties, &name)?.unwrap_or(Framing::Text),
            cut: (separator, key_fields.unwrap_or(1).max(1)),
            echo: None,
        })
    }

    /// Makes a reducer's settings fit a combiner, whose keys must come back as the mapper cut them.
    pub fn keep_keys(&mut self, stdin: &Stdin, mapper: Option<&Self>) {
        let fields_at =
            |separator: &[u8]| mapper.filter(|it| it.cut.0 == separator).map(|it| it.cut.1);
        self.cut.1 = fields_at(&self.cut.0).unwrap_or(self.cut.1);
        let joiner = stdin.joiner.clone().filter(|joiner| !joiner.is_empty());
        self.echo = joiner.map(|joiner| (joiner.clone(), fields_at(&joiner).unwrap_or(1)));
    }

    /// Gives `found` each record of `stream`, which messages call `name`.
    pub fn read(
        &self,
        stream: impl Read + Send,
        name: &str,
        mut found: impl FnMut(Datum, Datum) -> Result<()>,
    ) -> Result<()> {
        let mut source = Source::pipe(stream, name, Compression::Given(None))?;
        if matches!(self.framing, Framing::RawBytes | Framing::TypedBytes) {
            return read_binary(self.framing, &mut source, found);
        }
        while let len @ 1.. = window::measure(&mut source, |held, _| Ok(lines::last_end(held)))? {
            lines::for_each(
                &source.bytes()[..len],
                #[inline(always)]
                |_, line| {
                    let [key, value] = self.record(line);
                    found(key, value)
                },
            )?;
            source.consume(len);
        }
        Ok(())
    }

    /// A line with too few separators is all key.
    #[inline(always)]
    fn record<'a>(&self, line: &'a [u8]) -> [Datum<'a>; 2] {
        if self.framing == Framing::KeyOnlyText {
            return [Datum::text(line), Datum::NULL];
        }
        let (key, value) = lines::cut(line, &self.cut.0, self.cut.1).unwrap_or_else(|| {
            let echoed = self.echo.as_ref().and_then(|(joiner, nth)| {
                lines::cut(line, joiner, *nth).or(line.strip_suffix(&joiner[..]).zip(Some(&[][..])))
            });
            echoed.unwrap_or((line, b""))
        });
        [Datum::text(key), Datum::text(value)]
    }
}

/// Gives `found` each record of a stream of rawbytes or typed bytes.
pub fn read_binary(
    framing: Framing,
    source: &mut Source,
    mut found: impl FnMut(Datum, Datum) -> Result<()>,
) -> Result<()> {
    let ([kind, _], name) = (framing.types(), source.name().to_owned());
    let header = if framing == Framing::RawBytes { 4 } else { 0 };
    let item_len = |bytes: &[u8]| match framing {
        Framing::RawBytes => raw_len(bytes),
        _ => typed_bytes::item_len(bytes).map_err(|damage| damage.0),
    };
    loop {
        let (offset, mut key_len) = (source.position(), 0);
        let bad = |why: &str| BadData(format!("{name}: the record at byte {offset} is {why}"));
        let len = window::measure(source, |held, is_last| {
            let mut value_len = None;
            if let Some(len) = item_len(held).map_err(|why| bad(&why))? {
                key_len = len;
                value_len = item_len(&held[len..]).map_err(|why| bad(&why))?;
            }
            ensure!(value_len.is_some() || !is_last, bad("cut short"));
            Ok(value_len.map(|len| key_len + len))
        })?;
        if len == 0 {
            return Ok(());
        }
        let (key, value) = source.bytes()[..len].split_at(key_len);
        found(Datum::new(kind, &key[header..]), Datum::new(kind, &value[header..]))?;
        source.consume(len);
    }
}

/// The length of the counted bytes that `bytes` start with, or `None` if they end inside them.
fn raw_len(bytes: &[u8]) -> Result<Option<usize>, String> {
    let Some((count, rest)) = bytes.split_first_chunk() else {
        return Ok(None);
    };
    let count = i32::from_be_bytes(*count);
    let count =
        usize::try_from(count).map_err(|_| format!("not rawbytes: {count} is no length"))?;
    Ok((count <= rest.len()).then_some(4 + count))
}

#[cfg(test)]
mod tests {
    use bstr::{BString, ByteSlice};

    use super::*;

    /// Reads one byte at a time, so that every record is seen incomplete first.
    fn read(framing: Framing, bytes: &[u8]) -> Result<Vec<BString>> {
        struct Trickle<'a>(&'a [u8]);
        impl Read for Trickle<'_> {
            fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
                self.0.read(&mut buffer[..1])
            }
        }
        let mut records = Vec::new();
        let stdout = Stdout { framing, cut: (b"::".into(), 2), echo: None };
        stdout.read(Trickle(bytes), "output", |key, value| {
            records.push([key.bytes, value.bytes].join(&b'|').into());
            Ok(())
        })?;
        Ok(records)
    }

    #[test]
    fn lines_end_in_three_ways_and_are_cut_at_the_nth_separator() {
        let records = read(Framing::Text, b"a::b::c::d\r\ne::f\r\r\n\ng\r").unwrap();
        assert_eq!(records, ["a::b|c::d", "e::f|", "|", "|", "g|"]);
    }

    #[test]
    fn binary_output_that_is_cut_short_is_an_error() {
        let raw = b"\0\0\0\x01k\0\0\0\x02\n\r";
        assert_eq!(read(Framing::RawBytes, raw).unwrap(), [b"k|\n\r".as_bstr()]);
        for length in 1..raw.len() {
            assert!(read(Framing::RawBytes, &raw[..length]).is_err());
        }
        assert!(read(Framing::TypedBytes, b"\x01\x05").is_err());
    }
}
