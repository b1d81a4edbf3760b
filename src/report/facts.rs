//! A job in words, and all of its status as text.

use bytesize::ByteSize;

use super::words::{count, date, span};
use super::{Record, Table, advise, progress_rows};
use crate::driver::Outline;
use crate::job::Escaped;

/// The ways of failing that are told in full.
const FAILURES_SHOWN: usize = 10;

/// What a job reads, runs and writes, each under its name. `output` is `None` for stdout.
pub fn outline(outline: &Outline, output: Option<&str>) -> Vec<(&'static str, String)> {
    let mut input = outline.input.clone();
    if let more @ 1.. = (outline.files + outline.pipes).saturating_sub(1) {
        input += &format!(" and {more} more");
    }
    if outline.files > 0 {
        input += &format!(", {} in {}", ByteSize(outline.bytes), count(outline.splits, "split"));
    }
    if outline.pipes > 0 {
        input += &format!(", {} cut as it arrives", count(outline.pipes, "pipe"));
    }
    let parts = match outline.partitions {
        0 => "from the maps".to_owned(),
        partitions => count(partitions as usize, "partition"),
    };
    let facts = [
        ("input", Some(input)),
        ("mapper", outline.mapper.clone()),
        ("combiner", outline.combiner.clone()),
        ("reducer", outline.reducer.clone()),
        ("output", Some(format!("{}, {parts}", output.unwrap_or("standard output")))),
    ];
    facts.into_iter().filter_map(|(name, text)| Some((name, text?))).collect()
}

pub(super) fn facts(record: &Record) -> Vec<(&'static str, String)> {
    let job = &record.submitted;
    let mut facts = vec![
        ("started", format!("{} on {}, in {}", date(job.job.submitted), job.host, job.folder)),
        ("time", span(record.elapsed)),
    ];
    facts.extend(outline(&job.outline, job.output.as_deref()));
    let failed = record.attempts.iter().filter(|attempt| attempt.has_failed()).count();
    let (maps, reduces) = (count(record.maps.len(), "map"), count(record.reduce_tasks(), "reduce"));
    let attempts = count(record.attempts.len(), "attempt");
    facts.push(("tasks", format!("{maps} and {reduces}; {attempts}, of which {failed} failed")));
    if record.kept > 0 {
        facts.push(("kept", format!("{} for --resume", ByteSize(record.kept))));
    }
    facts
}

/// The job's error, and then each other way in which attempts have failed.
pub(super) fn failures(record: &Record) -> Vec<String> {
    let error = record.state.error();
    let replay = record.replay.as_ref().map(|line| format!("\n  replay: {}", line.trim_end()));
    let error = error.map(|error| error.to_owned() + &replay.unwrap_or_default());
    let mut others = record.failures();
    others.retain(|it| !error.as_ref().is_some_and(|error| error.contains(&it.trouble.headline())));
    let untold = others.len().saturating_sub(FAILURES_SHOWN);
    let others = others.iter().take(FAILURES_SHOWN).map(|failure| {
        let (first, cause) = (failure.attempts[0], failure.trouble.cause());
        let others = match failure.attempts.len() - 1 {
            0 => String::new(),
            more => format!(" and {}", count(more, "other attempt")),
        };
        format!("{} on {}{others} failed: {cause}", first.id, record.hosts[first.host].name)
    });
    let rest = (untold > 0).then(|| format!("and {}", count(untold, "rarer cause")));
    error.into_iter().chain(others).chain(rest).collect()
}

/// What `mr-job status` prints. Only a `full` one has every table.
pub fn status(record: &Record, full: bool) -> String {
    let lines = |lines: Vec<String>| {
        String::from_iter(lines.iter().map(|line| format!("{}\n", Escaped(line.trim_end()))))
    };
    let (job, state) = (&record.submitted, record.state.name());
    let mut sections = vec![lines(vec![format!("{} ({}): {state}", job.job, job.name)])];
    sections
        .extend(failures(record).iter().map(|text| lines(text.lines().map(Into::into).collect())));
    sections.extend(record.progress.as_ref().map(progress_rows).map(lines));
    sections.push(lines(
        advise(record).iter().map(|advice| format!("slow: {}", advice.text)).collect(),
    ));
    sections
        .push(lines(facts(record).iter().map(|(name, text)| format!("{name:9}{text}")).collect()));

    let (parts, total) = (record.parts(), record.partitioned_bytes());
    let mut tables = vec![Table::of_hosts(record), Table::of_keys(&parts, total)];
    if full {
        tables.extend([
            Table::of_parts(&parts, total),
            Table::of_slowest(record),
            Table::of_counters(record),
        ]);
    }
    tables.retain(|table| !table.rows.is_empty());
    sections.extend(tables.iter().map(|table| format!("{}\n{table}", table.title)));
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}
