//! The command-line tools: flags in, one checked job out.

mod command_flags;
mod exit;
mod input_flags;
pub mod interrupt;
pub mod split;
mod stdout;
pub mod units;

pub use command_flags::CommandFlags;
pub use exit::main;
pub use input_flags::{FormatFlags, InputFlags, SplitFlags};
pub use interrupt::Stdin;
pub use stdout::Stdout;
