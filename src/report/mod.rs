//! What is told of a job, running or finished: its progress, why it is slow, and its report.
//!
//! All of it comes from a [`Record`], which is what the job's event log adds up to.

mod advice;
mod facts;
mod json;
mod page;
mod progress;
mod record;
mod table;
mod words;

pub use advice::{Advice, Cause, advise};
pub use facts::{outline, status};
pub use json::{brief_json, full_json};
pub use page::page;
pub use progress::{progress_line, progress_rows};
pub use record::{Attempt, Failure, Host, Part, Record, State};
pub use table::{Table, job_list};
pub use words::{count, span};
