//! Respells Hadoop's options, and mrkit's properties, as clap reads options.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgAction, Command};

use super::args::{GENERIC, STREAMING};
use crate::format::properties::Properties;
use crate::job::Usage;

/// How the properties that stand for mrkit's own options start.
const OWN_PREFIX: &str = "mrkit.";

fn find<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    let is_it = |arg: &&Arg| {
        arg.get_long() == Some(name)
            || arg.get_all_aliases().is_some_and(|aliases| aliases.contains(&name))
            || arg.get_short().is_some_and(|short| name.chars().eq([short]))
    };
    command.get_arguments().find(is_it)
}

/// Gives long options a second dash, and refuses the mistakes that Hadoop would pass over.
pub fn options(command: &Command, words: Vec<String>) -> Result<Vec<String>> {
    let (mut respelt, mut words) = (Vec::new(), words.into_iter());
    let (mut seen, mut first_own) = (HashSet::new(), None);
    while let Some(word) = words.next() {
        let bare = word.strip_prefix("--").or(word.strip_prefix('-')).unwrap_or_default();
        let (name, attached) = match bare.strip_prefix('D') {
            Some(setting) => ("D", Some(setting).filter(|it| !it.is_empty())),
            None => bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value))),
        };
        let Some(arg) = find(command, name) else {
            let is_long = name.len() > 1 && name.chars().all(char::is_alphabetic);
            respelt.push(if is_long { format!("--{bare}") } else { word });
            continue;
        };
        match (arg.get_help_heading(), &first_own) {
            (Some(GENERIC), Some(own)) => {
                return Err(Usage(format!(
                    "-{name} is a generic option, so it must come before -{own}"
                ))
                .into());
            }
            (Some(STREAMING), None) => first_own = Some(name.to_owned()),
            _ => {}
        }
        let is_single = is_hadoops(arg) && matches!(arg.get_action(), ArgAction::Set);
        ensure!(!is_single || seen.insert(arg.get_id()), Usage(format!("-{name} is given twice")));

        let option = format!("{}{name}", if name.len() > 1 { "--" } else { "-" });
        let takes_one = arg.get_num_args().is_some_and(|count| count.max_values() == 1);
        match attached.map(str::to_owned).or_else(|| takes_one.then(|| words.next())?) {
            Some(value) => respelt.push(format!("{option}={}", unquoted(&value))),
            None => respelt.push(option),
        }
    }
    Ok(respelt)
}

fn is_hadoops(arg: &Arg) -> bool {
    matches!(arg.get_help_heading(), Some(GENERIC | STREAMING))
}

/// Hadoop's parser takes a pair of double quotes off a value.
fn unquoted(value: &str) -> &str {
    let inner = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| !inner.contains('"')).unwrap_or(value)
}

/// Takes out the properties such as `mrkit.keep.scratch=true`, and returns them as options.
pub fn own_properties(command: &Command, properties: &mut Properties) -> Result<Vec<String>> {
    let (own, mut options) = (properties.take_prefixed(OWN_PREFIX)?, Vec::new());
    for (property, value) in own.all() {
        let name = property[OWN_PREFIX.len()..].replace('.', "-");
        let arg = find(command, &name).filter(|arg| !is_hadoops(arg) && name.len() > 1);
        let arg = arg.with_context(|| Usage(format!("{property} names no option; see -help")))?;
        if arg.get_action().takes_values() {
            options.push(format!("--{name}={value}"));
        } else if own.flag(property)? == Some(true) {
            options.push(format!("--{name}"));
        }
    }
    Ok(options)
}
