//! Ways to start workers on other machines. A [`Backend`] only starts them: scheduling, shuffle
//! and recovery are the same for all.

mod backend;
mod bootstrap;
mod bundle;
mod session;
#[cfg(feature = "slurm")]
pub mod slurm;
mod ssh;
#[cfg(feature = "yarn")]
pub mod yarn;

pub use backend::{Arrival, Backend, Demand, Outcome, Recruit};
pub use bootstrap::{AGENT_FLAG, Install, greet};
pub use bundle::{Bundle, BundledFile};
pub use session::Session;
pub use ssh::{Host, Ssh, SshSettings};
