//! Numbers as people write them.

use std::borrow::Cow;

use anyhow::{Result, bail};
use bstr::ByteSlice;

use crate::job::{BadData, FieldRules, excerpt};
use crate::scan;

/// The largest exponent accepted. It keeps a short text from standing for a huge number.
const MAX_EXPONENT: i64 = 10_000;

/// The text of a decimal number, taken apart. Any number of digits is exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number<'a> {
    /// Whether a minus sign leads.
    pub negative: bool,
    /// The digits before the point.
    pub whole: &'a [u8],
    /// The digits after the point.
    pub fraction: &'a [u8],
    /// The power of ten that multiplies the rest.
    pub exponent: i64,
}

impl<'a> Number<'a> {
    /// Parses a sign, digits around an optional point, and an exponent such as `e-3`.
    #[inline]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (negative, rest) = match text {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] | rest => (false, rest),
        };
        let (whole, rest) = leading_digits(rest);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), leading_digits);
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', power @ ..] => power.to_str().ok()?.parse().ok()?,
            _ => return None,
        };
        let valid =
            whole.len() + fraction.len() > 0 && (-MAX_EXPONENT..=MAX_EXPONENT).contains(&exponent);
        valid.then_some(Self { negative, whole, fraction, exponent })
    }

    /// Every digit, without the point.
    pub fn digits(&self) -> impl DoubleEndedIterator<Item = u8> + Clone + 'a {
        self.whole.iter().chain(self.fraction).map(|digit| digit - b'0')
    }
}

#[inline]
fn leading_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// The mantissa and the number of places of a plain decimal of at most 16 characters after any
/// minus sign, whose point is `mark`. Its digits are converted all at once, since a loop over them
/// would be mispredicted.
#[inline(always)]
pub fn read_short(text: &[u8], mark: u8) -> Option<(i64, u8)> {
    if let [digit @ b'0'..=b'9'] = text {
        return Some(((digit - b'0').into(), 0));
    }
    let negative = text.first() == Some(&b'-');
    let text = &text[usize::from(negative)..];
    let (magnitude, scale) = match text.len() {
        1..=8 => read_word(text, mark)?,
        9..=16 => read_two_words(text, mark)?,
        _ => return None,
    };
    Some((if negative { -magnitude } else { magnitude }, scale))
}

/// The point, if any, must be among the last eight characters.
#[inline(always)]
fn read_two_words(text: &[u8], mark: u8) -> Option<(i64, u8)> {
    let (first, last) = text.split_at(text.len() - 8);
    let ((high, _), (low, scale)) = (read_word(first, mark)?, read_word(last, mark)?);
    let has_point = |part| scan::positions(part, mark).next().is_some();
    let weight = if has_point(last) { 10_000_000 } else { 100_000_000 };
    (!has_point(first)).then_some((high * weight + low, scale))
}

/// Reads one to eight characters, all at once.
#[inline(always)]
fn read_word(text: &[u8], mark: u8) -> Option<(i64, u8)> {
    const EACH: u64 = u64::MAX / 0xff;
    // The last character goes to the top byte, with zeros below the first.
    let values = (scan::word(text) as u64 ^ (EACH * u64::from(b'0'))) << (64 - 8 * text.len());
    let others = (values.wrapping_add(EACH * 0x76) | values) & (EACH * 0x80);
    let point = others >> 7;
    let is_point = values & (point * 0xff) == point * u64::from(mark ^ b'0');
    if !is_point || point & point.wrapping_sub(1) != 0 || point != 0 && text.len() == 1 {
        return None;
    }
    let whole = values & point.saturating_sub(1);
    let digits = (values & !(point * 0xff) & !whole) | whole << 8;
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let magnitude = (fours as u32 * 10_000 + (fours >> 32) as u32) as i64;
    Some((magnitude, (point.leading_zeros() / 8 % 8) as u8))
}

/// Reads the number in a cell and hands it to `use_number`; a blank cell gives `None`.
#[inline]
pub fn read_cell<T>(
    cell: &[u8],
    rules: FieldRules,
    use_number: impl FnOnce(Number) -> T,
) -> Result<Option<T>> {
    let text = cell.trim_ascii();
    if text.is_empty() {
        return Ok(None);
    }
    match plain(text, rules).as_deref().and_then(Number::parse) {
        Some(number) => Ok(Some(use_number(number))),
        None => bail!(not_a_number(text, rules)),
    }
}

