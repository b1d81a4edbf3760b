//! `:join [inner|left|full|anti]`
//!
//! Within a group the right side's records come first. They are held, in a file if need be, and
//! each of the left side's is then paired with all of them.

mod held;
mod rows;

use anyhow::{Result, bail, ensure};

use crate::job::{Shape, Syntax, Usage, excerpt};
use crate::key::Layout;
use crate::program::collect::Keyer;
use crate::program::{Groups, Output, ReduceProgram};
use held::Held;
use rows::Rows;

/// Which records a join prints.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JoinKind {
    /// The pairs.
    Inner,
    /// Those, and the left records that have no match.
    Left,
    /// Those, and the right records that have none.
    Full,
    /// Only the left records that have no match.
    Anti,
}

impl JoinKind {
    pub fn parse(name: &str) -> Result<Self> {
        Ok(match name {
            "" | "inner" => Self::Inner,
            "left" => Self::Left,
            "full" => Self::Full,
            "anti" => Self::Anti,
            _ => bail!(Usage(format!(
                "a join is inner, left, full or anti, not {}",
                excerpt(name.as_bytes())
            ))),
        })
    }
}

/// The reducer of a job with two sides.
pub struct Join {
    kind: JoinKind,
    rows: Rows,
}

impl Join {
    /// The reducer, and the shape of what it prints.
    pub fn new(kind: JoinKind, layout: &Layout) -> Result<(Self, Shape)> {
        let rows = Rows::new(layout)?;
        let Shape { syntax, header, .. } = &layout.shape;
        ensure!(
            kind != JoinKind::Full || *syntax == Syntax::Json || header.columns.is_some(),
            Usage(
                "a full join cannot know how many fields this mapper prints; map each side first"
                    .into()
            )
        );
        let shape = if kind == JoinKind::Anti { layout.shape.clone() } else { rows.shape() };
        Ok((Self { kind, rows }, shape))
    }
}

impl ReduceProgram for Join {
    fn run(&self, input: &mut Groups, out: &mut Output) -> Result<()> {
        let (layout, kind, mut rows) = (input.layout(), self.kind, self.rows.clone());
        let mut held = Held::new(&out.context().sorter);
        let (mut unmatched_left, mut unmatched_right) = (0, 0);
        while let Some(mut group) = input.next_group()? {
            let can_match = !layout.has_empty_field(group.stored_key());
            let (mut rights, mut matched) = (0, false);
            held.clear();
            while let Some(record) = group.next_stored()? {
                let text = record.value();
                if text.is_empty() {
                    continue;
                } else if record.key.last() == Some(&Keyer::RIGHT) {
                    rights += 1;
                    if kind == JoinKind::Full || can_match && kind != JoinKind::Anti {
                        held.push(text)?;
                    }
                } else if can_match && rights > 0 {
                    matched = true;
                    held.for_each(|right| rows.emit(Some(text), Some(right), out))?;
                } else {
                    unmatched_left += 1;
                    match kind {
                        JoinKind::Inner => {}
                        JoinKind::Anti => out.record(text)?,
                        JoinKind::Left | JoinKind::Full => rows.emit(Some(text), None, out)?,
                    }
                }
            }
            if !matched {
                unmatched_right += rights;
                if kind == JoinKind::Full {
                    held.for_each(|right| rows.emit(None, Some(right), out))?;
                }
            }
        }
        out.count("Join", "Unmatched left records", unmatched_left)?;
        out.count("Join", "Unmatched right records", unmatched_right)
    }

    fn is_divisible(&self) -> bool {
        true
    }
}
