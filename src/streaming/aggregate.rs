//! `-reducer aggregate`: each key, such as `LongValueSum:id`, names what is done with its values.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use crate::format::java;
use crate::job::{BadData, excerpt};

/// What is known of one key's values so far.
enum State {
    Sum(i128),
    /// The number that compares so with all others.
    Number(Ordering, Option<i64>),
    /// The text that compares so with all others.
    Text(Ordering, Option<Vec<u8>>),
    DoubleSum(f64),
    Unique(BTreeMap<Vec<u8>, i128>),
    Histogram(BTreeMap<Vec<u8>, i128>),
}

/// A name, and the state before any value.
type Function = (&'static str, fn() -> State);

const FUNCTIONS: [Function; 8] = [
    ("LongValueSum", || State::Sum(0)),
    ("LongValueMax", || State::Number(Ordering::Greater, None)),
    ("LongValueMin", || State::Number(Ordering::Less, None)),
    ("StringValueMax", || State::Text(Ordering::Greater, None)),
    ("StringValueMin", || State::Text(Ordering::Less, None)),
    ("DoubleValueSum", || State::DoubleSum(0.0)),
    ("UniqValueCount", || State::Unique(BTreeMap::new())),
    ("ValueHistogram", || State::Histogram(BTreeMap::new())),
];

/// The function of one key, applied to its values.
pub struct Aggregate(State);

impl Aggregate {
    /// Starts the function that `key` names, and also returns the id after that name.
    pub fn start(key: &[u8]) -> Result<(Self, &[u8])> {
        let named = key.split_once_str(":").and_then(|(name, id)| {
            let known =
                FUNCTIONS.iter().find(|(it, _)| it.as_bytes().eq_ignore_ascii_case(name))?;
            Some((Self(known.1()), id))
        });
        named.with_context(|| {
            let (key, names) = (excerpt(key), FUNCTIONS.map(|(name, _)| name).join(", "));
            BadData(format!("aggregate needs keys like FUNCTION:id, not {key}; it has {names}"))
        })
    }

    /// Whether the result is the same if parts of the values are aggregated first. A sum of
    /// floats is not, so it is taken once, in the order of the input.
    pub fn can_combine(&self) -> bool {
        !matches!(self.0, State::DoubleSum(_))
    }

    /// Takes a value.
    pub fn add(&mut self, value: &[u8]) -> Result<()> {
        match &mut self.0 {
            State::Sum(sum) => *sum += i128::from(long(value)?),
            State::Number(wanted, best) => {
                let number = long(value)?;
                *best = best.filter(|best| number.cmp(best) != *wanted).or(Some(number));
            }
            State::Text(wanted, best) => {
                if best.as_ref().is_none_or(|best| java::compare(value, best) == *wanted) {
                    *best = Some(value.to_vec());
                }
            }
            State::DoubleSum(sum) => *sum += double(value)?,
            State::Unique(items) => tally(items, value, 0),
            State::Histogram(items) => match value.rsplit_once_str("\t") {
                Some((item, weight)) => tally(items, item, long(weight)?),
                None => tally(items, value, 1),
            },
        }
        Ok(())
    }

    /// Gives `found` values that stand for all those taken.
    pub fn combine(self, mut found: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut number = itoa::Buffer::new();
        match &self.0 {
            State::Sum(sum) => addends(*sum).try_for_each(|it| found(number.format(it).as_bytes())),
            State::Unique(items) => items.keys().try_for_each(|item| found(item)),
            State::Histogram(items) => items.iter().try_for_each(|(item, &total)| {
                addends(total)
                    .try_for_each(|it| found(&[item, number.format(it).as_bytes()].join(&b'\t')))
            }),
            _ => self.finish(found),
        }
    }

    /// Gives `found` the result.
    pub fn finish(self, found: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
        let (mut number, mut text) = (itoa::Buffer::new(), Vec::new());
        match self.0 {
            State::Sum(sum) => return found(number.format(sum).as_bytes()),
            State::Number(_, best) => return found(number.format(best.unwrap_or(0)).as_bytes()),
            State::Unique(items) => return found(number.format(items.len()).as_bytes()),
            State::Text(_, best) => text = best.unwrap_or_default(),
            State::DoubleSum(sum) => java::push_float(&mut text, sum),
            State::Histogram(items) => push_histogram(&mut text, items.into_values().collect()),
        }
        found(&text)
    }
}

fn tally(items: &mut BTreeMap<Vec<u8>, i128>, item: &[u8], weight: i64) {
    match items.get_mut(item) {
        Some(total) => *total += i128::from(weight),
        None => drop(items.insert(item.to_vec(), weight.into())),
    }
}

/// Numbers of 64 bits, as values must be, that add up to `sum`.
fn addends(sum: i128) -> impl Iterator<Item = i64> {
    let mut left = Some(sum);
    std::iter::from_fn(move || {
        let addend = left?.clamp(i64::MIN.into(), i64::MAX.into());
        left = Some(left? - addend).filter(|&left| left != 0);
        Some(addend as i64)
    })
}

/// The number, least, median, greatest, mean and standard deviation of at least one total.
fn push_histogram(out: &mut Vec<u8>, mut totals: Vec<i128>) {
    totals.sort_unstable();
    let count = totals.len();
    let mean = totals.iter().sum::<i128>() as f64 / count as f64;
    let squares: f64 = totals.iter().map(|&total| (total as f64 - mean).powi(2)).sum();
    let [least, median, greatest] = [0, count / 2, count - 1].map(|place| totals[place]);
    out.extend(format!("{count}\t{least}\t{median}\t{greatest}\t").bytes());
    java::push_float(out, mean);
    out.push(b'\t');
    java::push_float(out, (squares / count as f64).sqrt());
}

fn long(text: &[u8]) -> Result<i64> {
    let number = text.to_str().ok().and_then(|text| text.parse().ok());
    number.with_context(|| BadData(format!("{} is not a whole number of 64 bits", excerpt(text))))
}

/// Java allows blanks around a float and a letter for its type, and spells out infinity.
fn double(text: &[u8]) -> Result<f64> {
    let number = text.trim_ascii().to_str().ok().and_then(|text| {
        let is_named = matches!(text.trim_start_matches(['+', '-']), "NaN" | "Infinity");
        let number = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
        number.parse().ok().filter(|_| is_named || number.bytes().any(|it| it.is_ascii_digit()))
    });
    number.with_context(|| BadData(format!("{} is not a number", excerpt(text))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aggregated(function: &str, values: &[Vec<u8>]) -> Result<Aggregate> {
        let (mut aggregate, _) = Aggregate::start(format!("{function}:id").as_bytes())?;
        values.iter().try_for_each(|value| aggregate.add(value))?;
        Ok(aggregate)
    }

    /// The result, by way of the combiner.
    fn result(function: &str, values: &str) -> Result<String> {
        let values: Vec<_> = values.split(',').map(Vec::from).collect();
        let (mut combined, mut result) = (Vec::new(), String::new());
        aggregated(function, &values)?.combine(|value| {
            combined.push(value.to_vec());
            Ok(())
        })?;
        aggregated(function, &combined)?.finish(|text| {
            result = text.to_str_lossy().into();
            Ok(())
        })?;
        Ok(result)
    }

    #[test]
    fn a_sum_past_64_bits_is_exact() {
        let values = format!("{0},+2,{0}", i64::MAX);
        assert_eq!(result("longvaluesum", &values).unwrap(), "18446744073709551616");
    }

    #[test]
    fn numbers_are_read_as_java_reads_them() {
        assert_eq!(result("DoubleValueSum", " 1.5d,2e0,.5").unwrap(), "4.0");
        assert_eq!(result("DoubleValueSum", "-Infinity").unwrap(), "-Infinity");
        for (function, bad) in [("DoubleValueSum", "inf"), ("LongValueMax", " 1"), ("Sum", "1")] {
            assert!(result(function, bad).unwrap_err().is::<BadData>());
        }
    }
}
