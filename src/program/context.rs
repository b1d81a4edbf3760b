//! What a program can know of the task that runs it.

use std::ffi::OsString;
use std::sync::Arc;

use super::process::Launch;
use crate::input::{Side, Split};
use crate::job::{AttemptId, Job, Monitor, Shape, TaskId, TaskKind};
use crate::sort::Sorter;

/// One attempt, at one of its splits or at its partition.
#[derive(Clone)]
pub struct Context {
    /// The job.
    pub job: Arc<Job>,
    /// The attempt, as the scheduler knows it.
    pub attempt: AttemptId,
    /// The number of the split or the partition. Unlike the task's, it does not depend on how
    /// work is dealt out.
    pub number: u32,
    /// The split that is being mapped.
    pub split: Option<Split>,
    /// How commands are started.
    pub launch: Launch,
    /// The layout of the map output, and the scratch folder and memory that the program may use.
    pub sorter: Sorter,
}

impl Context {
    /// Takes counters and a status, and says when the attempt is cancelled.
    pub fn monitor(&self) -> &Monitor {
        &self.launch.monitor
    }

    /// The shape of the records that the mapper is given.
    pub fn input_shape(&self) -> &Shape {
        let is_right = self.split.as_ref().is_some_and(|split| split.side == Side::Right);
        self.job.right_shape.as_ref().filter(|_| is_right).unwrap_or(&self.job.shape)
    }

    /// Hadoop's task variables, under their current names and their old ones.
    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        let job = &self.job;
        let task = TaskId { number: self.number, ..self.attempt.task };
        let attempt = AttemptId { task, ..self.attempt };
        let mut named: Vec<(&[&str], OsString)> = vec![
            (&["mapreduce_job_id", "mapred_job_id"], job.id.to_string().into()),
            (&["mapreduce_job_name"], job.name.clone().into()),
            (&["mapreduce_job_reduces"], job.logic.reducers.to_string().into()),
            (&["mapreduce_task_id", "mapred_tip_id"], task.in_job(job.id).into()),
            (&["mapreduce_task_attempt_id", "mapred_task_id"], attempt.in_job(job.id).into()),
            (
                &["mapreduce_task_partition", "mapred_task_partition"],
                self.number.to_string().into(),
            ),
            (
                &["mapreduce_task_ismap", "mapred_task_is_map"],
                (task.kind == TaskKind::Map).to_string().into(),
            ),
        ];
        if let Some(split) = &self.split {
            named.push((
                &["mapreduce_map_input_file", "map_input_file"],
                split.location.to_os_string(),
            ));
            named.push((
                &["mapreduce_map_input_start", "map_input_start"],
                split.start.to_string().into(),
            ));
            named.push((
                &["mapreduce_map_input_length", "map_input_length"],
                split.length.to_string().into(),
            ));
        }
        let under_each = |(names, value): (&'static [&str], OsString)| {
            names.iter().map(move |name| (name.into(), value.clone()))
        };
        named.into_iter().flat_map(under_each).collect()
    }
}
