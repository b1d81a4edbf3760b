//! Hadoop's MapReduce data path as a library and a set of Unix commands.

pub mod cli;
pub mod cluster;
pub mod driver;
pub mod dump;
pub mod format;
pub mod input;
pub mod job;
pub mod key;
pub mod program;
pub mod schedule;
pub mod shuffle;
pub mod sort;
pub mod storage;
pub mod task;
pub mod wire;
pub mod worker;
