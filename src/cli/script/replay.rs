//! The line that repeats a failed task on the user's own machine.

use std::env;
use std::fs;
use std::os::unix::ffi::OsStringExt;

use super::{Script, quote};
use crate::cli::{fetch, map, reduce, spill};
use crate::driver::{FailedWork, TaskFailure};
use crate::input;
use crate::job::Job;
use crate::program::process::Role;
use crate::storage::{Location, Volume};
use crate::wire::FaultKind;
use crate::worker::Trouble;

const NEW_FOLDER: &str = r#""$(mktemp -d)""#;

impl Script {
    /// Gives `failure` its replay line. One that is the machine's, such as a full disk, gets none.
    pub fn add_replay(mut self, failure: &mut TaskFailure, job: &Job, by_ssh: bool) {
        let Trouble { command, fault, .. } = &failure.trouble;
        let recurs = matches!(fault.kind, FaultKind::BadData | FaultKind::Stalled);
        match command {
            _ if self.inputs.is_some() && (command.is_some() || recurs) => {}
            Some(failed) if failed.role != Role::Combiner => {
                self.assume(&failed.role.to_string(), failed.command.to_string());
            }
            _ => return,
        }
        if failure.host.is_some() {
            // They were chosen for other hosts.
            self.flags.retain(|flag| !["scratch", "jobs"].contains(&&*flag.name));
        }

        let list = list_input(&failure.work, job, by_ssh);
        let is_listed =
            list.is_some_and(|list| fs::write(failure.folder.replay_list(), list).is_ok());
        failure.replay = self.replay(failure, job, is_listed);
        if failure.replay.is_some() && self.has_pipes && !is_listed {
            let note = "piped input is not kept, so pipe the same into the replay";
            failure.notes.insert(0, note.to_owned());
        }
        Self { hides_variables: true, ..self }.record_replay(failure, job, is_listed);
    }

    /// Leaves the line for `mr-job`, unless a secret is spelt out in it.
    fn record_replay(&self, failure: &TaskFailure, job: &Job, is_listed: bool) {
        let Some(line) = self.replay(failure, job, is_listed) else { return };
        let Ok(folder) = env::current_dir() else { return };
        let script = format!("cd {} && {line}\n", quote(folder)).into_bytes();
        if self.secrets.conceal(script.clone()) == script {
            let _ = fs::write(failure.folder.replay(), script);
        }
    }

    fn replay(&self, failure: &TaskFailure, job: &Job, is_listed: bool) -> Option<String> {
        let list = quote(failure.folder.replay_list());
        let in_mapper = failure.trouble.command.as_ref().is_some_and(|it| it.role == Role::Mapper);
        let only_maps = job.logic.reducers == 0 || in_mapper && job.right_shape.is_none();
        let commands = match &failure.work {
            FailedWork::Map { first, .. } if is_listed => {
                let first =
                    if *first > 0 { format!("--first-split {first} ") } else { String::new() };
                vec![match only_maps {
                    true => self.stage_of_splits::<map::Args>(&format!("{first}{list}")),
                    false => self.stage_of_splits::<spill::Args>(&format!(
                        "{first}--splits {list} -d {NEW_FOLDER}"
                    )),
                }]
            }
            FailedWork::Reduce { part, .. } if is_listed && failure.host.is_none() => {
                vec![self.stage::<reduce::Args>(&format!("-p {part} <{list}"), &[])]
            }
            FailedWork::Reduce { part, .. } if is_listed => vec![
                self.stage::<fetch::Args>(&format!("-p {part} -d {NEW_FOLDER} <{list}"), &[]),
                self.stage::<reduce::Args>("", &[]),
            ],
            _ if self.inputs.is_none() => return None,
            FailedWork::Map { .. } if only_maps => self.map_all(),
            FailedWork::Map { .. } => self.spill_all(NEW_FOLDER),
            FailedWork::Reduce { part, .. } => {
                let reduce = self.stage::<reduce::Args>(&format!("-p {part}"), &[]);
                self.spill_all(NEW_FOLDER).into_iter().chain([reduce]).collect()
            }
        };
        let mut steps = self.furnish("mktemp -d");
        steps.push(commands.join(" | ") + " >/dev/null");
        Some(steps.join(" && "))
    }
}

/// The splits or the map outputs of a task, one a line, if they can be read again from here.
fn list_input(work: &FailedWork, job: &Job, by_ssh: bool) -> Option<Vec<u8>> {
    let mut list = Vec::new();
    match work {
        FailedWork::Map { splits, .. } => {
            input::write_splits(&mut list, splits, &job.input).ok()?
        }
        FailedWork::Reduce { runs, .. } => {
            let is_reachable = |run: &Location| by_ssh || run.volume == Volume::Local;
            for run in runs.as_ref().filter(|runs| runs.iter().all(is_reachable))? {
                list.extend(run.to_os_string().into_vec());
                list.push(b'\n');
            }
        }
    }
    Some(list).filter(|list| !list.is_empty())
}
