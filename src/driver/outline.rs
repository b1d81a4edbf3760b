//! A job in a few facts, for the people who watch it.

use serde::{Deserialize, Serialize};

use crate::input::{Plan, Split};
use crate::job::{Codec, Format, Job, Program, Secrets};
use crate::program::Pipeline;

/// What a job runs and reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    /// The text of `-m`.
    pub mapper: Option<String>,
    /// The text of `-c`.
    pub combiner: Option<String>,
    /// The text of `-r`.
    pub reducer: Option<String>,
    /// The partitions; 0 if it only maps.
    pub partitions: u32,
    /// Whether anything combines the mapper's records.
    pub combines: bool,
    /// Whether many cores can reduce one partition.
    pub divisible: bool,
    /// The first input.
    pub input: String,
    /// The input files.
    pub files: usize,
    /// The inputs that are pipes, which none of the other figures counts.
    pub pipes: usize,
    /// The splits.
    pub splits: usize,
    /// Their bytes.
    pub bytes: u64,
    /// The largest compressed file that is a single split, and its bytes.
    pub undivided: Option<(String, u64)>,
    /// The scratch space that it is sure to need.
    pub least_scratch: u64,
}

impl Outline {
    /// The outline of `job`, whose programs are `pipeline`.
    pub fn new(job: &Job, plan: &Plan, pipeline: &Pipeline) -> Self {
        let (logic, secrets) = (&job.logic, Secrets::of(&job.commands));
        let text = |program: &Option<Program>| {
            let text = match program.clone()? {
                Program::Command(text) => text,
                Program::Builtin(text) => text.into(),
            };
            Some(secrets.conceal_word(text).display().to_string())
        };
        let files = || plan.splits.chunk_by(|a, b| a.location == b.location);
        let is_compressed =
            |split: &&Split| Codec::from_suffix(split.location.path(), &[]).is_some();
        let undivided = files().filter(|splits| splits.len() == 1).flatten().filter(is_compressed);
        let mut locations = (plan.splits.iter().map(|split| &split.location))
            .chain(plan.pipes.iter().map(|pipe| &pipe.location));

        let bytes = plan.splits.iter().map(|split| split.length).sum();
        let combines = pipeline.combiner.is_some() || pipeline.layout.summary.is_some();
        let keeps_records =
            logic.mapper.is_none() && pipeline.repeatable && job.input.format != Format::Paths;
        let spills_all =
            keeps_records && logic.reducers > 0 && !combines && job.sort.codec.is_none();
        Self {
            mapper: text(&logic.mapper),
            combiner: text(&logic.combiner),
            reducer: text(&logic.reducer),
            partitions: logic.reducers,
            combines,
            divisible: pipeline.is_divisible(),
            input: locations.next().map(ToString::to_string).unwrap_or_default(),
            files: files().count(),
            pipes: plan.pipes.len(),
            splits: plan.splits.len(),
            bytes,
            undivided: (undivided.max_by_key(|split| split.length))
                .map(|split| (split.location.to_string(), split.length)),
            least_scratch: if spills_all { bytes } else { 0 },
        }
    }
}
