//! Java's ways with text, where Hadoop's results depend on them.

use std::borrow::Cow;
use std::fmt::LowerExp;

/// Appends a float as Java prints it: `3.0`, `0.001`, `1.0E-4`, `1.2345678E7`, `NaN`.
pub fn push_float(out: &mut Vec<u8>, value: impl LowerExp) {
    let shortest = format!("{value:e}");
    let Some((mantissa, exponent)) = shortest.split_once('e') else {
        return out.extend(shortest.replace("inf", "Infinity").bytes());
    };
    let exponent: i32 = exponent.parse().expect("Rust prints a decimal exponent");
    if mantissa.starts_with('-') {
        out.push(b'-');
    }
    let mut digits: Vec<u8> = mantissa.bytes().filter(u8::is_ascii_digit).collect();
    let is_plain = (-3..7).contains(&exponent);
    if is_plain && exponent < 0 {
        digits.splice(..0, (exponent..0).map(|_| b'0'));
    }
    let point = if is_plain { exponent.max(0) as usize } else { 0 } + 1;
    digits.resize(digits.len().max(point + 1), b'0');
    digits.insert(point, b'.');
    out.extend(digits);
    if !is_plain {
        out.extend(format!("E{exponent}").bytes());
    }
}

/// Decodes UTF-8 as Java does, with U+FFFD for whatever is malformed.
pub fn decode(mut bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text.push_str(chunk.valid());
        bytes = &bytes[chunk.valid().len()..];
        // Rust replaces each byte of an encoded surrogate; Java replaces them together.
        let malformed = match bytes {
            [] => break,
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => 3,
            [0xed, 0xa0..=0xbf, ..] => 2,
            _ => chunk.invalid().len(),
        };
        text.push(char::REPLACEMENT_CHARACTER);
        bytes = &bytes[malformed..];
    }
    text.into()
}

/// Orders text as Java's strings are ordered, by UTF-16 code units, and then by its bytes.
pub fn compare(left: &[u8], right: &[u8]) -> std::cmp::Ordering {
    let by_units = (decode(left).encode_utf16()).cmp(decode(right).encode_utf16());
    by_units.then_with(|| left.cmp(right))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(value: impl LowerExp) -> String {
        let mut out = Vec::new();
        push_float(&mut out, value);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn floats_change_notation_where_java_does() {
        let cases = [
            (0.0, "0.0"),
            (-0.0, "-0.0"),
            (3.0, "3.0"),
            (1200.0, "1200.0"),
            (-12.5, "-12.5"),
            (0.001, "0.001"),
            (0.25, "0.25"),
            (0.0001, "1.0E-4"),
            (9_999_999.0, "9999999.0"),
            (1e7, "1.0E7"),
            (12_345_678.5, "1.23456785E7"),
            (f64::NEG_INFINITY, "-Infinity"),
            (f64::NAN, "NaN"),
        ];
        for (value, text) in cases {
            assert_eq!(printed(value), text);
        }
        assert_eq!(printed(0.1_f32), "0.1");
    }

    #[test]
    fn an_encoded_surrogate_is_one_replacement() {
        assert_eq!(decode(b"a\xed\xa0\x80b\xff\xe2\x82"), "a\u{fffd}b\u{fffd}\u{fffd}");
    }

    #[test]
    fn characters_beyond_16_bits_sort_as_surrogates() {
        assert!(compare("\u{1f600}".as_bytes(), "\u{ff5e}".as_bytes()).is_lt());
    }
}
