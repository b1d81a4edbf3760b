//! `mr-streaming`: the jobs that Hadoop ran, and then Hadoop's rules one by one.

mod cache;
mod cases;
mod faults;
mod formats;
mod options;

use bstr::BString;

use crate::support::Sandbox;

const KEY_FIELD_COMPARATOR: &str =
    "-D mapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";

/// A sandbox whose folder `in` holds one file.
fn with_input(text: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", text);
    sandbox
}

/// The command line of a job from `in` to a fresh `out`.
fn job(generic: &str, options: &str) -> String {
    format!("rm -rf out; mr-streaming {generic} -input in -output out {options}")
}

/// Runs such a job, and returns its parts end to end.
#[track_caller]
fn parts(sandbox: &Sandbox, generic: &str, options: &str) -> BString {
    sandbox.ok(&format!("{}; cat out/part-*", job(generic, options)))
}
