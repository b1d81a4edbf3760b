//! Reading the names and arguments of built-ins.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::cut::Cut;
use super::grep::Grep;
use super::join::JoinKind;
use super::words::Words;
use crate::job::{FieldRules, Header, Shape, Syntax, Usage, excerpt};
use crate::key::{Aggregate, Field, Function, KeyField, Summary};
use crate::program::MapProgram;

const MAPPERS: &[&str] = &["words", "grep", "cut"];
const REDUCERS: &[&str] =
    &["count", "sum", "min", "max", "mean", "distinct", "first", "last", "top", "join"];

/// A key's byte after the group numbers the aggregate that a distinct value is for.
const MAX_AGGREGATES: usize = 255;

/// A built-in reducer or combiner.
pub enum BuiltinReducer {
    Summary(Summary),
    Join(JoinKind),
}

/// The mapper that `text` names, for records of `shape`, and the shape of what it emits.
pub fn mapper(
    text: &str,
    shape: &Shape,
    rules: FieldRules,
) -> Result<(Arc<dyn MapProgram>, Shape)> {
    let (name, argument) = text.split_once(' ').unwrap_or((text, ""));
    Ok(match (name.trim_start_matches(':'), argument) {
        ("words", _) if argument.trim().is_empty() => {
            let header = Header { columns: None, ..shape.header.clone() };
            (Arc::new(Words), Shape { header, ..Shape::default() })
        }
        ("words", _) => bail!(Usage(":words takes no argument".into())),
        ("grep", "") => {
            bail!(Usage(":grep needs a regular expression, as in ':grep ERROR'".into()))
        }
        ("grep", pattern) => (Arc::new(Grep::new(pattern)?), shape.clone()),
        ("cut", "") => bail!(Usage(":cut needs fields, as in ':cut 1,3'".into())),
        ("cut", list) => {
            let (cut, shape) = Cut::new(list.trim(), shape, rules)?;
            (Arc::new(cut), shape)
        }
        (name, _) => bail!(unknown(name, "mapper", MAPPERS)),
    })
}

/// The reducer that `text` names, for records of `shape` grouped by `key`.
pub fn reducer(text: &str, shape: &Shape, key: &[KeyField]) -> Result<BuiltinReducer> {
    let calls = calls(text)?;
    let summary = match &calls
        .iter()
        .map(|(name, argument)| (&name[..], &argument[..]))
        .collect::<Vec<_>>()[..]
    {
        [("join", kind)] => return Ok(BuiltinReducer::Join(JoinKind::parse(kind)?)),
        [("first", "")] => Summary::Top(NonZeroUsize::MIN),
        [("last", "")] => Summary::Last,
        [(name @ ("first" | "last"), _)] => {
            bail!(Usage(format!(":{name} takes no argument; see :top")))
        }
        [("top", count)] => Summary::Top(
            count
                .parse()
                .map_err(|_| Usage(":top needs a count above 0, as in ':top 10'".into()))?,
        ),
        calls => {
            ensure!(
                calls.len() <= MAX_AGGREGATES,
                Usage(format!("at most {MAX_AGGREGATES} aggregates"))
            );
            let aggregates = calls.iter().map(|(name, field)| aggregate(name, field, shape, key));
            Summary::Aggregates(aggregates.collect::<Result<_>>()?)
        }
    };
    Ok(BuiltinReducer::Summary(summary))
}

/// Each name, with the words that follow it.
fn calls(text: &str) -> Result<Vec<(String, String)>> {
    let words = shlex::split(&text.replace('#', "\\#"));
    let words = words
        .ok_or_else(|| Usage(format!("{} has an unclosed quote", excerpt(text.as_bytes()))))?;
    let mut calls: Vec<(String, Vec<String>)> = Vec::new();
    for word in words {
        match (word.strip_prefix(':'), calls.last_mut()) {
            (None, Some((_, words))) => words.push(word.replace("\\#", "#")),
            (name, _) => calls.push((name.unwrap_or(&word).to_owned(), Vec::new())),
        }
    }
    Ok(calls.into_iter().map(|(name, words)| (name, words.join(" "))).collect())
}

fn aggregate(name: &str, field: &str, shape: &Shape, key: &[KeyField]) -> Result<Aggregate> {
    let Some(function) = Function::ALL.into_iter().find(|function| function.name() == name) else {
        ensure!(
            !REDUCERS.contains(&name),
            Usage(format!(":{name} cannot be used with another built-in"))
        );
        bail!(unknown(name, "reducer", REDUCERS));
    };
    let field = match (function, field) {
        (Function::Count, "") => None,
        (_, "") => Some(first_outside(key, shape).ok_or_else(|| {
            Usage(format!(":{name} needs a field here, as in ':{name} amount' or ':{name} 2'"))
        })?),
        _ => Some(Field::resolve(field, shape)?),
    };
    Ok(Aggregate { function, field })
}

fn first_outside(key: &[KeyField], shape: &Shape) -> Option<Field> {
    let in_key = |field: &Field| key.iter().any(|part| part.field == *field);
    if shape.syntax == Syntax::Json || in_key(&Field::Whole) {
        return None;
    }
    (0..shape.column_names().map_or(usize::MAX, <[_]>::len))
        .map(Field::At)
        .find(|field| !in_key(field))
}

fn unknown(name: &str, role: &str, known: &[&str]) -> Usage {
    let hint = match (MAPPERS.contains(&name), REDUCERS.contains(&name)) {
        (true, _) => "it is a mapper, for -m".to_owned(),
        (_, true) => "it is a reducer, for -r".to_owned(),
        _ => match known
            .iter()
            .find(|known| strsim::damerau_levenshtein(known, &name.to_lowercase()) <= 1)
        {
            Some(near) => format!("did you mean :{near}?"),
            None => format!("there are :{}", known.join(", :")),
        },
    };
    Usage(format!(
        "no built-in {role} is called {}; {hint}",
        excerpt(format!(":{name}").as_bytes())
    ))
}
