//! The end of a job: its output is committed, or its work is kept or dropped.

use std::io;

use anyhow::{Error, Result, ensure};
use bytesize::ByteSize;

use super::output::Output;
use super::reports::keep_log;
use super::{Driver, Event, Killed, TaskFailure};
use crate::cluster::{Arrival, Outcome};
use crate::format::Damaged;
use crate::job::{BadData, Cancelled, Counter, Counters, Usage};
use crate::storage::Volume;
use crate::worker::{KEPT_FOR, Report, children};

impl Driver<'_> {
    pub(super) fn commit_output(&mut self) -> Result<()> {
        let ledger = &self.journal.ledger;
        // A combiner may leave more or fewer records when its map runs again.
        if !self.is_map_only() && !ledger.reran_a_map {
            let spilled: u64 = ledger.winners().map(|won| won.product.records).sum();
            let reduced = ledger.counters()?.get(Counter::ReduceInputRecords);
            let mismatch =
                format!("the maps left {spilled} records, but the reduces read {reduced}");
            ensure!(spilled == reduced, Damaged(mismatch));
        }
        self.output.commit(ledger.winners().map(|won| (won.attempt, &won.product)))
    }

    pub(super) fn end(mut self, mut result: Result<()>) -> Result<Counters> {
        let outcome = match &result {
            Ok(()) => Outcome::Succeeded,
            Err(_) if (self.interrupted)() => Outcome::Interrupted,
            Err(error) if reader_left(error) || error.is::<Killed>() => Outcome::Interrupted,
            Err(error) => Outcome::Failed(format!("{error:#}")),
        };
        let worth_resuming = self.resumable && result.as_ref().is_err_and(may_pass);
        let (in_scratch, in_output) = if worth_resuming { self.finished_work() } else { (0, 0) };
        // In a service, drafts cost money and nothing expires them.
        let is_served = self.output.location().is_some_and(|it| it.volume != Volume::Local);
        let has_failed = matches!(outcome, Outcome::Failed(_)) && !self.evicted;
        let in_output = if is_served && has_failed { 0 } else { in_output };
        let kept = in_scratch + in_output;
        let notices = self.summarise(&outcome, kept);
        // They follow the cause of a failure, which is what the user reads first.
        match result.as_mut().err().and_then(Error::downcast_mut::<TaskFailure>) {
            Some(failure) => failure.notes = notices,
            None => notices.iter().for_each(|text| self.journal.observer.notice(text)),
        }

        let folder = self.journal.folder.clone();
        let all_heard = self.crew.disband(kept > 0, |report| {
            if let Report::Log(attempt, text) = report {
                keep_log(&folder, attempt, &text);
            }
        });
        let released = self.backend.as_mut().map_or(Ok(()), |backend| backend.finish(&outcome));
        for arrival in self.arrivals.try_iter().filter(|_| result.is_ok()) {
            if let Arrival::Missing(host, cause) = arrival {
                let late = cause.is::<Cancelled>().then(|| "no answer before the job ended".into());
                self.journal.missing(host, late.unwrap_or_else(|| format!("{cause:#}")));
            }
        }
        let cleaned = self.clean_up(result.is_err() && in_output == 0);
        for error in [released, cleaned].into_iter().filter_map(Result::err) {
            self.journal.observer.notice(&format!("{error:#}"));
        }

        let mut counters = self.journal.ledger.counters().unwrap_or_default();
        counters.add(Counter::InputSplitBytes, self.split_bytes);
        self.journal.record(Event::Finished { outcome, counters: counters.clone(), kept });
        if kept > 0 {
            let _ = self.journal.log.sync();
        } else {
            self.journal.flush();
            folder.close();
            if !all_heard && !self.settings.keep_scratch {
                self.journal.history.mark_strewn(self.job.id);
            }
        }
        folder.take_down_notes();
        self.journal.history.trim(&folder, self.settings.history_size);
        result.map(|()| counters)
    }

    /// The bytes of finished tasks in scratch folders, and in the output.
    fn finished_work(&self) -> (u64, u64) {
        let products = || self.journal.ledger.results.values().map(|won| &won.product);
        let drafts = products().flat_map(|product| product.receipts());
        // An empty draft counts too, or its folder would be removed.
        let in_output = drafts.filter(|_| !self.output.prints()).map(|draft| draft.size.max(1));
        (products().map(|product| product.stored).sum(), in_output.sum())
    }

    fn clean_up(&self, drop_output: bool) -> Result<()> {
        if self.crew.is_remote() {
            self.scratch.iter().for_each(|scratch| scratch.remove());
        }
        match &*self.output {
            Output::Folder(_, destination) if drop_output => destination.abort(),
            _ => Ok(()),
        }
    }

    /// What the exit status and the output do not tell the user.
    fn summarise(&self, outcome: &Outcome, kept: u64) -> Vec<String> {
        let mut notices = Vec::new();
        let (ledger, logs) = (&self.journal.ledger, self.journal.folder.logs());
        if ledger.is_resumed() {
            let (reused, tasks) = (self.reused, self.maps.len() + self.reduces.len());
            notices.push(format!("resumed {}, reusing {reused} of {tasks} tasks", self.job.id));
        }
        if *outcome == Outcome::Succeeded {
            notices.extend_from_slice(&self.shunned);
            if let Some((task, (trouble, _))) = self.troubles.iter().min_by_key(|&(task, _)| task) {
                let cause = trouble.headline();
                let others = match self.troubles.len() - 1 {
                    0 => String::new(),
                    count => format!(" and {count} more"),
                };
                notices.push(format!("{task}{others} had to be tried again: {cause}"));
            }
            if children(&logs).next().is_some() {
                notices.push(format!("commands wrote to stderr; see mr-job logs {}", self.job.id));
            }
        }
        if kept > 0 {
            let (size, days) = (ByteSize(kept), KEPT_FOR.as_secs() / (24 * 3600));
            notices.push(format!(
                "kept {size} of finished work for {days} days; add --resume to go on"
            ));
        }
        for member in self.crew.members.values().filter(|_| self.settings.keep_scratch) {
            let host =
                if self.crew.is_remote() { format!("{}:", member.host) } else { String::new() };
            let folders = member.offer.iter().flat_map(|offer| &offer.scratch);
            notices.extend(folders.map(|folder| format!("kept scratch in {host}{folder}")));
        }
        notices
    }
}

/// Whether the same job might get past `error` another time.
fn may_pass(error: &Error) -> bool {
    let in_task = error.downcast_ref::<TaskFailure>();
    let is_final = in_task.is_some_and(|failure| failure.trouble.fault.is_final());
    error.is::<Cancelled>()
        || !(is_final || error.is::<Usage>() || error.is::<BadData>() || reader_left(error))
}

fn reader_left(error: &Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
