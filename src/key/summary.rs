//! What the built-in reducers keep of a group. A run names this, so that later stages need no flags.

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use super::Field;
use crate::job::Shape;

/// A built-in that can be applied to parts of a group, and then again to the results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Summary {
    /// Figures.
    Aggregates(Vec<Aggregate>),
    /// This many records from the group's start.
    Top(NonZeroUsize),
    /// The group's last record.
    Last,
}

/// One figure about a group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aggregate {
    /// What is computed.
    pub function: Function,
    /// From which field. Only a count can do without.
    pub field: Option<Field>,
}

/// What an aggregate computes from the cells that are not empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Function {
    /// How many there are.
    Count,
    /// Their exact sum.
    Sum,
    /// The least number.
    Min,
    /// The greatest number.
    Max,
    /// Their arithmetic mean.
    Mean,
    /// How many different ones there are.
    Distinct,
}

impl Function {
    /// Every function.
    pub const ALL: [Self; 6] =
        [Self::Count, Self::Sum, Self::Min, Self::Max, Self::Mean, Self::Distinct];

    /// Its name, without the colon.
    pub fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Mean => "mean",
            Self::Distinct => "distinct",
        }
    }
}

impl Summary {
    /// How a user would write it.
    pub fn spell(&self, shape: &Shape) -> String {
        let spell = |Aggregate { function, field }: &Aggregate| match field {
            Some(Field::Whole) => format!(":{} 0", function.name()),
            Some(field) => format!(":{} {}", function.name(), field.name(shape)),
            None => format!(":{}", function.name()),
        };
        match self {
            Self::Aggregates(list) => list.iter().map(spell).collect::<Vec<_>>().join(" "),
            Self::Top(NonZeroUsize::MIN) => ":first".into(),
            Self::Top(count) => format!(":top {count}"),
            Self::Last => ":last".into(),
        }
    }
}
