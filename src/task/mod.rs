//! Map and reduce tasks: one attempt at each, from its input to its output.

mod attempt;
pub mod copy;
mod in_order;
mod map;
mod part;
mod reduce;

pub use attempt::{Attempt, LEAST_USEFUL_MEMORY};
pub use in_order::write_in_order;
pub use map::{MapInput, MapOutput, MapTask, Mapping, print_mapped, run_map, run_map_only};
pub use reduce::{ReduceInput, merge_width, run_reduce, run_reduces};
