//! Runs shell scripts with the tools on `PATH`, each test in a folder of its own.

#![allow(dead_code, reason = "each test target uses a part")]

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use bstr::{BString, ByteSlice};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::{NamedTempFile, TempDir};

/// Anything slower is taken to hang.
const PATIENCE: Duration = Duration::from_secs(120);

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The folder of the built tools. Rust examples are in its `examples`.
pub fn tools() -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
}

/// The seeds of a property test: the first `count`, or those that `SEEDS=FIRST..END` names.
pub fn seeds(count: u64) -> Range<u64> {
    let Ok(named) = env::var("SEEDS") else { return 0..count };
    let (first, end) = named.split_once("..").expect("SEEDS=FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Waits until a condition holds.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep((start.elapsed() / 10).min(Duration::from_millis(50)));
    }
}

/// Checks that `action` does not sit out a long timeout.
#[track_caller]
pub fn quickly<T>(action: impl FnOnce() -> T) {
    let start = Instant::now();
    action();
    assert!(start.elapsed() < PATIENCE / 4, "it took {:?}", start.elapsed());
}

/// An empty working folder, with a home and a scratch folder beside it.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for name in ["work", "home", "scratch"] {
            fs::create_dir(root.path().join(name)).unwrap();
        }
        Self(root)
    }

    /// The folder that holds the working, home and scratch folders.
    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// A path in the working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> BString {
        fs::read(self.path(name)).expect(name).into()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// Starts a script under `bash -o errexit -o pipefail`, in a process group of its own.
    /// `$REPOSITORY` names the repository, and `$TMPDIR` the scratch folder.
    pub fn start(&self, script: &str) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new_in(self.0.path()).unwrap());
        let inherited = env::var_os("PATH").unwrap();
        let path =
            [tools(), tools().join("examples")].into_iter().chain(env::split_paths(&inherited));
        let child = Command::new("bash")
            .args(["--norc", "-o", "errexit", "-o", "pipefail", "-c", script])
            .current_dir(self.path(""))
            .env("PATH", env::join_paths(path).unwrap())
            .env("REPOSITORY", repository(""))
            .env("TMPDIR", self.0.path().join("scratch"))
            .env("XDG_STATE_HOME", self.0.path().join("home/state"))
            .env("XDG_CACHE_HOME", self.0.path().join("home/cache"))
            .env("LC_ALL", "C")
            .stdin(Stdio::null())
            .stdout(File::create(&stdout).unwrap())
            .stderr(File::create(&stderr).unwrap())
            .process_group(0)
            .spawn()
            .unwrap();
        Running { script: script.to_owned(), child, stdout, stderr }
    }

    /// Runs a script to its end.
    #[track_caller]
    pub fn run(&self, script: &str) -> Ended {
        self.start(script).wait()
    }

    /// Runs a script that must succeed, and returns its stdout.
    #[track_caller]
    pub fn ok(&self, script: &str) -> BString {
        let ended = self.run(script);
        assert_eq!(ended.status, 0, "{script}\n{}", ended.stderr);
        ended.stdout
    }

    /// Runs a script that must exit 1 with all of `phrases` on stderr, and returns its stderr.
    #[track_caller]
    pub fn fails(&self, script: &str, phrases: &[&str]) -> String {
        self.exits(1, script, phrases)
    }

    /// Like [`fails`](Self::fails), for wrong usage: status 2.
    #[track_caller]
    pub fn refuses(&self, script: &str, phrases: &[&str]) -> String {
        self.exits(2, script, phrases)
    }

    #[track_caller]
    fn exits(&self, status: i32, script: &str, phrases: &[&str]) -> String {
        let ended = self.run(script);
        assert_eq!(ended.status, status, "{script}\n{}", ended.stderr);
        for phrase in phrases {
            assert!(ended.stderr.contains(phrase), "{script}\nno {phrase:?} in: {}", ended.stderr);
        }
        ended.stderr
    }

    /// Waits until no process that a script started is left.
    #[track_caller]
    pub fn assert_no_processes(&self) {
        let mark = format!("XDG_STATE_HOME={}", self.0.path().display());
        eventually("every process is gone", || {
            let processes = fs::read_dir("/proc").unwrap().flatten();
            let mut environments =
                processes.filter_map(|p| fs::read(p.path().join("environ")).ok());
            !environments.any(|environment| environment.contains_str(&mark))
        });
    }

    /// Checks that no file is left in `$TMPDIR`.
    #[track_caller]
    pub fn assert_no_scratch(&self) {
        assert_eq!(self.ok("find $TMPDIR -type f"), "");
    }
}

/// A script that has been started. Dropping it kills the script.
pub struct Running {
    script: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// Signals the script's first process, which is the tool itself after `exec`.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Does what Ctrl-C does: sends SIGINT to the whole group.
    pub fn interrupt(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    #[track_caller]
    pub fn wait(mut self) -> Ended {
        eventually(&format!("this ends: {}", self.script), || {
            self.child.try_wait().unwrap().is_some()
        });
        let status = self.child.wait().unwrap();
        let stderr = fs::read(&self.stderr).unwrap().to_str_lossy().into_owned();
        assert!(!stderr.contains("panicked at"), "{}\n{stderr}", self.script);
        Ended {
            status: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout: fs::read(&self.stdout).unwrap().into(),
            stderr,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

/// What a script left.
#[derive(Debug)]
pub struct Ended {
    /// The exit status, or 128 plus the signal.
    pub status: i32,
    pub stdout: BString,
    pub stderr: String,
}
