//! Memory maps that survive their file.
//!
//! Touching a mapped page that the file no longer has, or that the disk cannot deliver, raises
//! SIGBUS. The handler here puts zeros in its place and leaves a mark, which the reader turns into
//! an error before its task can succeed.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use memmap2::{Mmap, MmapOptions, UncheckedAdvice};

/// A reader holds one mapping, and two while it moves on.
const MAX_MAPPINGS: usize = 8192;

/// A multiple of every page size.
pub(super) const ALIGNMENT: u64 = 64 << 10;

/// What the handler, which can take no lock, knows of a mapping.
struct Entry {
    start: AtomicUsize,
    /// Zero while the entry is not in force.
    len: AtomicUsize,
    faulted: AtomicBool,
}

static ENTRIES: [Entry; MAX_MAPPINGS] = [const {
    Entry { start: AtomicUsize::new(0), len: AtomicUsize::new(0), faulted: AtomicBool::new(false) }
}; MAX_MAPPINGS];

/// A range of a file, mapped for reading.
pub(super) struct Mapping {
    map: Mmap,
    entry: &'static Entry,
}

impl Mapping {
    /// Maps `len` bytes from `offset`, which is a multiple of [`ALIGNMENT`].
    pub(super) fn new(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(install_handler);

        // SAFETY: another process may change the file under the map. Its bytes are only ever read
        // through checked slices, and whatever was made of them is discarded when the reader finds
        // the file's stamp changed.
        let map = unsafe { MmapOptions::new().offset(offset).len(len).map(file)? };
        let start = map.as_ptr().addr();
        let claim = |entry: &&Entry| entry.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok();
        let entry = ENTRIES.iter().find(claim);
        let entry = entry.ok_or_else(|| io::Error::other("too many inputs are open at once"))?;
        entry.faulted.store(false, SeqCst);
        entry.len.store(len, SeqCst);
        Ok(Self { map, entry })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// Whether some bytes were replaced by zeros.
    pub(super) fn faulted(&self) -> bool {
        self.entry.faulted.load(SeqCst)
    }

    /// Stops counting these pages against the process.
    pub(super) fn release(&mut self, range: Range<usize>) -> io::Result<()> {
        // SAFETY: the map is read-only, so nothing is lost, and `&mut self` rules out borrows.
        unsafe {
            self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len())
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.entry.len.store(0, SeqCst);
        self.entry.start.store(0, SeqCst);
    }
}

fn install_handler() {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that SA_SIGINFO
    // calls for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = (on_bus_error as *const ()).addr();
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
    }
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, which for SIGBUS holds an address.
    let address = unsafe { (*info).si_addr() }.addr();
    for entry in &ENTRIES {
        let (start, len) = (entry.start.load(SeqCst), entry.len.load(SeqCst));
        if address.wrapping_sub(start) < len && entry.start.load(SeqCst) == start {
            entry.faulted.store(true, SeqCst);
            let lost = (address - start) / ALIGNMENT as usize * ALIGNMENT as usize;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
            let at = std::ptr::without_provenance_mut(start + lost);
            // SAFETY: the range lies in a mapping that the interrupted code is borrowing, so it is
            // ours to replace, and mmap is a bare system call.
            if unsafe { libc::mmap(at, len - lost, libc::PROT_READ, flags, -1, 0) } == at {
                return;
            }
        }
    }
    // SAFETY: both calls are allowed in a handler. The fault is not ours, so it stays fatal.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