/// `text` with a decimal point and no thousands separators, unless those are misplaced.
#[inline]
fn plain(text: &[u8], rules: FieldRules) -> Option<Cow<'_, [u8]>> {
    if rules.has_plain_numbers() {
        return Some(Cow::Borrowed(text));
    }
    let (whole, fraction) =
        text.split_at(text.find_byte(rules.decimal_mark()).unwrap_or(text.len()));
    let mut plain = match rules.thousands {
        Some(separator) => {
            let groups: Vec<_> = whole.split_str(separator.encode_utf8(&mut [0; 4])).collect();
            // Inner groups may have two digits, as in India.
            if let [first, inner @ .., last] = &groups[..]
                && (first.is_empty()
                    || last.len() != 3
                    || inner.iter().any(|g| !(2..=3).contains(&g.len())))
            {
                return None;
            }
            groups.concat()
        }
        None => whole.to_vec(),
    };
    if plain.contains(&b'.') {
        return None;
    }
    if let [_, digits @ ..] = fraction {
        plain.push(b'.');
        plain.extend_from_slice(digits);
    }
    Some(Cow::Owned(plain))
}

#[cold]
fn not_a_number(text: &[u8], rules: FieldRules) -> BadData {
    let styles = [
        (true, None, "--decimal-comma"),
        (false, Some(','), "--thousands ,"),
        (true, Some('.'), "--decimal-comma --thousands ."),
        (false, Some(' '), "--thousands ' '"),
        (true, Some(' '), "--decimal-comma --thousands ' '"),
        (false, Some('\u{a0}'), "--thousands $'\\u00a0'"),
        (true, Some('\u{a0}'), "--decimal-comma --thousands $'\\u00a0'"),
        (false, Some('\u{202f}'), "--thousands $'\\u202f'"),
        (true, Some('\u{202f}'), "--decimal-comma --thousands $'\\u202f'"),
        (false, Some('\''), "--thousands \"'\""),
    ];
    let mut readings: Vec<(Vec<u8>, &str)> = Vec::new();
    for (decimal_comma, thousands, flags) in styles {
        let rules = FieldRules { decimal_comma, thousands, ..rules };
        if let Some(plain) = plain(text, rules).filter(|plain| Number::parse(plain).is_some())
            && readings.iter().all(|(earlier, _)| *earlier != *plain)
        {
            readings.push((plain.into_owned(), flags));
        }
    }
    if let [b'"', .., b'"'] = text {
        let text = excerpt(text);
        return BadData(format!("{text} is not a number; for quoted fields add --format csv"));
    }
    let hints = (readings.iter())
        .map(|(plain, flags)| format!("; if it means {}, add {flags}", excerpt(plain)));
    BadData(format!("{} is not a number{}", excerpt(text), hints.collect::<String>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, decimal_comma: bool, thousands: Option<char>) -> Result<Option<String>> {
        let rules = FieldRules { decimal_comma, thousands, ..FieldRules::default() };
        read_cell(text.as_bytes(), rules, |number| {
            format!("{}|{}|{}", number.whole.as_bstr(), number.fraction.as_bstr(), number.exponent)
        })
    }

    #[test]
    fn reads_each_style_only_when_told() {
        assert_eq!(read(" +1.5e-3 ", false, None).unwrap().unwrap(), "1|5|-3");
        assert_eq!(read("1.234,5", true, Some('.')).unwrap().unwrap(), "1234|5|0");
        assert_eq!(read("12,34,567", false, Some(',')).unwrap().unwrap(), "1234567||0");
        assert_eq!(read(" ", false, None).unwrap(), None);
        for text in ["-", ".", "1e", "0x10", "NaN", "1 2", "1e10001", "--1"] {
            assert!(read(text, false, None).is_err(), "{text}");
        }
        assert!(read("1,5", false, Some(',')).is_err());
        assert!(read("1.5", true, None).is_err());
    }

    #[test]
    fn the_short_path_agrees_with_the_general_one() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..100_000 {
            let alphabet = if rng.bool() { &b"0123456789."[..] } else { b"0919..-/:e \0\xae\xff" };
            let text: Vec<u8> =
                (0..rng.usize(..17)).map(|_| *rng.choice(alphabet).unwrap()).collect();
            let general = Number::parse(&text).filter(|_| !text.contains(&b'e')).map(|number| {
                let magnitude =
                    number.digits().fold(0, |value, digit| 10 * value + i64::from(digit));
                (if number.negative { -magnitude } else { magnitude }, number.fraction.len() as u8)
            });
            let has_early_point = text[..text.len().saturating_sub(8)].contains(&b'.');
            assert_eq!(
                read_short(&text, b'.'),
                general.filter(|_| !has_early_point),
                "{:?}",
                text.as_bstr()
            );
        }
    }

    #[test]
    fn an_ambiguous_number_names_both_readings() {
        assert_eq!(
            read("1,234", false, None).unwrap_err().to_string(),
            r#""1,234" is not a number; if it means "1.234", add --decimal-comma; if it means "1234", add --thousands ,"#
        );
    }
}
