//! The timeline: for each host, lanes of attempts, coloured by phase.

use std::cmp::Reverse;
use std::fmt;

use bytesize::ByteSize;

use super::Text;
use crate::job::TaskKind;
use crate::report::words::{grouped, share, span};
use crate::report::{Attempt, Record};

/// A browser stays quick with this many bars.
const MOST_BARS: usize = 25_000;
const ZOOMS: [u32; 4] = [1, 4, 16, 64];
/// Lanes get thinner, between these heights in pixels, until all fit in [`HEIGHT`].
const LANE_HEIGHTS: (usize, usize) = (4, 18);
const HEIGHT: usize = 600;

pub(super) fn write(f: &mut fmt::Formatter, record: &Record) -> fmt::Result {
    let mut shown = Vec::from_iter(&record.attempts);
    shown.sort_by_key(|attempt| Reverse((attempt.has_failed(), attempt.end - attempt.start)));
    shown.truncate(MOST_BARS);
    let hosts = lay_out(&shown, record.hosts.len());
    let lanes: usize = hosts.iter().map(Vec::len).sum();
    let lane_height = (HEIGHT / lanes.max(1)).clamp(LANE_HEIGHTS.0, LANE_HEIGHTS.1);

    f.write_str(
        "<section class=\"timeline\"><h2>Timeline</h2>\n<span class=\"note\">Zoom</span>\n",
    )?;
    for zoom in ZOOMS {
        let checked = if zoom == 1 { " checked" } else { "" };
        write!(f, "<input type=\"radio\" name=\"zoom\" id=\"x{zoom}\"{checked}>")?;
        writeln!(f, "<label for=\"x{zoom}\">{zoom}&times;</label>")?;
    }
    for phase in ["map", "shuffle", "reduce", "failed", "stopped"] {
        writeln!(f, "<span class=\"legend\"><i class=\"{phase}\"></i>{phase}</span>")?;
    }
    writeln!(f, "<div class=\"view\"><div class=\"chart\" style=\"--lane:{lane_height}px\">")?;
    write_axis(f, record.elapsed)?;
    let mut hosts = Vec::from_iter(record.hosts.iter().zip(hosts));
    hosts.sort_by_key(|(host, _)| host.rank());
    for (host, lanes) in hosts {
        write!(f, "<div class=\"host\"><bdi title=\"{0}\">{0}</bdi><div>", Text(&host.name))?;
        for lane in lanes {
            f.write_str("<div class=\"lane\">\n")?;
            lane.into_iter().try_for_each(|attempt| write_bar(f, attempt, record.elapsed))?;
            f.write_str("</div>")?;
        }
        f.write_str("</div></div>\n")?;
    }
    f.write_str("</div></div>\n")?;
    if shown.len() < record.attempts.len() {
        let (shown, all) = (grouped(shown.len()), grouped(record.attempts.len()));
        writeln!(
            f,
            "<p class=\"note\">Of {all} attempts, {shown} are shown: failures, then the longest.</p>"
        )?;
    }
    f.write_str("</section>\n")
}

/// For each host, lanes of attempts that do not overlap.
fn lay_out<'a>(attempts: &[&'a Attempt], hosts: usize) -> Vec<Vec<Vec<&'a Attempt>>> {
    let (mut attempts, mut hosts) = (attempts.to_vec(), vec![Vec::<Vec<&Attempt>>::new(); hosts]);
    attempts.sort_by_key(|attempt| (attempt.start, attempt.end));
    for attempt in attempts {
        let lanes = &mut hosts[attempt.host];
        let free = lanes.iter_mut().filter(|lane| lane[lane.len() - 1].end <= attempt.start);
        match free.min_by_key(|lane| lane[lane.len() - 1].id.task.kind != attempt.id.task.kind) {
            Some(lane) => lane.push(attempt),
            None => lanes.push(vec![attempt]),
        }
    }
    hosts
}

/// A row of ticks for each zoom, of which the style sheet shows one.
fn write_axis(f: &mut fmt::Formatter, elapsed: u64) -> fmt::Result {
    const SECONDS: [u64; 14] = [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 21600, 86400];
    const MILLIS: [u64; 8] = [1, 2, 5, 10, 20, 50, 100, 500];
    for zoom in ZOOMS {
        let least = elapsed / (10 * u64::from(zoom));
        // From 10 s on, `span` tells only whole seconds apart.
        let fine =
            MILLIS.into_iter().filter(|&step| elapsed < 1000 || elapsed < 10_000 && step >= 100);
        let mut steps = fine.chain(SECONDS.map(|seconds| seconds * 1000));
        let step = steps.find(|&step| step > least).unwrap_or(least);
        write!(f, "<div class=\"axis x{zoom}\">")?;
        for time in (0..elapsed).step_by(step as usize) {
            let label = if time == 0 { "0".into() } else { span(time).replace(".0s", "s") };
            write!(f, "<span style=\"left:{:.3}%\">{label}</span>", 100.0 * share(time, elapsed))?;
        }
        f.write_str("</div>\n")?;
    }
    Ok(())
}

fn write_bar(f: &mut fmt::Formatter, attempt: &Attempt, elapsed: u64) -> fmt::Result {
    let length = attempt.end - attempt.start;
    let class = match attempt.id.task.kind {
        _ if attempt.has_failed() => "failed",
        _ if attempt.ending.is_some() && !attempt.has_succeeded() => "stopped",
        TaskKind::Map => "map",
        TaskKind::Reduce => "reduce",
    };
    let [left, width] = [attempt.start, length].map(|time| 100.0 * share(time, elapsed));
    write!(f, "<i class=\"{class}\" style=\"left:{left:.4}%;width:{width:.4}%")?;
    if class == "reduce" {
        write!(f, ";--copy:{:.1}%", 100.0 - 100.0 * share(attempt.work_time(), length))?;
    }
    let (size, time) = (ByteSize(attempt.bytes), span(length));
    writeln!(f, "\" title=\"{}: {}, {size}, {time}\"></i>", attempt.id, attempt.result())
}
