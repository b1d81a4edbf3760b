//! The command-line tools: flags in, one checked job out.

mod command_flags;
mod exit;
pub mod fetch;
mod input_flags;
pub mod interrupt;
mod key_flags;
mod logic_flags;
pub mod map;
pub mod merge;
pub mod reduce;
mod resource_flags;
pub mod spill;
pub mod split;
pub mod stage;
mod stdout;
pub mod units;

pub use command_flags::CommandFlags;
pub use exit::main;
pub use input_flags::{FormatFlags, InputFlags, SplitFlags};
pub use interrupt::Stdin;
pub use key_flags::{FieldFlags, KeyFlags};
pub use logic_flags::{CombinerFlag, LogicFlags, MapperFlags, ReducerFlag};
pub use resource_flags::{MergeFlags, ResourceFlags, SortFlags};
pub use stdout::Stdout;
