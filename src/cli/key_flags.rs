//! The flags that group, order and partition the mapper's records.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bstr::{BString, ByteSlice};
use clap::{Args, value_parser};

use crate::job::{FieldRules, Logic, MAX_PARTITIONS, Partitioning, Usage};

/// How the mapper's records are grouped, ordered and partitioned.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Keys", about = None, long_about = None)]
pub struct KeyFlags {
    /// The fields that group, partition and order the mapper's records [default: 1]
    ///
    /// A list, not a range: 1,3 or shop,amount:nr. A field is a number, a column's name or a dotted
    /// JSON path. After a colon, n compares numbers, r reverses and f folds case. 0 is the whole
    /// record, and none makes one group.
    #[arg(short, long, value_name = "FIELDS")]
    key: Option<String>,

    /// The fields that order the records of a group, written as for -k [default: input order]
    #[arg(long, value_name = "FIELDS")]
    sort_by: Option<String>,

    /// The fields of a join's right side that match -k [default: as -k]
    #[arg(long, value_name = "FIELDS")]
    right_key: Option<String>,

    /// The number of partitions; 0 only maps [default: 1]
    #[arg(short = 'R', long, value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(..=i64::from(MAX_PARTITIONS)))]
    reducers: Option<u32>,

    /// Partition by key range, so that the parts, one after another, are sorted
    #[arg(long)]
    total_order: bool,

    /// Partition by key range; each line of FILE is a record at whose key a partition starts
    ///
    /// N lines make N + 1 partitions.
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    cuts: Option<PathBuf>,

    /// Take each record's partition, counted from 0, from this field
    #[arg(long, value_name = "FIELD", conflicts_with_all = ["total_order", "cuts"])]
    partition_field: Option<String>,

    #[command(flatten)]
    fields: FieldFlags,
}

impl KeyFlags {
    /// `logic`, with these keys and partitions.
    pub fn apply(&self, logic: Logic) -> Result<Logic> {
        let (partitioning, reducers) = self.partitions()?;
        Ok(Logic {
            key: self.key.clone(),
            sort_by: self.sort_by.clone(),
            right_key: self.right_key.clone(),
            rules: self.fields.rules()?,
            reducers,
            partitioning,
            ..logic
        })
    }

    fn partitions(&self) -> Result<(Partitioning, u32)> {
        let partitioning = match (&self.cuts, &self.partition_field) {
            (Some(path), _) => return self.cut_partitions(path),
            (_, Some(field)) => Partitioning::Field(field.clone()),
            _ if self.total_order => Partitioning::TotalOrder,
            _ => Partitioning::Hash,
        };
        Ok((partitioning, self.reducers.unwrap_or(1)))
    }

    fn cut_partitions(&self, path: &Path) -> Result<(Partitioning, u32)> {
        let text = std::fs::read(path).with_context(|| format!("--cuts {path:?}"))?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        let cuts = text.lines().filter(|line| !line.is_empty());
        let cuts = Vec::from_iter(cuts.take(MAX_PARTITIONS as usize).map(BString::from));
        let count = cuts.len() as u32 + 1;
        ensure!(
            count <= MAX_PARTITIONS,
            Usage(format!("{path:?} makes over {MAX_PARTITIONS} partitions"))
        );
        ensure!(
            self.reducers.is_none_or(|reducers| reducers == count),
            Usage(format!("the lines of {path:?} make {count} partitions, but -R differs"))
        );
        Ok((Partitioning::Cuts(cuts), count))
    }
}

/// How the text of fields is understood.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Keys", about = None, long_about = None)]
pub struct FieldFlags {
    /// Numbers have a decimal comma, as in 12,50
    #[arg(long, hide_short_help = true)]
    decimal_comma: bool,

    /// Numbers have this between their thousands
    #[arg(long, value_name = "CHARACTER", hide_short_help = true)]
    thousands: Option<char>,

    /// Take a field that a record lacks as empty, rather than fail
    #[arg(long)]
    allow_missing: bool,
}

impl FieldFlags {
    /// The rules, unless the flags contradict each other.
    pub fn rules(&self) -> Result<FieldRules> {
        let &Self { decimal_comma, thousands, allow_missing } = self;
        let point = if decimal_comma { ',' } else { '.' };
        ensure!(
            thousands.is_none_or(|mark| mark != point
                && !mark.is_ascii_alphanumeric()
                && !"+-".contains(mark)),
            Usage(
                "--thousands cannot be a part of a number; for 1.234,5 add --decimal-comma".into()
            )
        );
        Ok(FieldRules { decimal_comma, thousands, allow_missing })
    }
}
