//! What a job is, as plain serialisable data, and what every layer needs while running one.

mod codec;
mod counters;
mod error;
mod id;
mod input;
mod memory;
mod monitor;
mod resources;
mod secrets;
mod shape;
mod spec;

pub use codec::Codec;
pub use counters::{Counter, Counters, MAX_COUNTERS};
pub use error::{BadData, Cancelled, Escaped, Usage, excerpt};
pub use id::{AttemptId, JobId, Partition, TaskId, TaskKind};
pub use input::{Compression, CsvOptions, Format, HeaderRow, InputFormat, RaggedRows, RecordEnd};
pub use memory::{budget_within, default_memory, default_slots, open_file_limit};
pub use monitor::{Monitor, Phase};
pub use resources::Resources;
pub use secrets::{REDACTED, Secrets, sounds_secret};
pub use shape::{FieldRules, Header, Shape, Syntax};
pub use spec::{CommandSettings, CopySettings, Job, Logic, Partitioning, Program, SortSettings};

/// The longest record that any tool accepts.
pub const MAX_RECORD_BYTES: usize = 1 << 30;

/// The most partitions that a job may have.
pub const MAX_PARTITIONS: u32 = 100_000;
