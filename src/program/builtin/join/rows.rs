//! Making one record of a join's two: the left one's fields, then the right one's but for its key.

use anyhow::{Result, bail};
use bstr::BString;
use jiter::{Jiter, JiterResult};

use crate::job::{BadData, Shape, Syntax, Usage, excerpt};
use crate::key::{Field, Layout, Payload, push_short, push_unquoted, stored_fields};
use crate::program::Output;
use crate::scan;

/// Added to a right column's name until no left one has it.
const SUFFIX: &str = "_right";

/// Writes the joined records of one layout.
#[derive(Clone)]
pub struct Rows {
    left: Shape,
    right: Shape,
    /// Each field of the left key, with its counterpart.
    keys: Vec<(Field, Field)>,
    field: Vec<u8>,
}

impl Rows {
    pub fn new(layout: &Layout) -> Result<Self> {
        let Payload::Joined { right, right_key } = &layout.payload else {
            bail!(Usage(":join needs its two sides given as --left and --right".into()));
        };
        let keys = layout
            .group
            .iter()
            .zip(right_key)
            .map(|(left, right)| (left.field.clone(), right.field.clone()));
        Ok(Self {
            left: layout.shape.clone(),
            right: right.clone(),
            keys: keys.collect(),
            field: Vec::new(),
        })
    }

    /// The shape of joined records.
    pub fn shape(&self) -> Shape {
        let mut shape = self.left.clone();
        if let Some(names) =
            shape.header.columns.as_mut().filter(|_| self.left.column_names().is_some())
        {
            let right = self.right.header.columns.as_deref().unwrap_or_default();
            for (_, name) in right.iter().enumerate().filter(|&(at, _)| !self.is_right_key(at)) {
                let mut distinct = name.clone();
                let taken = |new: &BString| {
                    let same =
                        |other: &BString| other.trim_ascii().eq_ignore_ascii_case(new.trim_ascii());
                    names.iter().any(same) || new != name && right.iter().any(same)
                };
                while taken(&distinct) {
                    distinct.extend_from_slice(SUFFIX.as_bytes());
                }
                names.push(distinct);
            }
        }
        shape
    }

    /// Emits one record. A side that is absent gives empty fields, but for the key.
    #[inline]
    pub fn emit(
        &mut self,
        left: Option<&[u8]>,
        right: Option<&[u8]>,
        out: &mut Output,
    ) -> Result<()> {
        match (&self.left.syntax, left, right) {
            (Syntax::Json, Some(left), Some(right)) => out.record(self.merge_objects(left, right)?),
            (Syntax::Json, ..) => out.record(left.or(right).unwrap_or_default()),
            _ => out.build(|bytes| {
                match left {
                    Some(left) => self.push_left(bytes, left),
                    None => self.push_key_as_left(bytes, right.unwrap_or_default()),
                }
                self.push_right(bytes, right);
            }),
        }
    }

    #[inline]
    fn push_left(&self, out: &mut Vec<u8>, left: &[u8]) {
        out.extend_from_slice(left);
        // The CSV reader has made every row as wide as its header.
        if let Syntax::Delimited(separator) = &self.left.syntax {
            let fields = match separator[..] {
                [byte] => 1 + scan::positions(left, byte).count(),
                _ => stored_fields(left, &self.left.syntax).count(),
            };
            (fields..width(&self.left)).for_each(|_| push_short(out, separator));
        }
    }

    fn push_key_as_left(&mut self, out: &mut Vec<u8>, right: &[u8]) {
        let position = |field: &Field| if let Field::At(at) = field { *at } else { 0 };
        let key_width = self.keys.iter().map(|(left, _)| position(left) + 1).max().unwrap_or(0);
        for at in 0..width(&self.left).max(key_width) {
            if at > 0 {
                push_short(out, self.left.syntax.separator());
            }
            match self.keys.iter().find(|(left, _)| position(left) == at) {
                Some((_, Field::At(at))) => {
                    let stored =
                        stored_fields(right, &self.right.syntax).nth(*at).unwrap_or_default();
                    push_converted(
                        out,
                        stored,
                        &self.right.syntax,
                        &self.left.syntax,
                        &mut self.field,
                    );
                }
                Some(_) => return out.extend_from_slice(right),
                None => {}
            }
        }
    }

    #[inline]
    fn push_right(&mut self, out: &mut Vec<u8>, right: Option<&[u8]>) {
        let mut fields = right.map(|right| stored_fields(right, &self.right.syntax));
        for at in 0.. {
            let stored = fields.as_mut().and_then(Iterator::next);
            let Some(stored) = stored.or((at < width(&self.right)).then_some(&[])) else { break };
            if !self.is_right_key(at) {
                push_short(out, self.left.syntax.separator());
                push_converted(out, stored, &self.right.syntax, &self.left.syntax, &mut self.field);
            }
        }
    }

    #[inline]
    fn is_right_key(&self, at: usize) -> bool {
        self.keys.iter().any(|(_, right)| matches!(right, Field::Whole) || *right == Field::At(at))
    }

    fn merge_objects(&mut self, left: &[u8], right: &[u8]) -> Result<&[u8]> {
        let members = |record| {
            members(record).map_err(|_| {
                BadData(format!("{} is not a JSON object, so it cannot be joined", excerpt(record)))
            })
        };
        let (mut joined, right) = (members(left)?, members(right)?);
        let is_key = |name: &String| {
            self.keys.iter().any(|(_, key)| matches!(key, Field::Path(path) if path == name))
        };
        for (name, value) in right.iter().filter(|(name, _)| !is_key(name)) {
            let mut distinct = name.clone();
            let has = |members: &[(String, _)], name: &str| {
                members.iter().any(|(other, _)| other == name)
            };
            while has(&joined, &distinct) || distinct != *name && has(&right, &distinct) {
                distinct.push_str(SUFFIX);
            }
            joined.push((distinct, value));
        }
        let out = &mut self.field;
        out.clear();
        out.push(b'{');
        for (name, value) in joined {
            serde_json::to_writer(&mut *out, &name)?;
            out.push(b':');
            out.extend_from_slice(value.trim_ascii_start());
            out.push(b',');
        }
        out.pop_if(|byte| *byte == b',');
        out.push(b'}');
        Ok(out)
    }
}

/// The number of fields that a side's records are known to have.
#[inline]
fn width(shape: &Shape) -> usize {
    shape.header.columns.as_ref().map_or(0, Vec::len)
}

#[inline]
fn push_converted(
    out: &mut Vec<u8>,
    stored: &[u8],
    from: &Syntax,
    to: &Syntax,
    field: &mut Vec<u8>,
) {
    if from == to {
        return out.extend_from_slice(stored);
    }
    field.clear();
    push_unquoted(field, stored, from);
    to.push_field(out, field);
}

/// An object's names, each with its value as it is written.
fn members(object: &[u8]) -> JiterResult<Vec<(String, &[u8])>> {
    let (mut parser, mut members) = (Jiter::new(object), Vec::new());
    let mut next = parser.next_object()?.map(str::to_owned);
    while let Some(name) = next {
        let start = parser.current_index();
        parser.next_skip()?;
        members.push((name, &object[start..parser.current_index()]));
        next = parser.next_key()?.map(str::to_owned);
    }
    Ok(members)
}
