//! Naming fields on the command line.

use anyhow::{Result, bail, ensure};
use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::job::{Shape, Syntax, Usage, excerpt};

/// The highest field number that can be named.
pub const MAX_FIELDS: usize = 100_000;

/// A part of a record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Field {
    /// All of the record.
    Whole,
    /// The field at this position, counted from 0.
    At(usize),
    /// The value at this dotted path in a JSON record.
    Path(String),
}

impl Field {
    /// Finds the field that a user means by `name`: a column, a number or a path.
    pub fn resolve(name: &str, shape: &Shape) -> Result<Self> {
        let columns = shape.column_names().unwrap_or_default();
        if let Some(position) = find_column(name, columns) {
            return Ok(Self::At(position));
        }
        let quoted = excerpt(name.as_bytes());
        let list = || columns.iter().map(|column| excerpt(column)).collect::<Vec<_>>().join(", ");
        match name.trim().parse::<usize>() {
            Ok(0) => Ok(Self::Whole),
            _ if shape.syntax == Syntax::Json && !name.is_empty() => {
                Ok(Self::Path(name.to_owned()))
            }
            Ok(number) if columns.is_empty() || number <= columns.len() => {
                ensure!(
                    number <= MAX_FIELDS,
                    Usage(format!("field {number} is past the limit of {MAX_FIELDS}"))
                );
                Ok(Self::At(number - 1))
            }
            _ if !columns.is_empty() => {
                bail!(Usage(format!("no column {quoted}; the columns are {}", list())))
            }
            _ if matches!(shape.syntax, Syntax::Csv(_)) => bail!(Usage(format!(
                "no column {quoted}: there is no header, since the input is empty or --no-header \
                 is given"
            ))),
            _ => bail!(Usage(format!(
                "no field {quoted}: these records have only numbered fields, listed as in 1,3; \
                 names need a header (--format csv) or --format jsonl"
            ))),
        }
    }

    /// Like [`resolve`](Self::resolve), but `name` may also be a range of numbers, such as `2-4`.
    pub fn resolve_range(name: &str, shape: &Shape) -> Result<Vec<Self>> {
        let single = Self::resolve(name, shape);
        let numbers = name
            .split_once('-')
            .and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
        match numbers
            .filter(|numbers| single.is_err() && !numbers.is_empty() && !numbers.contains(&0_usize))
        {
            Some(numbers) => {
                numbers.map(|number| Self::resolve(&number.to_string(), shape)).collect()
            }
            None => Ok(vec![single?]),
        }
    }

    /// The names of the columns that the field fills when it is printed.
    pub fn names(&self, shape: &Shape) -> Vec<BString> {
        let all = shape.column_names().filter(|_| *self == Self::Whole);
        all.map_or_else(|| vec![self.name(shape)], <[_]>::to_vec)
    }

    /// What a header or a message calls the field.
    pub fn name(&self, shape: &Shape) -> BString {
        match self {
            Self::Whole => "record".into(),
            Self::At(position) => match shape.column_names().and_then(|names| names.get(*position))
            {
                Some(name) => name.clone(),
                None => (position + 1).to_string().into(),
            },
            Self::Path(path) => path.as_str().into(),
        }
    }
}

/// An exact match wins. One that ignores case and surrounding spaces must be the only one.
fn find_column(name: &str, columns: &[BString]) -> Option<usize> {
    let loose = |name: &str| name.trim().to_lowercase();
    let mut near =
        (0..columns.len()).filter(|&at| loose(&columns[at].to_str_lossy()) == loose(name));
    let exact = columns.iter().position(|column| column == name);
    exact.or_else(|| near.next().filter(|_| near.next().is_none()))
}

/// A field of a key, and how it compares.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyField {
    /// Where its text comes from.
    pub field: Field,
    /// By value as a number: the letter `n`.
    pub numeric: bool,
    /// Largest first: the letter `r`.
    pub reversed: bool,
    /// Ignoring case: the letter `f`.
    pub folded: bool,
}

impl KeyField {
    /// A field that compares byte by byte.
    pub fn plain(field: Field) -> Self {
        Self { field, numeric: false, reversed: false, folded: false }
    }

    /// Parses a list such as `shop,amount:nr`. The list `none` is empty.
    pub fn parse_list(list: &str, shape: &Shape) -> Result<Vec<Self>> {
        if list == "none" {
            return Ok(Vec::new());
        }
        list.split(',').map(|item| Self::parse(item, shape)).collect()
    }

    /// Whether different texts may be equal keys.
    pub fn is_lossy(&self) -> bool {
        self.numeric || self.folded
    }

    fn parse(item: &str, shape: &Shape) -> Result<Self> {
        let is_column = find_column(item, shape.column_names().unwrap_or_default()).is_some();
        let (name, letters) = match item.rsplit_once(':') {
            Some((name, letters)) if !is_column && letters.chars().all(|c| "nrf".contains(c)) => {
                (name, letters)
            }
            Some((name, letters)) if !is_column && name.parse::<usize>().is_ok() => {
                bail!(Usage(format!(
                    "{} is not an ordering: use n (numeric), r (reversed) and f (folded case)",
                    excerpt(letters.as_bytes())
                )))
            }
            _ => (item, ""),
        };
        Ok(Self {
            field: Field::resolve(name, shape)?,
            numeric: letters.contains('n'),
            reversed: letters.contains('r'),
            folded: letters.contains('f'),
        })
    }
}
