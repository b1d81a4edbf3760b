//! End-to-end tests of the tools, as a user runs them.

mod dump;
mod support;
