//! The command-line tools: flags in, one checked job out.

mod exit;

pub use exit::main;
