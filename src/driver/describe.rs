//! A job in Hadoop's terms, for `job.xml` and `job.split`.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;

use super::{Outline, Settings};
use crate::format::job_split::FileSplit;
use crate::format::job_xml;
use crate::input::Split;
use crate::job::{Codec, Job, REDACTED, Secrets};
use crate::storage::{Location, Volume};

/// The value of a property whose name has one of these is not put on record.
const SECRETIVE: [&str; 7] =
    ["secret", "password", "token", "credential", "access.key", "account.key", "env"];

pub(super) fn job_xml(
    job: &Job,
    outline: &Outline,
    output: Option<&Location>,
    settings: &Settings,
) -> String {
    let (logic, sort) = (&job.logic, &job.sort);
    let text = |value: &dyn ToString| Some(value.to_string());
    let class = |codec: Option<Codec>| {
        codec.map(|codec| codec.hadoop_class().unwrap_or(codec.name()).into())
    };
    let known = [
        ("mapreduce.job.id", text(&job.id)),
        ("mapreduce.job.name", text(&job.name)),
        ("mapreduce.job.reduces", text(&logic.reducers)),
        ("mapreduce.job.reduce.slowstart.completedmaps", text(&settings.slow_start)),
        ("mapreduce.map.maxattempts", text(&settings.map_attempts)),
        ("mapreduce.map.output.compress", text(&sort.codec.is_some())),
        ("mapreduce.map.output.compress.codec", class(sort.codec)),
        ("mapreduce.map.sort.spill.percent", text(&sort.spill_percent)),
        ("mapreduce.output.fileoutputformat.compress", text(&job.output_codec.is_some())),
        ("mapreduce.output.fileoutputformat.compress.codec", class(job.output_codec)),
        ("mapreduce.output.fileoutputformat.outputdir", output.map(Location::to_string)),
        ("mapreduce.reduce.maxattempts", text(&settings.reduce_attempts)),
        ("mapreduce.reduce.shuffle.parallelcopies", text(&sort.copy.fetchers)),
        ("mapreduce.task.io.sort.factor", sort.merge_factor.map(|factor| factor.to_string())),
        ("mapreduce.task.io.sort.mb", text(&sort.buffer.div_ceil(1 << 20))),
        ("mapreduce.task.timeout", text(&settings.task_timeout.unwrap_or_default().as_millis())),
        ("mrkit.key", logic.key.clone()),
        ("mrkit.sort.by", logic.sort_by.clone()),
        ("stream.combine.streamprocessor", outline.combiner.clone()),
        ("stream.map.streamprocessor", outline.mapper.clone()),
        ("stream.reduce.streamprocessor", outline.reducer.clone()),
    ];
    let mut properties: BTreeMap<_, _> =
        known.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    let secrets = Secrets::of(&job.commands);
    for (name, value) in &job.properties {
        let is_secret = SECRETIVE.iter().any(|word| name.to_ascii_lowercase().contains(word));
        let value = secrets.conceal_word(if is_secret { REDACTED } else { value }.into());
        properties.insert(name, value.display().to_string());
    }
    job_xml::encode(properties)
}

pub(super) fn file_split(split: &Split) -> FileSplit {
    let scheme: &[u8] = if split.location.volume == Volume::Local { b"file:" } else { b"" };
    let path = [scheme, &split.location.to_os_string().into_vec()].concat().into();
    let hosts = split.hosts.iter().map(|host| host.as_str().into()).collect();
    FileSplit { path, start: split.start, length: split.length, hosts }
}
