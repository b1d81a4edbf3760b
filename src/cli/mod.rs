//! The command-line tools: flags in, one checked job out.

mod command_flags;
mod exit;
pub mod interrupt;
mod stdout;
pub mod units;

pub use command_flags::CommandFlags;
pub use exit::main;
pub use interrupt::Stdin;
pub use stdout::Stdout;
