//! Usual mistakes that fail nothing, and would give a wrong result without a word.

use bstr::ByteSlice;

use crate::driver::Submission;
use crate::input::Split;
use crate::job::{Logic, Program};

/// Built-in reducers that have a namesake on most systems, which reduces nothing.
const NAMESAKES: [&str; 3] = ["sum", "last", "top"];

/// A warning if a built-in lacks its colon, so that another program is about to run.
pub(super) fn missing_colon(logic: &Logic) -> Option<String> {
    let name = logic.combiner.iter().chain(&logic.reducer).find_map(|program| {
        let Program::Command(text) = program else { return None };
        text.to_str()?.split_whitespace().next().filter(|name| NAMESAKES.contains(name))
    })?;
    Some(format!("warning: {name} is a command of the system's; the built-in is :{name}"))
}

/// A warning if a CSV file is about to be read as lines, unless that does no harm.
pub(super) fn misread_csv(Submission { job, plan, .. }: &Submission) -> Option<String> {
    let is_csv = |split: &&Split| {
        let name = split.location.path().file_name().unwrap_or_default().to_ascii_lowercase();
        name.as_encoded_bytes().split_str(".").skip(1).take(2).any(|suffix| suffix == b"csv")
    };
    let mut splits = plan.splits.iter().filter(is_csv);
    let split = match job.logic.mapper {
        // A command may know CSV, but only the first split of a file starts with the header.
        Some(Program::Command(_)) => splits.find(|split| split.start > 0),
        _ => splits.next(),
    }?;
    Some(format!(
        "warning: {} is read as lines, with no header and no quoting; add --format csv, or \
         --format lines if that is meant",
        split.location
    ))
}
