//! Hadoop Streaming on mrkit's engine.
//!
//! A job is its properties. [`Request::submission`] turns them into splits and shipped files, and
//! on every worker [`Streaming`] turns them into programs. Hadoop's oddities live here alone: no
//! shell, a lone CR as a line end, and the tab that follows a key without a value.

mod aggregate;
mod application;
mod archive;
mod cache;
mod classes;
mod command;
mod convert;
mod counters;
mod field_selection;
mod input;
mod key_fields;
mod lines;
mod output;
mod partition;
mod paths;
mod pipe;
mod request;
mod settings;
mod step;
mod storage;
mod window;
mod words;

pub use application::Streaming;
pub use convert::{dump_typed_bytes, load_typed_bytes};
pub use counters::block as counter_block;
pub use request::{NotSubmitted, Options, Request};
pub use storage::Storage;
