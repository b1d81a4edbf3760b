//! Encodings whose bytes compare as the values should.
//!
//! No encoded value is a prefix of another, so they can be laid end to end, and complementing one
//! reverses its order.

use std::borrow::Cow;

use super::Number;
use crate::scan::positions;

const END: u8 = 0;
/// Stands before a text's bytes 0 and 1, which are stored one higher.
const ESCAPE: u8 = 1;

const BLANK: u8 = 1;
const NEGATIVE: u8 = 2;
const ZERO: u8 = 3;
const POSITIVE: u8 = 4;

/// Appends `text`, ordered byte by byte.
#[inline]
pub fn push_text(out: &mut Vec<u8>, text: &[u8]) {
    // Not `any`: with no early exit the loop is vectorised.
    if text.iter().fold(false, |found, &byte| found | (byte <= ESCAPE)) {
        for &byte in text {
            match byte {
                END | ESCAPE => out.extend([ESCAPE, byte + 1]),
                _ => out.push(byte),
            }
        }
    } else {
        out.extend_from_slice(text);
    }
    out.push(END);
}

/// The bytes of an encoded text, which was complemented if `reversed`.
pub fn text_bytes(encoded: &[u8], reversed: bool) -> impl Iterator<Item = u8> {
    let mut bytes = encoded.iter().map(move |&byte| byte ^ flip(reversed));
    std::iter::from_fn(move || match bytes.next()? {
        END => None,
        ESCAPE => Some(bytes.next()?.wrapping_sub(1)),
        byte => Some(byte),
    })
}

/// The same bytes, borrowed where nothing was escaped or complemented.
#[inline]
pub fn text(encoded: &[u8], reversed: bool) -> Cow<'_, [u8]> {
    match encoded {
        [text @ .., END] if !reversed && positions(text, ESCAPE).next().is_none() => {
            Cow::Borrowed(text)
        }
        _ => text_bytes(encoded, reversed).collect(),
    }
}

/// Whether an encoded value is an empty text, or the absence of a number.
pub fn is_empty(encoded: &[u8], numeric: bool, reversed: bool) -> bool {
    encoded.first() == Some(&(flip(reversed) ^ if numeric { BLANK } else { END }))
}

/// Appends `text` in upper case, which is how `sort -f` folds. Invalid UTF-8 stays as it is.
pub fn push_folded(out: &mut Vec<u8>, text: &[u8]) {
    if text.is_ascii() {
        return out.extend(text.iter().map(u8::to_ascii_uppercase));
    }
    for chunk in text.utf8_chunks() {
        out.extend_from_slice(chunk.valid().to_uppercase().as_bytes());
        out.extend_from_slice(chunk.invalid());
    }
}

/// Appends the absence of a number, which sorts before every number.
pub fn push_blank(out: &mut Vec<u8>) {
    out.extend([BLANK, END]);
}

/// Appends `number`, ordered by value. Equal values give equal bytes.
///
/// After the sign come the position of the point and then the significant digits, two a byte.
/// None of these bytes is 0 or 255, so the end is found as that of a text is.
pub fn push_number(out: &mut Vec<u8>, number: Number) {
    let digits = number.whole.len() + number.fraction.len();
    let leading = number.digits().take_while(|&digit| digit == 0).count();
    if leading == digits {
        return out.extend([ZERO, END]);
    }
    let trailing = number.digits().rev().take_while(|&digit| digit == 0).count();
    out.push(if number.negative { NEGATIVE } else { POSITIVE });
    let start = out.len();
    push_point(out, number.whole.len() as i64 - leading as i64 + number.exponent);
    let mut significant = number.digits().take(digits - trailing).skip(leading);
    while let Some(tens) = significant.next() {
        out.push(2 + 10 * tens + significant.next().unwrap_or(0));
    }
    if number.negative {
        // Lower than any digits, so that a longer magnitude sorts first once complemented.
        out.push(1);
        reverse(&mut out[start..]);
    }
    out.push(END);
}

fn push_point(out: &mut Vec<u8>, point: i64) {
    const SHORT: i64 = 120;
    if point.abs() <= SHORT {
        return out.push((128 + point) as u8);
    }
    out.push(if point < 0 { 1 } else { 254 });
    let biased = point + (1 << 34);
    out.extend((0..5).rev().map(|place| 1 + (biased >> (7 * place) & 127) as u8));
}

/// Reverses the order of an encoded value.
#[inline]
pub fn reverse(encoded: &mut [u8]) {
    encoded.iter_mut().for_each(|byte| *byte = !*byte);
}

/// The length of the encoded value that starts `key`, or of all `key` if that is cut short.
#[inline]
pub fn len(key: &[u8], reversed: bool) -> usize {
    let end = positions(key, END ^ flip(reversed)).next();
    end.map_or(key.len(), |end| end + 1)
}

fn flip(reversed: bool) -> u8 {
    if reversed { u8::MAX } else { 0 }
}

#[cfg(test)]
mod tests {
    use bigdecimal::BigDecimal;

    use super::*;

    /// Checks that encodings order as their values do, both ways, and that their ends are found.
    fn assert_ordered<T: Ord + std::fmt::Debug>(values: &[(T, Vec<u8>)]) {
        for (a, encoded_a) in values {
            let mut reversed_a = encoded_a.clone();
            reverse(&mut reversed_a);
            assert_eq!(len(&[encoded_a, &b"\0\xff"[..]].concat(), false), encoded_a.len());
            assert_eq!(len(&[&reversed_a, &b"\0\xff"[..]].concat(), true), encoded_a.len());
            for (b, encoded_b) in values {
                assert_eq!(encoded_a.cmp(encoded_b), a.cmp(b), "{a:?} {b:?}");
                assert!(a == b || !encoded_a.starts_with(encoded_b));
            }
        }
    }

    #[test]
    fn texts_keep_their_order_and_bytes() {
        let mut rng = fastrand::Rng::with_seed(2);
        let texts = (0..200).map(|_| {
            let text: Vec<u8> =
                (0..rng.usize(..4)).map(|_| rng.choice([0, 1, 2, 255]).unwrap()).collect();
            let mut encoded = Vec::new();
            push_text(&mut encoded, &text);
            assert!(text_bytes(&encoded, false).eq(text.iter().copied()));
            (text, encoded)
        });
        assert_ordered(&texts.collect::<Vec<_>>());
    }

    #[test]
    fn numbers_order_by_value() {
        let mut rng = fastrand::Rng::with_seed(3);
        let numbers = (0..400).map(|_| {
            let mut digits = |least| -> String {
                (0..rng.usize(least..4)).map(|_| rng.choice(['0', '1', '9']).unwrap()).collect()
            };
            let (whole, fraction) = (digits(1), digits(1));
            let sign = rng.choice(["", "-"]).unwrap();
            let power = rng.choice([0, 0, 0, 1, -1, 119, 120, -120, -121, 300, -300]).unwrap();
            let text = format!("{sign}{whole}.{fraction}e{power}");
            let mut encoded = Vec::new();
            push_number(&mut encoded, Number::parse(text.as_bytes()).unwrap());
            (text.parse::<BigDecimal>().unwrap(), encoded)
        });
        assert_ordered(&numbers.collect::<Vec<_>>());
    }
}
