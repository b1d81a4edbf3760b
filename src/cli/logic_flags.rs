//! The flags that say what a job computes: its programs, and the keys between them.

use std::ffi::OsString;

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, ValueEnum};

use super::KeyFlags;
use crate::job::{InputFormat, Logic, Program, Shape, Syntax, Usage};

const PROGRAMS: &str = "Programs";

/// All that a whole job computes.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct LogicFlags {
    #[command(flatten)]
    mapper: MapperFlags,
    #[command(flatten)]
    combiner: CombinerFlag,
    #[command(flatten)]
    reducer: ReducerFlag,
    #[command(flatten)]
    keys: KeyFlags,
}

impl LogicFlags {
    /// The logic of a job whose inputs have `format`.
    pub fn logic(&self, format: &InputFormat) -> Result<Logic> {
        let (combiner, reducer) = (self.combiner.combiner.clone(), self.reducer.reducer.clone());
        self.keys.apply(Logic { combiner, reducer, ..self.mapper.logic(format)? })
    }
}

/// The mapper, and how its output is read.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = PROGRAMS, about = None, long_about = None)]
pub struct MapperFlags {
    /// A shell command, or :words, :grep REGEX or :cut FIELDS [default: pass records through]
    ///
    /// A command runs once for each split. It reads the split's records and prints new ones.
    /// :words emits "word TAB 1" for each stretch of bytes between ASCII white space.
    #[arg(short, long, value_name = "PROGRAM", value_parser = program())]
    pub mapper: Option<Program>,

    /// What a mapper command prints; CSV starts with a header unless --no-header is given
    #[arg(long, value_enum, value_name = "FORMAT")]
    map_format: Option<MapFormat>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum MapFormat {
    Lines,
    Csv,
    Jsonl,
}

impl MapperFlags {
    /// The logic of a job that has nothing but this mapper, and inputs of `format`.
    pub fn logic(&self, format: &InputFormat) -> Result<Logic> {
        ensure!(
            self.map_format.is_none() || !matches!(self.mapper, Some(Program::Builtin(_))),
            Usage("--map-format describes a command's output; a built-in keeps its input's".into())
        );
        let map_syntax = match (self.map_format, &format.separator) {
            (Some(MapFormat::Jsonl), _) => Syntax::Json,
            (Some(MapFormat::Csv), Some(separator)) if separator.len() > 1 => {
                bail!(Usage("the separator of CSV is one byte".into()))
            }
            (Some(MapFormat::Csv), _) => Syntax::Csv(format.csv_separator().unwrap_or(b',')),
            (_, Some(separator)) => Syntax::Delimited(separator.clone()),
            (_, None) => Shape::default().syntax,
        };
        Ok(Logic { mapper: self.mapper.clone(), map_syntax, ..Logic::default() })
    }
}

/// The combiner.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = PROGRAMS, about = None, long_about = None)]
pub struct CombinerFlag {
    /// A command or a built-in reducer that makes the mapper's records fewer
    ///
    /// It may run any number of times, also never, and must not change keys or the result.
    /// In mr-run a built-in reducer is its own combiner, unasked.
    #[arg(short, long, value_name = "PROGRAM", value_parser = program())]
    pub combiner: Option<Program>,
}

/// The reducer.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = PROGRAMS, about = None, long_about = None)]
pub struct ReducerFlag {
    /// A shell command, or a built-in such as :count or :sum [default: pass records through]
    ///
    /// A command runs once for each partition, and reads its records in the order of their keys.
    ///
    /// The aggregates :count, :sum, :min, :max, :mean and :distinct each take a field, by default
    /// the first outside the key. Several may be given at once, as in ':count :sum amount'.
    /// :first, :last and :top N print whole records of each group. :join [left|full|anti] joins
    /// --left and --right.
    #[arg(short, long, value_name = "PROGRAM", value_parser = program())]
    pub reducer: Option<Program>,
}

fn program() -> impl TypedValueParser<Value = Program> {
    OsStringValueParser::new().try_map(|text: OsString| {
        match text.as_encoded_bytes().trim_ascii_start() {
            [] => Err("it must not be empty"),
            // A colon alone is the shell's own command.
            bytes @ [b':', next, ..] if next.is_ascii_alphabetic() => match bytes.to_str() {
                Ok(builtin) => Ok(Program::Builtin(builtin.to_owned())),
                Err(_) => Err(r"a built-in is written in UTF-8; in :grep, (?-u:\xE9) is one byte"),
            },
            _ => Ok(Program::Command(text)),
        }
    })
}
