//! What a command's processes are doing, according to `/proc`.

use std::fs;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long one scan of `/proc` serves all running commands.
pub const SHELF_LIFE: Duration = Duration::from_millis(200);

/// The sums over a command's processes.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Activity {
    /// Clock ticks of CPU time, with those of finished children.
    pub cpu: u64,
    /// Bytes read and written.
    pub io: u64,
    /// Whether a process is running, or waits for a core or a disk.
    pub runnable: bool,
    /// The programs' names.
    pub names: Vec<String>,
}

impl Activity {
    /// Measures the members of a process group but its leader, and their descendants.
    pub fn of_group(group: u32, command: u32) -> Self {
        let mut activity = Self::default();
        for process in family(|p| p.id == command || (p.group == group && p.id != group)) {
            activity.cpu += process.cpu;
            activity.io += bytes_moved(process.id);
            activity.runnable |= matches!(process.state, 'R' | 'D');
            activity.names.push(process.name);
        }
        activity
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Process {
    id: u32,
    name: String,
    state: char,
    parent: u32,
    group: u32,
    cpu: u64,
}

impl Process {
    /// Reads the text of `/proc/PID/stat`.
    fn parse(stat: &str) -> Option<Self> {
        let (id, rest) = stat.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        let times = fields.get(11..15)?.iter().map(|time| time.parse::<u64>().ok());
        Some(Self {
            id: id.parse().ok()?,
            name: name.to_owned(),
            state: fields[0].chars().next()?,
            parent: fields[1].parse().ok()?,
            group: fields[2].parse().ok()?,
            cpu: times.sum::<Option<u64>>()?,
        })
    }
}

/// The chosen processes and their descendants.
fn family(chosen: impl Fn(&Process) -> bool) -> Vec<Process> {
    static LATEST: Mutex<Option<(Instant, Vec<Process>)>> = Mutex::new(None);
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    latest.take_if(|(taken, _)| taken.elapsed() > SHELF_LIFE);
    let (_, all) = latest.get_or_insert_with(|| (Instant::now(), scan()));

    let (mut family, mut others): (Vec<_>, Vec<_>) = all.iter().partition(|p| chosen(p));
    let mut visited = 0;
    while let Some(parent) = family.get(visited).map(|process| process.id) {
        family.extend(others.extract_if(.., |process| process.parent == parent));
        visited += 1;
    }
    family.into_iter().cloned().collect()
}

fn scan() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    let stats = ids.filter_map(|id| fs::read(format!("/proc/{id}/stat")).ok());
    stats.filter_map(|stat| Process::parse(&String::from_utf8_lossy(&stat))).collect()
}

fn bytes_moved(process: u32) -> u64 {
    let table = fs::read_to_string(format!("/proc/{process}/io")).unwrap_or_default();
    let counts = table.lines().filter_map(|line| line.split_once("char: ")?.1.parse::<u64>().ok());
    counts.sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_hold_brackets_and_spaces() {
        let stat = "71 (a) b (c) S 70 69 69 0 -1 4194304 90 0 0 0 1 20 300 4000 20 0 1 0 5";
        let name = "a) b (c".to_owned();
        let expected = Process { id: 71, name, state: 'S', parent: 70, group: 69, cpu: 4321 };
        assert_eq!(Process::parse(stat), Some(expected));
    }
}
