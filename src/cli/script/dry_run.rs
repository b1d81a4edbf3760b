//! What `--dry-run` prints: the plan, in comments, and a script that does the same.

use std::path::Path;

use anyhow::Result;
use bytesize::ByteSize;

use super::{Script, absolute, quote};
use crate::cli::{fetch, map, merge, reduce};
use crate::driver::{Outline, OutputFolder, Submission, scratch_warning};
use crate::job::{Codec, Escaped};
use crate::report::{self, count};
use crate::storage::Volume;
use crate::worker::Offer;

/// What the job would read and write, and what `hosts` have for it.
pub fn plan_in_comments(
    outline: &Outline,
    output: Option<&OutputFolder>,
    hosts: &[(String, Result<Offer>)],
) -> String {
    let output = output.map(|folder| folder.location.to_string());
    let mut facts = report::outline(outline, output.as_deref());
    facts.push(("scratch", scratch_needed(outline)));
    let offers = hosts.iter().filter_map(|(_, offer)| offer.as_ref().ok());
    let slots: u64 = offers.map(|offer| offer.slots as u64).sum();
    for (name, offer) in hosts {
        let (text, warning) = match offer {
            Ok(offer) => {
                let needed = outline.least_scratch / slots * offer.slots as u64;
                (describe(offer), scratch_warning(offer, needed))
            }
            Err(error) => (format!("cannot be used: {error:#}"), None),
        };
        facts.push(("host", format!("{name}: {text}")));
        facts.extend(warning.map(|warning| ("warning", warning)));
    }
    if hosts.is_empty() {
        facts.push(("hosts", "as the resource manager grants them".to_owned()));
    }
    facts.iter().map(|(name, text)| format!("# {name:9}{}\n", Escaped(text))).collect()
}

fn scratch_needed(outline: &Outline) -> String {
    let (size, least) = (ByteSize(outline.bytes), ByteSize(outline.least_scratch));
    match outline.partitions {
        0 => "none is needed for map output".to_owned(),
        _ if outline.least_scratch > 0 => format!("needs at least {least}"),
        _ if outline.combines => format!("needs little if keys repeat, or else about {size}"),
        _ => format!("needs all that the mapper emits: {size} if that is as much as it reads"),
    }
}

fn describe(offer: &Offer) -> String {
    let (slots, memory) = (count(offer.slots, "slot"), ByteSize(offer.memory as u64));
    let (free, kind) =
        (ByteSize(offer.room.free), if offer.room.in_memory { " (in memory)" } else { "" });
    format!("{slots}, a budget of {memory}, {free} free in {}{kind}", offer.scratch_roots())
}

impl Script {
    /// A script for bash that gives the job's result on this machine.
    pub fn whole(&self, submission: &Submission) -> String {
        let Submission { job, output, .. } = submission;
        let roots = self.flags.iter().filter(|flag| flag.name == "scratch");
        let root = roots.filter_map(|flag| flag.value.as_ref()).find(|it| Path::new(it).is_dir());
        let scratch = root.map_or(r#""${TMPDIR:-/var/tmp}""#.to_owned(), |it| quote(absolute(it)));
        let mut lines = vec![
            "set -euo pipefail".to_owned(),
            format!("work=$(mktemp -d -p {scratch})"),
            r#"trap 'rm -rf "$work"' EXIT"#.to_owned(),
        ];
        lines.extend(self.furnish(r#"mktemp -d -p "$work""#));

        let suffix = job.output_codec.map_or("", Codec::suffix);
        match output {
            Some(folder) if folder.location.volume == Volume::Local => {
                lines.extend(self.write_parts(folder, job.logic.reducers, suffix));
            }
            Some(_) => {
                lines.push("# Stages write only local files, so this prints.".to_owned());
                lines.push(self.print(job.logic.reducers));
            }
            None => lines.push(self.print(job.logic.reducers)),
        }
        lines.join("\n") + "\n"
    }

    fn print(&self, partitions: u32) -> String {
        match partitions {
            0 => pipeline(self.map_all()),
            _ => {
                pipeline(self.merge_all().into_iter().chain([self.stage::<reduce::Args>("", &[])]))
            }
        }
    }

    fn merge_all(&self) -> Vec<String> {
        let merge =
            self.stage::<merge::Args>(r#"-o "$work/file.out""#, &["combiner", "env", "ok-exit"]);
        self.spill_all(r#""$work""#).into_iter().chain([merge]).collect()
    }

    fn write_parts(&self, output: &OutputFolder, partitions: u32, suffix: &str) -> Vec<String> {
        let folder = quote(absolute(output.location.path()));
        let mut lines = vec![format!("out={folder}"), r#"mkdir -p "$out""#.to_owned()];
        lines.push(match output.overwrite {
            true => r#"rm -f "$out"/_SUCCESS "$out"/part-*"#.to_owned(),
            false => "set -o noclobber".to_owned(),
        });
        let part = format!(r#">"$out/part-$(printf %05d "$n"){suffix}""#);
        match partitions {
            0 if self.has_pipes => lines.push(format!("n=0\n{} {part}", self.print(0))),
            0 => {
                let map = self.stage_of_splits::<map::Args>(r#"--first-split "$n" <<<"$split""#);
                lines.push(format!("n=0\n{} | while IFS= read -r split; do", self.split()));
                lines.push(format!("    {map} {part}\n    n=$((n + 1))\ndone"));
            }
            _ => {
                let fetch =
                    self.stage::<fetch::Args>(r#"-p "$n" -d "$work/$n" "$work/file.out""#, &[]);
                let reduce = self.stage::<reduce::Args>("", &[]);
                lines.push(format!("{} >/dev/null", pipeline(self.merge_all())));
                lines.push(format!("for n in {{0..{}}}; do", partitions - 1));
                lines.push(format!("    {fetch} |\n        {reduce} {part}\ndone"));
            }
        }
        lines.push(r#"touch "$out/_SUCCESS""#.to_owned());
        lines
    }
}

fn pipeline(commands: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(commands).join(" |\n    ")
}
