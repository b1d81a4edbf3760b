//! The description of a job that travels to every worker.

use std::collections::BTreeMap;
use std::ffi::OsString;

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::{Codec, FieldRules, InputFormat, JobId, Shape, Syntax};

/// Everything that a task needs to know of its job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The job's id.
    pub id: JobId,
    /// A name for people.
    pub name: String,
    /// How the inputs are written down.
    pub input: InputFormat,
    /// The shape of the records that the mapper is given.
    pub shape: Shape,
    /// The shape of a join's right side; `shape` is then that of its left.
    pub right_shape: Option<Shape>,
    /// What is computed.
    pub logic: Logic,
    /// How map output is buffered and merged.
    pub sort: SortSettings,
    /// How users' commands are run.
    pub commands: CommandSettings,
    /// The compression of the result.
    pub output_codec: Option<Codec>,
    /// Settings of an application's own programs, which the engine only carries.
    pub properties: BTreeMap<String, String>,
}

/// The programs of a job and the keys between them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Logic {
    /// `None` passes records through.
    pub mapper: Option<Program>,
    /// May run any number of times between mapper and reducer.
    pub combiner: Option<Program>,
    /// `None` passes records through.
    pub reducer: Option<Program>,
    /// The syntax of what a mapper command prints.
    pub map_syntax: Syntax,
    /// The fields that group records, as `-k` lists them.
    pub key: Option<String>,
    /// The fields that order a group, as `--sort-by` lists them.
    pub sort_by: Option<String>,
    /// How the text of fields is understood.
    pub rules: FieldRules,
    /// The fields of a join's right side that match the key, if they differ from it.
    pub right_key: Option<String>,
    /// The number of partitions; 0 makes the job map-only.
    pub reducers: u32,
    /// How a record finds its partition.
    pub partitioning: Partitioning,
}

impl Default for Logic {
    fn default() -> Self {
        Self {
            mapper: None,
            combiner: None,
            reducer: None,
            map_syntax: Shape::default().syntax,
            key: None,
            sort_by: None,
            rules: FieldRules::default(),
            right_key: None,
            reducers: 1,
            partitioning: Partitioning::Hash,
        }
    }
}

/// A mapper, combiner or reducer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Program {
    /// A command line for bash.
    Command(OsString),
    /// One of mrkit's own, such as `:sum 2`.
    Builtin(String),
}

/// How a record finds its partition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Partitioning {
    /// By Hadoop's hash of the key.
    Hash,
    /// By key range, cut where a sample of the map output says once all maps are done.
    TotalOrder,
    /// By key range; each of these records has the first key of a partition after the first.
    Cuts(Vec<BString>),
    /// By the number in this field.
    Field(String),
}

/// How map output is buffered and merged. None of it changes the result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SortSettings {
    /// Bytes for records and their entries, if the budget allows as many.
    pub buffer: usize,
    /// The share of the buffer at which a spill starts.
    pub spill_percent: f64,
    /// The most runs merged at once; `None` is as many as memory and open files allow.
    pub merge_factor: Option<usize>,
    /// The spills from which a map's merge combines again.
    pub combine_min_spills: usize,
    /// The compression of spills.
    pub codec: Option<Codec>,
    /// How reducers copy it from other hosts.
    pub copy: CopySettings,
}

impl Default for SortSettings {
    fn default() -> Self {
        Self {
            buffer: 100 << 20,
            spill_percent: 0.8,
            merge_factor: None,
            combine_min_spills: 3,
            codec: None,
            copy: CopySettings::default(),
        }
    }
}

/// How a reducer copies its segments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopySettings {
    /// The segments copied at once.
    pub fetchers: usize,
    /// The share of the task's memory that holds segments.
    pub memory_share: f64,
    /// The share of that memory which one segment may take; a larger one goes to disk.
    pub segment_share: f64,
    /// The share of that memory at which segments are merged to disk.
    pub merge_share: f64,
}

impl Default for CopySettings {
    fn default() -> Self {
        Self { fetchers: 5, memory_share: 0.7, segment_share: 0.25, merge_share: 0.66 }
    }
}

/// How users' commands are run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandSettings {
    /// Variables added to the inherited ones.
    pub env: Vec<(OsString, OsString)>,
    /// Exit codes besides 0 that mean success.
    pub ok_exit: Vec<u8>,
    /// Starts the lines of stderr that set a counter or the status; `None` is `reporter:`.
    pub reporter_prefix: Option<String>,
}
