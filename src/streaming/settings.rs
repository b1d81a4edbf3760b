//! The properties that tune the engine, and those that it cannot follow.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::classes::{self, Known};
use crate::driver::Settings;
use crate::format::properties::Properties;
use crate::job::{Codec, CommandSettings, CopySettings, SortSettings, Usage};
use crate::shuffle::Timeouts;

/// Linux starts no program that has a longer variable.
const MAX_VARIABLE_BYTES: usize = (128 << 10) - 2;

/// As for `--attempts`.
const MAX_ATTEMPTS: u32 = 100;

/// Properties that each task sets anew, although the configuration of an earlier job has them.
const PER_TASK: &[&str] = &[
    "mapreduce.job.id",
    "mapreduce.map.input.file",
    "mapreduce.map.input.length",
    "mapreduce.map.input.start",
    "mapreduce.task.attempt.id",
    "mapreduce.task.id",
    "mapreduce.task.ismap",
    "mapreduce.task.output.dir",
    "mapreduce.task.partition",
];

/// Properties that put Java code in the path of the records, each with the classes that are usual.
const HOOKS: &[(&str, Known<()>)] = &[
    ("mapreduce.input.pathFilter.class", &[]),
    ("mapred.map.runner.class", &[("streaming.PipeMapRunner", ()), ("mapred.MapRunner", ())]),
    ("mapred.output.committer.class", &[("mapred.FileOutputCommitter", ())]),
    ("stream.io.identifier.resolver.class", &[("streaming.io.IdentifierResolver", ())]),
    ("map.sort.class", &[("util.QuickSort", ()), ("util.HeapSort", ())]),
    ("mapreduce.job.map.output.collector.class", &[("mapred.MapTask$MapOutputBuffer", ())]),
    ("mapreduce.job.map.class", &[]),
    ("mapreduce.job.combine.class", &[]),
    ("mapreduce.job.reduce.class", &[]),
    ("mapreduce.job.partitioner.class", &[]),
    ("mapreduce.job.inputformat.class", &[]),
    ("mapreduce.job.outputformat.class", &[]),
];

/// Properties that let Hadoop finish a job without some of its records.
const TOLERANCES: &[&str] = &[
    "mapreduce.map.failures.maxpercent",
    "mapreduce.reduce.failures.maxpercent",
    "mapreduce.map.skip.maxrecords",
    "mapreduce.reduce.skip.maxgroups",
];

/// Refuses the properties that would change any result, and returns warnings of those that only
/// some failure or some file would make matter.
pub fn check(properties: &Properties) -> Result<Vec<String>> {
    HOOKS
        .iter()
        .try_for_each(|(name, usual)| classes::chosen(properties, name, usual).map(drop))?;
    for name in ["mapred.mapper.new-api", "mapred.reducer.new-api"] {
        let refusal = || Usage(format!("{name} is true, but Streaming has only the old API"));
        ensure!(properties.flag(name)? != Some(true), refusal());
    }
    let tolerances =
        TOLERANCES.iter().filter(|name| properties.word(name).is_some_and(|it| it != "0"));
    let consequence = "is not followed: a task that keeps failing fails the job";
    let mut warnings: Vec<_> = tolerances.map(|name| format!("{name} {consequence}")).collect();
    if ["map", "reduce"]
        .iter()
        .any(|it| properties.word(&format!("mapreduce.{it}.debug.script")).is_some())
    {
        warnings.push("debug scripts are not run: a failed task's stderr is shown instead".into());
    }
    // Many sites list LZO, whose files are refused where they are met.
    let is_unknown =
        |class: &&str| Codec::from_hadoop_class(class).is_none() && !class.contains("Lzo");
    let codecs = properties.list("io.compression.codecs").filter(is_unknown);
    warnings.extend(
        codecs.map(|class| {
            format!("mrkit has no equal for {class:?}: its files are read as they are")
        }),
    );
    Ok(warnings)
}

