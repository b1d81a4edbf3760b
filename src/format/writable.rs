//! Hadoop's common Writable types: how each is serialised and how it prints.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::cursor::push_text;
use super::{java, typed_bytes, vint};

/// A type of key or value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Writable {
    /// Text: a variable-length count and that many bytes
    Text,
    /// BytesWritable: a 32-bit count and that many bytes
    Bytes,
    /// TypedBytesWritable: a BytesWritable that holds one typed-bytes item
    Typed,
    /// NullWritable: no bytes
    Null,
    /// IntWritable
    Int,
    /// LongWritable
    Long,
    /// FloatWritable
    Float,
    /// DoubleWritable
    Double,
    /// BooleanWritable
    Boolean,
    /// ByteWritable
    Byte,
    /// ShortWritable
    Short,
    /// VIntWritable
    Vint,
    /// VLongWritable
    Vlong,
}

impl Writable {
    /// The full name of the Java class.
    pub fn class(self) -> &'static str {
        match self {
            Self::Text => "org.apache.hadoop.io.Text",
            Self::Bytes => "org.apache.hadoop.io.BytesWritable",
            Self::Typed => "org.apache.hadoop.typedbytes.TypedBytesWritable",
            Self::Null => "org.apache.hadoop.io.NullWritable",
            Self::Int => "org.apache.hadoop.io.IntWritable",
            Self::Long => "org.apache.hadoop.io.LongWritable",
            Self::Float => "org.apache.hadoop.io.FloatWritable",
            Self::Double => "org.apache.hadoop.io.DoubleWritable",
            Self::Boolean => "org.apache.hadoop.io.BooleanWritable",
            Self::Byte => "org.apache.hadoop.io.ByteWritable",
            Self::Short => "org.apache.hadoop.io.ShortWritable",
            Self::Vint => "org.apache.hadoop.io.VIntWritable",
            Self::Vlong => "org.apache.hadoop.io.VLongWritable",
        }
    }

    /// The type with this full class name.
    pub fn from_class(class: &str) -> Option<Self> {
        let mut all = <Self as clap::ValueEnum>::value_variants().iter().copied();
        all.find(|kind| kind.class() == class)
    }

    /// Takes `serialised` as one value of this type, if that is exactly what it is.
    #[inline]
    pub fn parse(self, serialised: &[u8]) -> Option<Datum<'_>> {
        let mut bytes = serialised;
        let length = match self {
            Self::Text => usize::try_from(vint::take(&mut bytes)?).ok()?,
            Self::Bytes | Self::Typed => {
                let (length, rest) = bytes.split_first_chunk()?;
                bytes = rest;
                u32::from_be_bytes(*length) as usize
            }
            Self::Null => 0,
            Self::Boolean | Self::Byte => 1,
            Self::Short => 2,
            Self::Int | Self::Float => 4,
            Self::Long | Self::Double => 8,
            Self::Vint | Self::Vlong => vint::len_from_first(*bytes.first()?),
        };
        let is_whole =
            bytes.len() == length && (self != Self::Typed || typed_bytes::is_item(bytes));
        is_whole.then_some(Datum { kind: self, bytes })
    }
}

impl fmt::Display for Writable {
    /// The class name without its package.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.class().rsplit('.').next().unwrap_or_default())
    }
}

/// One key or value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Datum<'a> {
    /// Its type.
    pub kind: Writable,
    /// Its serialised form without the count that some types start with.
    pub bytes: &'a [u8],
}

impl<'a> Datum<'a> {
    /// The one NullWritable.
    pub const NULL: Self = Self::new(Writable::Null, b"");

    /// `bytes` must be well formed for `kind`; [`Writable::parse`] checks those from outside.
    pub const fn new(kind: Writable, bytes: &'a [u8]) -> Self {
        Self { kind, bytes }
    }

    /// A Text, which may hold any bytes.
    pub const fn text(bytes: &'a [u8]) -> Self {
        Self::new(Writable::Text, bytes)
    }

    /// The value, if the type is one of the integers.
    pub fn integer(self) -> Option<i64> {
        match self.kind {
            Writable::Byte | Writable::Short | Writable::Int | Writable::Long => {
                let (&first, rest) = self.bytes.split_first()?;
                let extend = |value, &byte| value << 8 | i64::from(byte);
                Some(rest.iter().fold(i64::from(first as i8), extend))
            }
            Writable::Vint | Writable::Vlong => vint::take(&mut &*self.bytes),
            _ => None,
        }
    }

