//! Hadoop's MapReduce data path as a library and a set of Unix commands.
//!
//! Implement [`Mapper`] or [`Reducer`], and [`App`] makes a program of it that has all of `mr-run`'s
//! flags:
//!
//! ```no_run
//! use mrkit::{App, Group, Output, Reducer, Result};
//!
//! /// Prints each key with its longest value.
//! #[derive(Clone)]
//! struct Longest;
//!
//! impl Reducer for Longest {
//!     const KEY_BY_KEY: bool = true;
//!
//!     fn reduce(&mut self, group: &mut Group, out: &mut Output) -> Result<()> {
//!         let mut longest = Vec::new();
//!         while let Some(value) = group.next_value()? {
//!             if value.len() > longest.len() {
//!                 value.clone_into(&mut longest);
//!             }
//!         }
//!         out.pair(group.key(), longest)
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     App::new().reducer(Longest).main()
//! }
//! ```
//!
//! The items at this level are the library's interface. The modules are the engine's layers, which
//! `docs/architecture.md` describes; they may change in any release.

mod app;
pub mod cli;
pub mod cluster;
pub mod driver;
pub mod dump;
pub mod format;
pub mod input;
pub mod job;
pub mod key;
pub mod program;
pub mod report;
mod scan;
pub mod schedule;
pub mod shuffle;
pub mod sort;
pub mod storage;
pub mod streaming;
pub mod task;
pub mod wire;
pub mod worker;

pub use anyhow::Result;

pub use app::{App, Make};
pub use input::{Batch, RecordReader, Split};
pub use job::Partition;
pub use program::{Context, Group, Mapper, Output, Partitioner, RecordWriter, Reducer};
pub use scan::words;
