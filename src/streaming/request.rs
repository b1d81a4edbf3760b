//! From Streaming's options and properties to a job that the driver can run.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::application::{self, Translation, class_property};
use super::cache::Cache;
use super::command::on_path;
use super::input::{self, INPUT_FORMAT, READER};
use super::output::{OUTPUT_FORMAT, OutputFormat};
use super::{classes, paths, settings};
use crate::driver::{OutputFolder, Settings, Submission};
use crate::format::properties::Properties;
use crate::input::Plan;
use crate::job::{InputFormat, Job, JobId, Logic, Shape};
use crate::program::process::Role;

const INPUTS: &str = "mapreduce.input.fileinputformat.inputdir";
const ROLES: [Role; 3] = [Role::Mapper, Role::Combiner, Role::Reducer];

/// The job was well formed, but could not be started: Hadoop's exit status 5.
#[derive(Debug, thiserror::Error)]
#[error("cannot launch the job")]
pub struct NotSubmitted;

/// Streaming's own options, each under the name that it has on the command line.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Lists of patterns.
    pub input: Vec<String>,
    /// The output folder.
    pub output: String,
    /// The mapper, the combiner and the reducer: each a class or a command.
    pub programs: [Option<String>; 3],
    /// The number of reducers.
    pub num_reduce_tasks: Option<u32>,
    /// A class.
    pub input_format: Option<String>,
    /// A class.
    pub output_format: Option<String>,
    /// A class.
    pub partitioner: Option<String>,
    /// A class, and then settings such as `,begin=<r>`.
    pub input_reader: Option<String>,
    /// The framing of all four pipes.
    pub io: Option<String>,
    /// Variables for the commands.
    pub cmdenv: Vec<(String, String)>,
    /// Whether a task that writes nothing leaves no part.
    pub lazy_output: bool,
    /// Files to ship, by whose own paths a command may start.
    pub file: Vec<String>,
    /// Other files to ship.
    pub files: Vec<String>,
    /// Archives to unpack and ship.
    pub archives: Vec<String>,
}

/// A checked job, whose input has not been looked at yet.
pub struct Request {
    options: Options,
    properties: Properties,
    translation: Translation,
    cache: Cache,
    /// What the user should be told.
    pub warnings: Vec<String>,
}

impl Request {
    /// Sets the properties that `options` stand for, checks them all, and gathers the files.
    pub fn new(mut properties: Properties, options: Options) -> Result<Self> {
        let mut cache = gather(&properties.expanded()?, &options)?;
        set_formats(&mut properties, &options);
        set_programs(&mut properties, &options, &cache);
        let commands = ROLES.into_iter().filter_map(|role| application::command(&properties, role));
        let named: Vec<_> = commands.flat_map(|command| cache.add_named(&command)).collect();
        if !named.is_empty() {
            // So that a job is not resumed with another version of these.
            properties.set("stream.named.files", format!("{named:?}"));
        }
        properties.set_default("mapreduce.job.name", "streamjob");
        let properties = properties.expanded()?;
        let (warnings, translation) =
            (settings::check(&properties)?, Translation::of(&properties)?);
        Ok(Self { options, properties, translation, cache, warnings })
    }

    /// How the properties say that the job is to be run.
    pub fn settings(&self) -> Result<Settings> {
        settings::driver(&self.properties)
    }

