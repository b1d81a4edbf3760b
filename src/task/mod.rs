//! Map and reduce tasks.

pub mod copy;
