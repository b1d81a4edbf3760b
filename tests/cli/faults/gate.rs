//! Stands between a script and the kernel, through seccomp's user notification: each call on a file
//! waits until the test lets it pass, fails it, or kills its process.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io;
use std::mem::zeroed;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::thread;

use libc::{c_long, seccomp_notif, seccomp_notif_resp, sock_filter};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// What a call does to its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Open,
    Read,
    Write,
    Sync,
    Rename,
    MakeFolder,
    Remove,
    Inspect,
}

/// Which argument names a call's file.
#[derive(Clone, Copy)]
enum Argument {
    Descriptor(usize),
    Path(usize),
}

const CALLS: &[(c_long, Kind, Argument)] = &[
    (libc::SYS_openat, Kind::Open, Argument::Path(1)),
    (libc::SYS_read, Kind::Read, Argument::Descriptor(0)),
    (libc::SYS_pread64, Kind::Read, Argument::Descriptor(0)),
    (libc::SYS_getdents64, Kind::Read, Argument::Descriptor(0)),
    (libc::SYS_mmap, Kind::Read, Argument::Descriptor(4)),
    (libc::SYS_write, Kind::Write, Argument::Descriptor(0)),
    (libc::SYS_writev, Kind::Write, Argument::Descriptor(0)),
    (libc::SYS_pwrite64, Kind::Write, Argument::Descriptor(0)),
    (libc::SYS_sendfile, Kind::Write, Argument::Descriptor(0)),
    (libc::SYS_copy_file_range, Kind::Write, Argument::Descriptor(2)),
    (libc::SYS_fsync, Kind::Sync, Argument::Descriptor(0)),
    (libc::SYS_fdatasync, Kind::Sync, Argument::Descriptor(0)),
    (libc::SYS_renameat2, Kind::Rename, Argument::Path(3)),
    (libc::SYS_mkdirat, Kind::MakeFolder, Argument::Path(1)),
    (libc::SYS_unlinkat, Kind::Remove, Argument::Path(1)),
    (libc::SYS_statx, Kind::Inspect, Argument::Path(1)),
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    (libc::SYS_renameat, Kind::Rename, Argument::Path(3)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Kind::Rename, Argument::Path(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, Kind::MakeFolder, Argument::Path(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Kind::Remove, Argument::Path(0)),
];

/// A call that one of mrkit's own processes is about to make.
#[derive(Clone, Debug)]
pub struct Call {
    pub kind: Kind,
    pub path: PathBuf,
}

/// What becomes of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Pass,
    /// It fails with this `errno`.
    Fail(i32),
    /// Its process gets SIGKILL first.
    Kill,
}

/// Runs `work`, and asks `judge` about each call by the tools that it starts.
pub fn guard<T: Send>(
    work: impl FnOnce() -> T + Send,
    mut judge: impl FnMut(&Call) -> Verdict,
) -> T {
    thread::scope(|scope| {
        let (send, listener) = crossbeam_channel::bounded(1);
        let worker = scope.spawn(move || {
            send.send(filter_this_thread()).unwrap();
            work()
        });
        let listener = listener.recv().unwrap();
        while !worker.is_finished() {
            if let Some(request) = next_request(&listener) {
                let verdict = describe(&request).map_or(Verdict::Pass, |call| judge(&call));
                answer(&listener, &request, verdict);
            }
        }
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// The filter holds for this thread and for every process that descends from it.
fn filter_this_thread() -> OwnedFd {
    let instruction = |code: u32, k: u32, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut program = vec![instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for &(number, ..) in CALLS {
        program.push(instruction(libc::BPF_JMP | libc::BPF_JEQ, number as u32, 1));
        program.push(instruction(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0));
    }
    program.push(instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    // Without the second flag, a signal would interrupt calls on files, which it otherwise cannot.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the program outlives the call, which returns a new descriptor.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        let fd = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
        assert!(fd >= 0, "seccomp, as in Linux 5.19: {}", io::Error::last_os_error());
        OwnedFd::from_raw_fd(fd as i32)
    }
}

fn next_request(listener: &OwnedFd) -> Option<seccomp_notif> {
    let mut ready = [PollFd::new(listener, PollFlags::IN)];
    poll(&mut ready, Some(&Timespec { tv_sec: 0, tv_nsec: 5_000_000 })).ok()?;
    ready[0].revents().contains(PollFlags::IN).then_some(())?;
    // SAFETY: the request is plain numbers, and is of the type that this ioctl fills in.
    unsafe {
        let mut request = zeroed();
        let status =
            libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request);
        (status == 0).then_some(request)
    }
}

fn describe(request: &seccomp_notif) -> Option<Call> {
    let process = PathBuf::from(format!("/proc/{}", request.pid));
    let program = fs::read_link(process.join("exe")).ok()?;
    program.file_name()?.as_bytes().starts_with(b"mr-").then_some(())?;
    let &(_, kind, argument) = CALLS.iter().find(|call| call.0 == c_long::from(request.data.nr))?;
    let path = match argument {
        Argument::Descriptor(at) => {
            fs::read_link(process.join(format!("fd/{}", request.data.args[at] as i32))).ok()?
        }
        Argument::Path(at) => {
            let mut text = [0; 1024];
            File::open(process.join("mem")).ok()?.read_at(&mut text, request.data.args[at]).ok()?;
            let text = CStr::from_bytes_until_nul(&text).ok()?.to_bytes();
            fs::read_link(process.join("cwd")).ok()?.join(OsStr::from_bytes(text))
        }
    };
    Some(Call { kind, path })
}

fn answer(listener: &OwnedFd, request: &seccomp_notif, verdict: Verdict) {
    let (error, flags) = match verdict {
        Verdict::Pass => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        Verdict::Fail(errno) => (-errno, 0),
        Verdict::Kill => {
            // The id is a thread's, and that thread waits for this answer, so no other has it.
            let caller = rustix::process::Pid::from_raw(request.pid as i32).unwrap();
            let _ = rustix::process::kill_process(caller, rustix::process::Signal::KILL);
            (-libc::EIO, 0)
        }
    };
    let response = seccomp_notif_resp { id: request.id, val: 0, error, flags };
    // SAFETY: the response is of the type that this ioctl reads. It fails if the caller has died.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
}
