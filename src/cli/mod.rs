//! The command-line tools: flags in, one checked job out.

pub mod agent;
mod command_flags;
pub mod dump;
mod exit;
pub mod fetch;
mod hosts;
mod input_flags;
pub mod interrupt;
mod key_flags;
mod logic_flags;
mod manager_flags;
pub mod map;
pub mod merge;
mod progress;
pub mod reduce;
mod resource_flags;
pub mod run;
mod run_flags;
pub mod spill;
pub mod split;
mod ssh_flags;
pub mod stage;
mod stdout;
pub mod streaming;
pub mod units;

pub use command_flags::CommandFlags;
pub use exit::{main, main_as, main_with, program_name};
pub use input_flags::{FormatFlags, InputFlags, SplitFlags};
pub use interrupt::Stdin;
pub use key_flags::{FieldFlags, KeyFlags};
pub use logic_flags::{CombinerFlag, LogicFlags, MapperFlags, ReducerFlag};
pub use resource_flags::{MergeFlags, ResourceFlags, SortFlags};
pub use run_flags::{RunFlags, Runner};
pub use ssh_flags::SshFlags;
pub use stdout::Stdout;
