//! End-to-end tests of the tools, as a user runs them.

mod aggregates;
mod agreement;
mod compression;
mod csv;
mod damage;
mod dry_run;
mod dump;
mod examples;
mod faults;
mod features;
mod history;
mod inputs;
mod joins;
mod keys;
mod library;
mod limits;
mod manual;
mod misbehaviour;
mod replay;
mod resume;
mod run;
mod stages;
mod streaming;
mod support;
mod watching;
mod ways;
