//! Keeps a command's processes together, so that they can all be ended.
//!
//! Each command joins the process group of a guard, a small shell that waits on a pipe from this
//! process. The pipe closes however this process ends, `kill -9` included, and the guard then
//! kills the command.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// A process group. Dropping it kills its processes, and those that left it.
pub struct Group {
    guard: Child,
    /// A variable of this group alone. Its name is the unique part, so that groups can nest.
    mark: String,
}

impl Group {
    pub fn new() -> io::Result<Self> {
        static GROUPS: AtomicU64 = AtomicU64::new(0);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let (process, number) = (std::process::id(), GROUPS.fetch_add(1, Relaxed));
        let mark = format!("MRKIT_GROUP_{process}_{number}_{now}");
        let guard = Command::new("/bin/sh")
            .args(["-c", r#"eval "$GUARD""#, "mrkit-guard", &format!("{mark}=")])
            .env_clear()
            .env("GUARD", include_str!("guard.sh"))
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { guard, mark })
    }

    /// The id of the group and of its guard. It cannot be reused before the guard is waited for.
    pub fn id(&self) -> u32 {
        self.guard.id()
    }

    pub fn spawn(&self, mut command: Command) -> io::Result<Child> {
        command.env(&self.mark, "").process_group(self.id() as i32).spawn()
    }

    /// Kills the group without the search for processes that left it, which is slow.
    pub fn disband(&self) {
        // This fails only if the group is gone already.
        let _ = kill_process_group(Pid::from_child(&self.guard), Signal::KILL);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let guard = Pid::from_child(&self.guard);
        // A command that reads the terminal stops its whole group.
        let _ = kill_process(guard, Signal::CONT);
        // Waiting closes the guard's stdin.
        let _ = self.guard.wait();
    }
}
