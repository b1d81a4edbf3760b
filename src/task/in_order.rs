//! Making pieces of one output on several threads.
//!
//! The thread whose piece is next writes straight through. The others hold their bytes, and leave
//! a finished piece for that thread to write when its turn comes. Emptied buffers are used again.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::{Error, Result, anyhow};

use crate::wire::lock;

/// Runs `make` for each of `count` pieces, and writes what it writes to `out` in their order.
/// About `held` bytes for each thread wait in memory.
pub fn write_in_order(
    count: usize,
    threads: usize,
    held: usize,
    out: &mut (dyn Write + Send),
    make: impl Fn(usize, &mut (dyn Write + Send)) -> Result<()> + Sync,
) -> Result<()> {
    let queue = Queue {
        state: Mutex::default(),
        changed: Condvar::new(),
        out: Mutex::new(out),
        held,
        threads,
    };
    let work = || {
        let _guard = FailOnPanic(&queue);
        while let Some(mut piece) = queue.start(count) {
            if let Err(error) = make(piece.number, &mut piece).and_then(|()| Ok(piece.finish()?)) {
                queue.fail(error);
            }
        }
    };
    thread::scope(|scope| {
        (1..threads.min(count)).for_each(|_| drop(scope.spawn(work)));
        work();
    });
    lock(&queue.state).error.take().map_or(Ok(()), Err)
}

struct Queue<'a> {
    state: Mutex<State>,
    changed: Condvar,
    /// Only the thread whose turn it is locks this.
    out: Mutex<&'a mut (dyn Write + Send)>,
    held: usize,
    threads: usize,
}

#[derive(Default)]
struct State {
    started: usize,
    /// The piece that may be written.
    turn: usize,
    finished: BTreeMap<usize, Vec<u8>>,
    spare: Vec<Vec<u8>>,
    error: Option<Error>,
}

impl<'a> Queue<'a> {
    fn start(&self, count: usize) -> Option<Piece<'_, 'a>> {
        // Each piece that is under way has a buffer, and there are two buffers for each thread.
        let mut state =
            self.wait_until(|state| state.started < state.turn + 2 * self.threads).ok()?;
        let number = Some(state.started).filter(|&number| number < count)?;
        state.started += 1;
        Some(Piece { queue: self, number, bytes: state.spare.pop().unwrap_or_default() })
    }

    fn wait_until(&self, ready: impl Fn(&State) -> bool) -> io::Result<MutexGuard<'_, State>> {
        let state = self
            .changed
            .wait_while(lock(&self.state), |state| state.error.is_none() && !ready(state));
        let state = state.unwrap_or_else(PoisonError::into_inner);
        if state.error.is_some() {
            Err(io::Error::other("another range failed"))
        } else {
            Ok(state)
        }
    }

    fn fail(&self, error: Error) {
        lock(&self.state).error.get_or_insert(error);
        self.changed.notify_all();
    }
}

struct Piece<'q, 'a> {
    queue: &'q Queue<'a>,
    number: usize,
    bytes: Vec<u8>,
}

impl Piece<'_, '_> {
    /// Only for the piece whose turn it is.
    fn write_held(&mut self) -> io::Result<()> {
        lock(&self.queue.out).write_all(&self.bytes)?;
        self.bytes.clear();
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        let mut state = self.queue.wait_until(|_| true)?;
        if state.turn != self.number {
            state.finished.insert(self.number, self.bytes);
            return Ok(());
        }
        loop {
            drop(state);
            self.write_held()?;
            state = lock(&self.queue.state);
            state.spare.push(self.bytes);
            state.turn += 1;
            self.queue.changed.notify_all();
            let turn = state.turn;
            let Some(bytes) = state.finished.remove(&turn) else { return Ok(()) };
            self.bytes = bytes;
        }
    }
}

impl Write for Piece<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let has_room = self.bytes.len() + bytes.len() <= self.queue.held / 2;
        let has_turn = self.queue.wait_until(|state| has_room || state.turn == self.number)?.turn
            == self.number;
        if has_turn {
            self.write_held()?;
            return lock(&self.queue.out).write(bytes);
        }
        self.bytes.write(bytes)
    }

    /// Held bytes must wait for their turn, whoever asks.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Keeps the other threads from waiting for ever for the turn of one that panicked.
struct FailOnPanic<'q, 'a>(&'q Queue<'a>);

impl Drop for FailOnPanic<'_, '_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.fail(anyhow!("a thread panicked"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn piece(number: usize) -> Vec<u8> {
        vec![number as u8; number * 7919 % 300]
    }

    #[test]
    fn pieces_arrive_in_order_however_little_may_be_held() {
        for held in [0, 100, 10_000] {
            let mut out = Vec::new();
            let make = |number, out: &mut (dyn Write + Send)| {
                piece(number).chunks(40).try_for_each(|chunk| out.write_all(chunk))?;
                Ok(out.flush()?)
            };
            write_in_order(500, 4, held, &mut out, make).unwrap();
            assert!(out.into_iter().eq((0..500).flat_map(piece)));
        }
    }

    #[test]
    fn nothing_after_a_failed_piece_is_written() {
        let mut out = Vec::new();
        let error = write_in_order(500, 4, 100, &mut out, |number, out| {
            anyhow::ensure!(number != 50, "piece 50");
            Ok(out.write_all(&piece(number))?)
        });
        assert_eq!(error.unwrap_err().to_string(), "piece 50");
        assert!(Vec::from_iter((0..50).flat_map(piece)).starts_with(&out));
    }
}