    /// The value, if the type is FloatWritable or DoubleWritable.
    pub fn float(self) -> Option<f64> {
        match self.kind {
            Writable::Float => Some(f32::from_be_bytes(*self.bytes.first_chunk()?).into()),
            Writable::Double => Some(f64::from_be_bytes(*self.bytes.first_chunk()?)),
            _ => None,
        }
    }

    /// Appends the serialised form: the inverse of [`Writable::parse`].
    #[inline]
    pub fn push_serialised(self, out: &mut Vec<u8>) {
        match self.kind {
            Writable::Text => push_text(out, self.bytes),
            Writable::Bytes | Writable::Typed => push_counted(out, self.bytes),
            _ => out.extend_from_slice(self.bytes),
        }
    }

    /// Appends what the class's `toString` gives, except that a Text keeps its bytes.
    #[inline]
    pub fn push_printed(self, out: &mut Vec<u8>) {
        match self.kind {
            Writable::Text => out.extend_from_slice(self.bytes),
            _ => self.push_converted(out),
        }
    }

    /// What [`push_printed`](Self::push_printed) appends.
    #[inline]
    pub fn printed(self) -> Cow<'a, [u8]> {
        if self.kind == Writable::Text {
            return self.bytes.into();
        }
        let mut text = Vec::new();
        self.push_converted(&mut text);
        text.into()
    }

    fn push_converted(self, out: &mut Vec<u8>) {
        match (self.kind, self.integer(), self.float()) {
            (_, Some(integer), _) => out.extend(itoa::Buffer::new().format(integer).bytes()),
            (Writable::Float, _, Some(float)) => java::push_float(out, float as f32),
            (.., Some(double)) => java::push_float(out, double),
            (Writable::Boolean, ..) => out.extend((self.bytes != [0]).to_string().bytes()),
            (Writable::Null, ..) => out.extend(b"(null)"),
            (Writable::Typed, ..) => typed_bytes::push_printed(out, self.bytes),
            _ => {
                for (index, byte) in self.bytes.chunks(1).enumerate() {
                    out.extend((index > 0).then_some(b' '));
                    push_hex(out, byte);
                }
            }
        }
    }
}

/// Appends a 32-bit count and `bytes`, as a BytesWritable is stored.
#[inline]
pub fn push_counted(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend((bytes.len() as u32).to_be_bytes());
    out.extend_from_slice(bytes);
}

/// Appends two lower-case hexadecimal digits for each byte.
pub fn push_hex(out: &mut Vec<u8>, bytes: &[u8]) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.extend((bytes.iter()).flat_map(|&byte| [digit(byte >> 4), digit(byte & 15)]));
}

#[cfg(test)]
mod tests {
    use super::Writable::*;

    #[test]
    fn each_type_prints_as_in_java_and_serialises_back() {
        let cases: [(_, &[u8], _); 12] = [
            (Text, b"\x02ab", "ab"),
            (Bytes, b"\0\0\0\x02a\xff", "61 ff"),
            (Typed, b"\0\0\0\x02\x01\xff", "-1"),
            (Null, b"", "(null)"),
            (Int, b"\x80\0\0\0", "-2147483648"),
            (Long, b"\0\0\0\x01\0\0\0\0", "4294967296"),
            (Float, &0.1_f32.to_be_bytes(), "0.1"),
            (Double, &1e10_f64.to_be_bytes(), "1.0E10"),
            (Boolean, b"\x01", "true"),
            (Byte, b"\xfe", "-2"),
            (Short, b"\xff\x00", "-256"),
            (Vlong, b"\x87\x70", "-113"),
        ];
        for (kind, serialised, text) in cases {
            let datum = kind.parse(serialised).unwrap();
            let (mut printed, mut again) = (Vec::new(), Vec::new());
            datum.push_printed(&mut printed);
            datum.push_serialised(&mut again);
            assert_eq!((&*printed, &*again), (text.as_bytes(), serialised));
            assert_eq!(kind.parse(&[serialised, b"x"].concat()), None, "{kind}");
            assert_eq!(super::Writable::from_class(kind.class()), Some(kind));
        }
    }
}
