//! End-to-end tests of the tools, as a user runs them.

mod aggregates;
mod compression;
mod csv;
mod dump;
mod examples;
mod inputs;
mod joins;
mod keys;
mod resume;
mod run;
mod support;
mod ways;