    /// Finds and splits the input. The request must outlive the job, whose files it holds.
    pub fn submission(&self, overwrite: bool) -> Result<Submission> {
        let Self { options, translation, .. } = self;
        let mut properties = self.properties.clone();
        let listed = properties.word(INPUTS).into_iter();
        let inputs = listed.chain(options.input.iter().map(String::as_str));
        let inputs = inputs.map(|it| properties.expand(it)).collect::<Result<Vec<_>>>()?;
        let location = paths::resolve(&properties, &properties.expand(&options.output)?)?;
        let splits = input::list(&properties, &translation.input, &inputs)
            .and_then(|files| translation.input.splits(&properties, &files))
            .context(NotSubmitted)?;

        let uris =
            input::patterns(&inputs).map(|it| Ok(paths::uri(&paths::resolve(&properties, it)?)));
        let uris = uris.collect::<Result<Vec<_>>>()?.join(std::ffi::OsStr::new(","));
        let reducers = application::reducers(&properties)?;
        properties.set(INPUTS, uris.to_string_lossy());
        properties.set(
            "mapreduce.output.fileoutputformat.outputdir",
            paths::uri(&location).to_string_lossy(),
        );
        properties.set("mapreduce.job.maps", splits.len().to_string());
        properties.set("mapreduce.job.reduces", reducers.to_string());

        let marks = properties.flag("mapreduce.fileoutputcommitter.marksuccessfuljobs")?;
        let lazy = options.lazy_output || matches!(translation.output, OutputFormat::Null);
        let output =
            OutputFolder { location, overwrite, mark_success: marks.unwrap_or(true), lazy };
        let job = Job {
            id: JobId::generate(),
            name: properties.get("mapreduce.job.name").unwrap_or_default().to_owned(),
            input: InputFormat::default(),
            shape: Shape::default(),
            right_shape: None,
            logic: Logic { reducers, ..Logic::default() },
            sort: settings::sort(&properties)?,
            commands: settings::commands(&properties, &options.cmdenv)?,
            output_codec: translation.output.codec(),
            properties: properties.all().clone(),
        };
        let (pipes, skipped) = Default::default();
        let plan = Plan { splits, pipes, shape: Shape::default(), right_shape: None, skipped };
        let files = self.cache.shipped.clone();
        Ok(Submission { output: Some(output), files, isolate: true, ..Submission::new(job, plan) })
    }
}

fn gather(properties: &Properties, options: &Options) -> Result<Cache> {
    let mut cache = Cache::default();
    for (given, names, is_archive) in [
        (
            [&options.file[..], &options.files].concat(),
            ["tmpfiles", "mapreduce.job.cache.files"],
            false,
        ),
        (options.archives.clone(), ["tmparchives", "mapreduce.job.cache.archives"], true),
    ] {
        let listed = names.into_iter().flat_map(|name| properties.list(name));
        for item in given.iter().map(String::as_str).chain(listed) {
            cache.add(properties, item, is_archive)?;
        }
    }
    Ok(cache)
}

fn set_formats(properties: &mut Properties, options: &Options) {
    let usual_input =
        options.input_reader.as_ref().map_or("TextInputFormat", |_| "StreamInputFormat");
    // Streaming sets both formats whatever the properties say.
    properties.set(INPUT_FORMAT, options.input_format.as_deref().unwrap_or(usual_input));
    properties.set(OUTPUT_FORMAT, options.output_format.as_deref().unwrap_or("TextOutputFormat"));
    if let Some(class) = &options.partitioner {
        properties.set("mapred.partitioner.class", class);
    }
    for (place, item) in options.input_reader.iter().flat_map(|it| it.split(',').enumerate()) {
        let (name, value) =
            if place == 0 { ("class", item) } else { item.split_once('=').unwrap_or((item, "")) };
        properties.set(&format!("{READER}{name}"), value);
    }
    if let Some(framing) = &options.io {
        for pipe in ["map.input", "map.output", "reduce.input", "reduce.output"] {
            properties.set(&format!("stream.{pipe}"), framing);
        }
    }
}

fn set_programs(properties: &mut Properties, options: &Options, cache: &Cache) {
    const REDUCES: &str = "mapreduce.job.reduces";
    if let Some(count) = options.num_reduce_tasks {
        properties.set(REDUCES, count.to_string());
    }
    let given = ROLES
        .into_iter()
        .zip(&options.programs)
        .filter_map(|(role, it)| Some((role, it.as_deref()?)));
    for (role, text) in given {
        let is_file =
            || cache.has(text.as_ref()) || Path::new(text).exists() || on_path(text).is_some();
        if role == Role::Reducer && text == "NONE" {
            properties.set(REDUCES, "0");
        } else if role == Role::Reducer && text.eq_ignore_ascii_case("aggregate") {
            properties.set(&class_property(Role::Combiner), "ValueAggregatorCombiner");
            properties.set(&class_property(role), "ValueAggregatorReducer");
        } else if classes::looks_like_class(text) && !is_file() {
            properties.set(&class_property(role), text);
        } else {
            application::set_command(properties, role, &as_shipped(text, &options.file));
        }
    }
}

/// A command that starts with the path of one of `files` finds that file under its last name.
fn as_shipped(command: &str, files: &[String]) -> String {
    let program = command.split(' ').next().unwrap_or_default();
    let is_it =
        |file| fs::canonicalize(file).is_ok_and(|it| fs::canonicalize(program).ok() == Some(it));
    match program.rfind('/') {
        Some(slash) if files.iter().any(is_it) => command[slash + 1..].to_owned(),
        _ => command.to_owned(),
    }
}
