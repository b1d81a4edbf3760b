//! mrkit against real Hadoop, on seeded random jobs. `make test-hadoop` runs these.
//!
//! Hadoop's side is its local job runner with its own formats, partitioners, comparators and
//! reducers. The Streaming jar is not used: `Reference.Cat` stands in for `-mapper cat`.

mod files;
mod jobs;
mod reference;
#[path = "../cli/support.rs"]
mod support;
