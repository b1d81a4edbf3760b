//! Jobs on three hosts with real sshd. `make test-ssh` runs these, as root.

mod bed;
mod faults;
mod hosts;
mod jobs;
#[path = "../cli/support.rs"]
mod support;