/// How map output is buffered, merged and copied.
pub fn sort(properties: &Properties) -> Result<SortSettings> {
    let usual = SortSettings::default();
    let share = |name: &str, least: f64, usual: f64| {
        anyhow::Ok(properties.number(name, least..=1.0)?.unwrap_or(usual))
    };
    let shuffle = |name: &str| format!("mapreduce.reduce.shuffle.{name}");
    let megabytes = properties.number("mapreduce.task.io.sort.mb", 1_usize..=2047)?;
    let min_spills = properties.number("mapreduce.map.combine.minspills", 0..)?;
    Ok(SortSettings {
        buffer: megabytes.map_or(usual.buffer, |megabytes| megabytes << 20),
        spill_percent: share("mapreduce.map.sort.spill.percent", 1e-6, usual.spill_percent)?,
        merge_factor: properties.number("mapreduce.task.io.sort.factor", 2..)?,
        combine_min_spills: min_spills.unwrap_or(usual.combine_min_spills),
        codec: classes::codec(properties, "mapreduce.map.output.compress")?,
        copy: CopySettings {
            fetchers: properties
                .number(&shuffle("parallelcopies"), 1..)?
                .unwrap_or(usual.copy.fetchers),
            memory_share: share(&shuffle("input.buffer.percent"), 0.0, usual.copy.memory_share)?,
            segment_share: share(&shuffle("memory.limit.percent"), 0.0, usual.copy.segment_share)?,
            merge_share: share(&shuffle("merge.percent"), 0.0, usual.copy.merge_share)?,
        },
    })
}

/// How tasks are tried and timed.
pub fn driver(properties: &Properties) -> Result<Settings> {
    let usual = Settings::default();
    let attempts = |side| {
        let wanted = properties.number(&format!("mapreduce.{side}.maxattempts"), 1..)?;
        anyhow::Ok(wanted.map(|wanted: u32| wanted.min(MAX_ATTEMPTS)))
    };
    let twins = |side| {
        anyhow::Ok(properties.flag(&format!("mapreduce.{side}.speculative"))?.or(Some(true)))
    };
    let time = |name| {
        let milliseconds = properties.number::<i64>(name, ..)?;
        anyhow::Ok(milliseconds.map(|it| Duration::from_millis(it.max(0) as u64)))
    };
    let period = |name| anyhow::Ok(time(name)?.filter(|time| !time.is_zero()));
    let slow_start =
        properties.number("mapreduce.job.reduce.slowstart.completedmaps", 0.0..=1.0)?;
    let fetch_failures = properties.number("mapreduce.reduce.shuffle.maxfetchfailures", 1..)?;
    Ok(Settings {
        map_attempts: attempts("map")?.unwrap_or(usual.map_attempts),
        reduce_attempts: attempts("reduce")?.unwrap_or(usual.reduce_attempts),
        speculate_maps: twins("map")?,
        speculate_reduces: twins("reduce")?,
        task_timeout: time("mapreduce.task.timeout")?.or(usual.task_timeout),
        slow_start: slow_start.unwrap_or(usual.slow_start),
        max_fetch_failures: fetch_failures.unwrap_or(usual.max_fetch_failures),
        shuffle: Timeouts {
            connect: period("mapreduce.reduce.shuffle.connect.timeout")?
                .unwrap_or(usual.shuffle.connect),
            read: period("mapreduce.reduce.shuffle.read.timeout")?.unwrap_or(usual.shuffle.read),
        },
        ..usual
    })
}

/// How commands are run. Their variables are every property, and then `own`.
pub fn commands(properties: &Properties, own: &[(String, String)]) -> Result<CommandSettings> {
    let limit = properties.number("stream.jobconf.truncate.limit", -1_i64..)?;
    let limit = limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
    let exported = properties.all().iter().filter(|(name, _)| !PER_TASK.contains(&name.as_str()));
    let exported = exported.map(|(name, value)| {
        let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        (name, value.chars().take(limit).collect::<String>())
    });
    let exported = exported.filter(|(name, value)| name.len() + value.len() <= MAX_VARIABLE_BYTES);
    let added = properties.get("stream.addenvironment").unwrap_or_default().split(' ');
    let added =
        added.filter_map(|it| it.split_once('=')).map(|(name, it)| (name.into(), it.into()));
    let own = own.iter().map(|(name, value)| Ok((name.clone(), properties.expand(value)?)));
    let env = exported.chain(added).chain(own.collect::<Result<Vec<_>>>()?);
    let tolerates = properties.flag("stream.non.zero.exit.is.failure")? == Some(false);
    Ok(CommandSettings {
        env: env.map(|(name, value)| (OsString::from(name), OsString::from(value))).collect(),
        ok_exit: (1..=u8::MAX).filter(|_| tolerates).collect(),
        reporter_prefix: properties.get("stream.stderr.reporter.prefix").map(str::to_owned),
    })
}
