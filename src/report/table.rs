//! The tables that both a job's status and its page show.

use std::cmp::Reverse;
use std::fmt;

use bytesize::ByteSize;

use super::words::{age, grouped, percent, span};
use super::{Attempt, Part, Record};
use crate::job::{Escaped, TaskKind, excerpt};

/// The rows of a table that shows only the largest.
const LARGEST: usize = 10;

/// Rows of text, any of which may be a user's.
#[derive(Debug)]
pub struct Table {
    /// What it shows.
    pub title: &'static str,
    /// The names of the columns. Those of figures start with `>`.
    columns: &'static [&'static str],
    /// The cells.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    fn new<const N: usize>(
        title: &'static str,
        columns: &'static [&'static str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        Self { title, columns, rows: rows.into_iter().map(Vec::from).collect() }
    }

    /// The name of each column, and whether it holds figures.
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, bool)> {
        self.columns.iter().map(|name| (name.trim_start_matches('>'), name.starts_with('>')))
    }

    pub(super) fn of_hosts(record: &Record) -> Self {
        let mut totals = vec![[0; 4]; record.hosts.len()];
        for attempt in &record.attempts {
            let [attempts, failed, bytes, time] = &mut totals[attempt.host];
            *attempts += 1;
            *failed += u64::from(attempt.has_failed());
            if attempt.id.task.kind == TaskKind::Map && attempt.has_succeeded() {
                (*bytes, *time) = (*bytes + attempt.bytes, *time + attempt.work_time());
            }
        }
        let mut hosts = Vec::from_iter(record.hosts.iter().zip(totals));
        hosts.sort_by_key(|(host, _)| host.rank());
        let rows = hosts.into_iter().map(|(host, [attempts, failed, bytes, time])| {
            let rate = (bytes * 1000).checked_div(time).map(|rate| format!("{}/s", size(rate)));
            [
                host.name.clone(),
                grouped(host.slots),
                size(host.memory as u64),
                grouped(attempts),
                grouped(failed),
                size(bytes),
                rate.unwrap_or_default(),
                host.trouble.clone().unwrap_or_default(),
            ]
        });
        let columns =
            &["host", ">slots", ">memory", ">attempts", ">failed", ">mapped", ">map rate", ""];
        Self::new("Hosts", columns, rows)
    }

    pub(super) fn of_parts(parts: &[Part], total: u64) -> Self {
        let rows = parts.iter().take(LARGEST).map(|part| {
            let Part { number, bytes, records, time, .. } = *part;
            [number.to_string(), size(bytes), percent(bytes, total), grouped(records), span(time)]
        });
        Self::new(
            "Largest partitions",
            &[">partition", ">size", ">share", ">records", ">time"],
            rows,
        )
    }

    pub(super) fn of_keys(parts: &[Part], total: u64) -> Self {
        let keys = parts.iter().flat_map(|part| part.heavy.iter().map(|key| (part.number, key)));
        let mut keys = Vec::from_iter(keys);
        keys.sort_by_key(|(_, key)| Reverse(key.bytes));
        let rows = keys.into_iter().take(LARGEST).map(|(part, heavy)| {
            let key = excerpt(heavy.key.as_bytes());
            [part.to_string(), size(heavy.bytes), percent(heavy.bytes, total), key]
        });
        Self::new("Heavy keys", &[">partition", ">about", ">share", "key"], rows)
    }

    pub(super) fn of_slowest(record: &Record) -> Self {
        let mut attempts = Vec::from_iter(&record.attempts);
        attempts.sort_by_key(|attempt| Reverse(attempt.work_time()));
        let row = |attempt: &Attempt| {
            let (time, host) = (attempt.work_time(), record.hosts[attempt.host].name.clone());
            let awaited = Some(percent(attempt.awaited, time)).filter(|_| attempt.awaited > 0);
            let (input, result) = (size(attempt.bytes), attempt.result().into());
            [attempt.id.to_string(), host, input, span(time), awaited.unwrap_or_default(), result]
        };
        let columns = &["attempt", "host", ">input", ">time", ">in command", "result"];
        Self::new("Slowest attempts", columns, attempts.into_iter().take(LARGEST).map(row))
    }

    pub(super) fn of_counters(record: &Record) -> Self {
        let row =
            |(group, name, value): (&str, &str, i64)| [group.into(), name.into(), grouped(value)];
        Self::new("Counters", &["group", "counter", ">value"], record.counters.iter().map(row))
    }
}

/// A row for each job.
pub fn job_list(records: &[Record]) -> Table {
    const SHOWN: usize = 40;
    let row = |record: &Record| {
        let (job, outline) = (&record.submitted, &record.submitted.outline);
        let programs = [("-m", &outline.mapper), ("-r", &outline.reducer)];
        let programs = programs.into_iter().filter_map(|(flag, text)| Some([flag, text.as_ref()?]));
        let words = Vec::from_iter([&*job.name].into_iter().chain(programs.flatten()));
        let mut what = words.join(" ");
        if let Some((cut, _)) = what.char_indices().nth(SHOWN) {
            what.replace_range(cut.., "...");
        }
        let (started, state) =
            (format!("{} ago", span(age(job.job.submitted))), record.state.name());
        [job.job.to_string(), state.into(), started, span(record.elapsed), what]
    };
    Table::new("Jobs", &["job", "state", ">started", ">took", "what"], records.iter().map(row))
}

fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

/// Aligned columns under their names.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |row: &Vec<String>| row.iter().map(|cell| Escaped(cell).to_string()).collect();
        let names = Vec::from_iter(self.columns().map(|(name, _)| name.to_uppercase()));
        let rows: Vec<Vec<String>> =
            [names].into_iter().chain(self.rows.iter().map(shown)).collect();
        let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let widths = Vec::from_iter((0..self.columns.len()).filter_map(widest));
        for row in &rows {
            let cells = row.iter().zip(self.columns()).zip(&widths);
            let cells = cells.map(|((cell, (_, is_figure)), width)| match is_figure {
                true => format!("{cell:>width$}"),
                false => format!("{cell:width$}"),
            });
            writeln!(f, "{}", Vec::from_iter(cells).join("  ").trim_end())?;
        }
        Ok(())
    }
}
