//! What this process may use of its machine: memory, cores and open files.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The default budget is this fraction of what is allowed. The rest is for users' commands and
/// for the page cache, which holds the spills and which a cgroup counts too.
const SHARE: u64 = 3;

/// A resource limit also counts pages that are never touched, which buffers and stacks have many of.
const RESERVED: u64 = 2;

/// The memory budget of a worker that was given no `-S`.
pub fn default_memory() -> usize {
    let system = rustix::system::sysinfo();
    let installed = system.totalram as u64 * u64::from(system.mem_unit);
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = [
        cgroup_limit(Path::new("/sys/fs/cgroup"), &membership),
        getrlimit(Resource::As).current.map(|limit| limit / RESERVED),
        getrlimit(Resource::Data).current.map(|limit| limit / RESERVED),
    ];
    budget_within(limits.into_iter().flatten().fold(installed, u64::min))
}

/// The default budget of a worker that, with its commands, is allowed this many bytes.
pub fn budget_within(allowed: u64) -> usize {
    usize::try_from(allowed / SHARE).unwrap_or(usize::MAX)
}

/// The cores that this process may use, by its affinity and its cgroup's quota.
pub fn default_slots() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Raises the limit on open files as far as is allowed and useful, and returns it.
pub fn open_file_limit() -> usize {
    // Commands inherit the limit, and some close every possible descriptor when they start.
    const USEFUL: u64 = 16_384;
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.unwrap_or(USEFUL);
    let wanted = limit.maximum.unwrap_or(USEFUL).min(USEFUL);
    let raised = Rlimit { current: Some(wanted), ..limit };
    if wanted > current && setrlimit(Resource::Nofile, raised).is_ok() {
        return wanted as usize;
    }
    current as usize
}

/// The lowest memory limit on the cgroups in `membership` and on their ancestors.
fn cgroup_limit(root: &Path, membership: &str) -> Option<u64> {
    let limit_files = membership.lines().flat_map(|line| limit_files(root, line));
    limit_files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

/// The files that may limit the cgroup on one line of `/proc/self/cgroup`.
fn limit_files(root: &Path, line: &str) -> Vec<PathBuf> {
    let mut fields = line.splitn(3, ':').skip(1);
    let (mount, names): (_, &[&str]) = match fields.next() {
        Some("") => (root.to_owned(), &["memory.max", "memory.high"]),
        Some(controllers) if controllers.split(',').any(|name| name == "memory") => {
            (root.join("memory"), &["memory.limit_in_bytes"])
        }
        _ => return Vec::new(),
    };
    let group = Path::new(fields.next().unwrap_or_default().trim_start_matches('/'));
    let folders = group.ancestors().map(|ancestor| mount.join(ancestor));
    folders.flat_map(|folder| names.iter().map(move |name| folder.join(name))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_with(files: &[(&str, &str)], membership: &str) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        cgroup_limit(root.path(), membership)
    }

    #[test]
    fn the_tightest_ancestor_sets_the_limit() {
        let files = [
            ("a/memory.max", "1000\n"),
            ("a/b/memory.max", "max\n"),
            ("a/b/memory.high", "2000\n"),
            ("other/memory.max", "5\n"),
        ];
        assert_eq!(limit_with(&files, "0::/a/b\n"), Some(1000));
        assert_eq!(limit_with(&files, "0::/\n"), None);
    }

    #[test]
    fn a_version_1_container_sees_its_group_at_the_root() {
        let files = [("memory/memory.limit_in_bytes", "4096\n")];
        let membership = "5:cpu:/docker/x\n4:memory:/docker/x\n";
        assert_eq!(limit_with(&files, membership), Some(4096));
    }
}
