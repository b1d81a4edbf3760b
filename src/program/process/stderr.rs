//! Reads a command's stderr: reporter lines, the shell's reports, and text for the log.

use std::io::Read;
use std::process::ChildStderr;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;
use rustix::event::PollFlags;

use super::log::keep_last;
use super::{Launch, Member, pipe};
use crate::job::Secrets;

/// What `checks.bash` writes before the status, position and pipeline length of a failed member.
const REPORT: &[u8] = b"\0mrkit-failed ";

/// A longer line is logged in pieces, and is never a reporter line.
const MAX_LINE: usize = 16 << 10;

const TAIL_BYTES: usize = 4 << 10;
const TAIL_LINES: usize = 15;

pub struct Stderr<'a> {
    /// `None` once every process has closed it.
    pipe: Option<ChildStderr>,
    launch: &'a Launch,
    secrets: Secrets,
    /// The last line, while it lacks its end.
    pending: Vec<u8>,
    tail: Vec<u8>,
    failed_member: Option<(u8, Member)>,
    /// Stderr closes a moment before its process can be waited for, so pauses start short.
    nap: Duration,
}

impl<'a> Stderr<'a> {
    pub fn new(pipe: ChildStderr, launch: &'a Launch) -> Self {
        let (pending, tail, nap) = (Vec::new(), Vec::new(), Duration::from_micros(20));
        let secrets = Secrets::of(&launch.settings);
        Self { pipe: Some(pipe), launch, secrets, pending, tail, failed_member: None, nap }
    }

    pub fn is_closed(&self) -> bool {
        self.pipe.is_none()
    }

    /// The exit status and place of the first member of a pipeline that failed.
    pub fn failed_member(&self) -> Option<(u8, Member)> {
        self.failed_member
    }

    /// The last lines that were not meant for mrkit.
    pub fn tail(&self) -> Vec<String> {
        let text = self.secrets.conceal([&self.tail[..], &self.pending].concat());
        let text = &text[text.len().saturating_sub(TAIL_BYTES)..];
        let lines: Vec<_> = text.lines().filter(|line| !line.is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(TAIL_LINES)..];
        last.iter().map(|line| line.to_str_lossy().into_owned()).collect()
    }

    /// Waits a moment for more, and deals with it.
    pub fn listen(&mut self) -> Result<()> {
        if self.is_closed() {
            thread::sleep(self.nap);
            self.nap = pipe::PATIENCE.min(self.nap * 2);
        }
        self.read(pipe::PATIENCE)
    }

    /// Deals with what has been written so far.
    pub fn catch_up(&mut self) -> Result<()> {
        self.read(Duration::ZERO)
    }

    fn read(&mut self, limit: Duration) -> Result<()> {
        let Some(pipe) = &mut self.pipe else { return Ok(()) };
        if pipe::wait(&*pipe, PollFlags::IN, limit)?.is_empty() {
            return Ok(());
        }
        let mut text = std::mem::take(&mut self.pending);
        let waiting = rustix::io::ioctl_fionread(&*pipe)?;
        pipe.take(waiting).read_to_end(&mut text)?;
        let mut complete = text.rfind_byte(b'\n').map_or(0, |end| end + 1);
        if waiting == 0 {
            (self.pipe, complete) = (None, text.len());
        } else if text.len() - complete > MAX_LINE {
            // The end may be the start of a report.
            complete = text.len() - 2 * REPORT.len();
        }
        self.pending = text.split_off(complete);
        self.sort_lines(&text)
    }

    fn sort_lines(&mut self, text: &[u8]) -> Result<()> {
        let mut plain = Vec::new();
        for mut line in text.lines_with_terminator() {
            if let Some((before, report)) = line.rsplit_once_str(REPORT) {
                self.failed_member = self.failed_member.or_else(|| parse_report(report));
                line = before;
            }
            if !self.obey(line)? {
                plain.extend_from_slice(line);
            }
        }
        let plain = self.secrets.conceal(plain);
        self.launch.log.write(&plain);
        keep_last(&mut self.tail, &plain, TAIL_BYTES);
        self.launch.monitor.tick()
    }

    /// Returns whether the line was a well-formed reporter line.
    fn obey(&self, line: &[u8]) -> Result<bool> {
        let prefix = self.launch.settings.reporter_prefix.as_deref().unwrap_or("reporter:");
        let order = line.strip_prefix(prefix.as_bytes());
        let Some(order) = order.filter(|_| line.len() <= MAX_LINE).map(<[u8]>::to_str_lossy) else {
            return Ok(false);
        };
        let conceal = |text: &str| self.secrets.conceal(text.into()).to_str_lossy().into_owned();
        if let Some(status) = order.strip_prefix("status:") {
            self.launch.monitor.set_status(conceal(status.trim()));
        } else if let Some((group, name, amount)) = parse_counter(&order) {
            self.launch.monitor.count_named(&conceal(group), &conceal(name), amount)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

fn parse_counter(order: &str) -> Option<(&str, &str, i64)> {
    let (group, rest) = order.strip_prefix("counter:")?.trim().split_once(',')?;
    let (name, amount) = rest.split_once(',')?;
    Some((group, name, amount.parse().ok()?))
}

fn parse_report(report: &[u8]) -> Option<(u8, Member)> {
    let mut numbers = report.to_str().ok()?.split_whitespace();
    let status = numbers.next()?.parse().ok()?;
    let (position, of) = (numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?);
    Some((status, Member { position, of }))
}
