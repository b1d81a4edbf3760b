//! The `-k` options of KeyFieldBasedPartitioner and KeyFieldBasedComparator.

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::format::java;
use crate::job::Usage;
use crate::key::{Number, encode, hash};

/// Starts an encoded range of text, which thus follows a missing one.
const PRESENT: u8 = 2;

/// Ranges of a key, in order of importance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyFields {
    separator: Vec<u8>,
    specs: Vec<Spec>,
}

/// One `-kF.C,F.C`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Spec {
    /// The fields before the range, and then the bytes before it.
    start: (usize, usize),
    /// The fields before the last one, and the bytes taken from there unless it is taken whole.
    end: Option<(usize, Option<usize>)>,
    letters: Letters,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Letters {
    numeric: bool,
    reversed: bool,
}

impl Letters {
    /// Takes any `n` and `r` off the front of `text`.
    fn take<'a>(&mut self, text: &'a str) -> &'a str {
        let rest = text.trim_start_matches(['n', 'r']);
        let letters = &text[..text.len() - rest.len()];
        self.numeric |= letters.contains('n');
        self.reversed |= letters.contains('r');
        rest
    }
}

impl KeyFields {
    /// Reads options such as `-k1,1 -k2,2nr`. Without a `-k` the whole key is the one range.
    pub fn parse(options: &str, separator: Vec<u8>) -> Result<Self> {
        let (mut specs, mut common) = (Vec::new(), Letters::default());
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            let spec = match word.strip_prefix("-k") {
                Some("") => words.next().unwrap_or_default(),
                Some(spec) => spec,
                None if word.strip_prefix('-').is_some_and(|it| common.take(it).is_empty()) => {
                    continue;
                }
                None => bail!(Usage(format!("{word:?} is none of -k, -n and -r"))),
            };
            specs.push(Spec::parse(spec).with_context(|| {
                Usage(format!("{spec:?} is not F[.C][nr][,F[.C][nr]], counted from 1"))
            })?);
        }
        if specs.is_empty() {
            specs.push(Spec::default());
        }
        for spec in specs.iter_mut().filter(|spec| spec.letters == Letters::default()) {
            spec.letters = common;
        }
        Ok(Self { separator, specs })
    }

    /// KeyFieldBasedPartitioner's hash.
    pub fn hash(&self, key: &[u8]) -> i32 {
        let key = java::decode(key);
        let ranges = self.specs.iter().filter_map(|spec| self.range(spec, key.as_bytes()));
        ranges.fold(0, hash::extend)
    }

    /// Appends bytes that compare as KeyFieldBasedComparator compares keys.
    pub fn push_order(&self, out: &mut Vec<u8>, key: &[u8]) {
        for spec in &self.specs {
            let start = out.len();
            match self.range(spec, key) {
                None => encode::push_blank(out),
                Some(range) if spec.letters.numeric => {
                    encode::push_number(out, leading_number(range));
                }
                Some(range) => {
                    out.push(PRESENT);
                    encode::push_text(out, range);
                }
            }
            if spec.letters.reversed {
                encode::reverse(&mut out[start..]);
            }
        }
    }

    /// What follows the bytes of [`push_order`](Self::push_order).
    pub fn skip_order<'a>(&self, encoded: &'a [u8]) -> &'a [u8] {
        let skip = |rest: &'a [u8], spec: &Spec| &rest[encode::len(rest, spec.letters.reversed)..];
        self.specs.iter().fold(encoded, skip)
    }

    /// The bytes that `spec` selects, unless they are missing.
    fn range<'a>(&self, spec: &Spec, key: &'a [u8]) -> Option<&'a [u8]> {
        let field_start = |fields_before| {
            (0..fields_before).try_fold(0, |start: usize, _| {
                Some(start + key[start..].find(&self.separator)? + self.separator.len())
            })
        };
        let start = field_start(spec.start.0)? + spec.start.1;
        let end = spec.end.and_then(|(fields_before, bytes)| {
            let field = field_start(fields_before)?;
            Some(field + bytes.or_else(|| key[field..].find(&self.separator))?)
        });
        (start < key.len()).then(|| &key[start..end.unwrap_or(key.len()).clamp(start, key.len())])
    }
}

impl Spec {
    fn parse(text: &str) -> Option<Self> {
        let mut letters = Letters::default();
        let mut position = |text: &str| {
            let numbers = text.trim_end_matches(['n', 'r']);
            letters.take(&text[numbers.len()..]);
            let number = |digits: &str| digits.parse::<u32>().ok().map(|it| it as usize);
            Some(match numbers.split_once('.') {
                Some((field, byte)) => (number(field)?, Some(number(byte)?)),
                None => (number(numbers)?, None),
            })
        };
        // An end of 0, for the field or for the byte, is the same as none.
        let (start, end) = text.split_once(',').unwrap_or((text, "0"));
        let ((first, first_byte), (last, last_byte)) = (position(start)?, position(end)?);
        Some(Self {
            start: (first.checked_sub(1)?, first_byte.unwrap_or(1).checked_sub(1)?),
            end: last.checked_sub(1).map(|before| (before, last_byte.filter(|&byte| byte > 0))),
            letters,
        })
    }
}

/// The number that `text` starts with; zero if there is none.
fn leading_number(text: &[u8]) -> Number<'_> {
    fn digits(text: &[u8]) -> (&[u8], &[u8]) {
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
    }
    let unsigned = text.strip_prefix(b"-");
    let (whole, rest) = digits(unsigned.unwrap_or(text));
    let (fraction, _) = digits(rest.strip_prefix(b".").unwrap_or_default());
    Number { negative: unsigned.is_some(), whole, fraction, exponent: 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(options: &str, separator: &str, keys: &str) -> String {
        let fields = KeyFields::parse(options, separator.into()).unwrap();
        let mut keys: Vec<_> = keys.split(' ').collect();
        keys.sort_by_cached_key(|key| {
            let mut encoded = Vec::new();
            fields.push_order(&mut encoded, key.as_bytes());
            encoded.extend(key.bytes());
            assert_eq!(fields.skip_order(&encoded), key.as_bytes());
            encoded
        });
        keys.join(" ")
    }

    #[test]
    fn numbers_are_exact_and_other_text_is_zero() {
        let ascending = "-10 -.5 +5 -0 abc .5 01 1 1e3 1.50 007 99999999999999999999999";
        assert_eq!(sorted("-n", "\t", &sorted("-r", "\t", ascending)), ascending);
        assert_eq!(sorted("-rn", "\t", "2 10 1"), "10 2 1");
    }

    #[test]
    fn a_missing_range_is_first_and_equal_keys_stay_together() {
        assert_eq!(sorted("-k2,2", ",", "b a,x a b c,,"), "a b b c,, a,x");
        assert_eq!(sorted("-k 2,2r", ",", "a b,x c,y"), "c,y b,x a");
    }

    #[test]
    fn a_separator_may_have_several_bytes() {
        assert_eq!(sorted("-k3,3n", "::", "a::b::10 c::d::9"), "c::d::9 a::b::10");
    }

    #[test]
    fn mistakes_are_refused() {
        for options in ["-k1,1x", "-k0", "-k1.0", "-k", "-f", "k1", "-k1,2,3"] {
            assert!(KeyFields::parse(options, b"\t".into()).is_err(), "{options}");
        }
    }
}
