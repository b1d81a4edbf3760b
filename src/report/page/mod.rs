//! A job's report: one HTML page that has no script and loads nothing.
//!
//! Whatever is not a literal here goes into the page through [`Text`].

mod timeline;

use std::fmt::{self, Display, Write};

use bytesize::ByteSize;

use super::facts::{facts, failures};
use super::words::{grouped, share};
use super::{Part, Record, Table, advise, progress_rows};
use crate::job::Escaped;

/// Past this many partitions, a column stands for the largest of several.
const MOST_COLUMNS: u32 = 200;

/// The page for a job, running or finished.
pub fn page(record: &Record) -> impl Display {
    fmt::from_fn(|f| {
        let (job, state) = (&record.submitted, record.state.name());
        let (id, name, style) = (job.job, Text(&job.name), include_str!("style.css"));
        write!(
            f,
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{name}, {id}: {state}</title>\n<style>\n{style}</style>\n\
             <h1><bdi>{name}</bdi> <span class=\"state {state}\">{state}</span> <small>{id}</small></h1>\n"
        )?;
        write_summary(f, record)?;
        timeline::write(f, record)?;

        let (parts, total) = (record.parts(), record.partitioned_bytes());
        f.write_str("<div class=\"cards\">\n")?;
        write_sizes(f, &parts, job.outline.partitions)?;
        let tables = [
            Table::of_keys(&parts, total),
            Table::of_parts(&parts, total),
            Table::of_slowest(record),
            Table::of_hosts(record),
            Table::of_counters(record),
        ];
        tables.iter().filter(|it| !it.rows.is_empty()).try_for_each(|it| write_table(f, it))?;
        f.write_str("</div>\n</html>\n")
    })
}

fn write_summary(f: &mut fmt::Formatter, record: &Record) -> fmt::Result {
    let failures = failures(record).into_iter().map(|text| ("failure", text));
    let progress = record.progress.as_ref().map(|it| ("progress", progress_rows(it).join("\n")));
    for (class, text) in failures.chain(progress) {
        writeln!(f, "<pre class=\"{class}\">")?;
        text.lines().try_for_each(|line| writeln!(f, "{}", Text(line)))?;
        f.write_str("</pre>\n")?;
    }
    for advice in advise(record) {
        writeln!(f, "<p class=\"advice\"><b>Slow:</b> {}</p>", Text(&advice.text))?;
    }
    f.write_str("<dl>\n")?;
    for (name, text) in facts(record) {
        writeln!(f, "<dt>{name}</dt><dd>{}</dd>", Text(&text))?;
    }
    f.write_str("</dl>\n")
}

/// A column for each partition. `parts` are in descending order of size.
fn write_sizes(f: &mut fmt::Formatter, parts: &[Part], partitions: u32) -> fmt::Result {
    let Some(largest) = parts.first().filter(|_| partitions > 1) else { return Ok(()) };
    let each = partitions.div_ceil(MOST_COLUMNS);
    let mut columns = vec![None; partitions.div_ceil(each) as usize];
    for part in parts {
        if let Some(column) = columns.get_mut((part.number / each) as usize) {
            column.get_or_insert(part);
        }
    }
    f.write_str("<section><h2>Partition sizes</h2>\n<div class=\"sizes\">")?;
    for column in columns {
        match column {
            Some(&Part { number, bytes, .. }) => {
                let (height, size) = (100.0 * share(bytes, largest.bytes), ByteSize(bytes));
                write!(
                    f,
                    "<i style=\"height:{height:.1}%\" title=\"partition {number}: {size}\"></i>"
                )?;
            }
            None => f.write_str("<i class=\"unknown\"></i>")?,
        }
    }
    write!(f, "</div>\n<p class=\"note\">Partitions 0 to {}", grouped(partitions - 1))?;
    if each > 1 {
        write!(f, ", the largest of every {each}")?;
    }
    writeln!(f, ". The tallest is {}.</p></section>", ByteSize(largest.bytes))
}

fn write_table(f: &mut fmt::Formatter, table: &Table) -> fmt::Result {
    let class = |is_figure| if is_figure { " class=\"figure\"" } else { "" };
    write!(f, "<section><h2>{}</h2>\n<table>\n<tr>", table.title)?;
    for (name, is_figure) in table.columns() {
        write!(f, "<th{}>{name}</th>", class(is_figure))?;
    }
    for row in &table.rows {
        f.write_str("</tr>\n<tr>")?;
        for (cell, (_, is_figure)) in row.iter().zip(table.columns()) {
            write!(f, "<td{}>{}</td>", class(is_figure), Text(cell))?;
        }
    }
    f.write_str("</tr>\n</table></section>\n")
}

/// Text that stays text, in an element or in a quoted attribute.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(self.0).to_string().chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            _ => f.write_char(character),
        })
    }
}
