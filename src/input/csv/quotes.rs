//! Telling whether a line starts inside a quoted field.

use super::Dialect;
use super::scan::offsets;
use crate::input::cuts::LineStates;
use crate::scan::{Window, between_pairs};

/// Whether a run of lines ends inside a quoted field, if it started outside one and inside one.
pub(in crate::input) struct Quoted([bool; 2]);

impl Default for Quoted {
    fn default() -> Self {
        Self([false, true])
    }
}

impl LineStates for Dialect {
    type Effect = Quoted;

    fn extend(&self, Quoted(inside): &mut Quoted, lines: &[u8]) {
        let Some(first) = memchr::memchr(b'"', lines) else { return };
        let mut runs =
            Runs { open: u8::from(inside[0]) | u8::from(inside[1]) << 1, just_closed: 0 };
        for base in (first..lines.len()).step_by(Window::LEN) {
            let window = Window::load(&lines[base..]);
            let quotes = window.matches(b'"');
            if quotes == 0 {
                continue;
            }
            let previous = self.previous(lines, base);
            if !self.pass_pairs(&mut runs, window, previous) {
                offsets(quotes)
                    .for_each(|at| self.pass(&mut runs, self.previous(lines, base + at)));
            }
        }
        *inside = [runs.open & 1 != 0, runs.open & 2 != 0];
    }

    fn apply(&self, Quoted(inside): &Quoted, state: usize) -> usize {
        inside[state].into()
    }
}

/// Bit 0 is for the run that started outside a quoted field, and bit 1 for the other.
#[derive(Clone, Copy)]
struct Runs {
    open: u8,
    /// Whether the latest quote closed a field.
    just_closed: u8,
}

const BOTH: u8 = 0b11;

impl Dialect {
    /// The byte before `at`, leaving out padding.
    fn previous(&self, lines: &[u8], at: usize) -> u8 {
        let found = lines[..at].iter().rfind(|&&byte| !self.padded || byte != b' ');
        found.map_or(b'\n', |&byte| byte)
    }

    /// The runs in which a quote after `previous` opens a field, unless one is open.
    fn may_open(&self, runs: Runs, previous: u8) -> u8 {
        match previous {
            b'"' => runs.just_closed,
            _ => BOTH * u8::from([self.separator, b'\n', b'\r'].contains(&previous)),
        }
    }

    /// Passes one quote as [`Row::parse`](super::row::Row::parse) does, in which it opens a field
    /// only at its start. A doubled quote is taken to close the field and open it again.
    fn pass(&self, runs: &mut Runs, previous: u8) {
        *runs = Runs { open: self.may_open(*runs, previous) & !runs.open, just_closed: runs.open };
    }

    /// Passes all of a window's quotes at once, if the runs have met, as they soon do, and every
    /// quote that does not close a field opens one.
    #[inline]
    fn pass_pairs(&self, runs: &mut Runs, window: Window, previous: u8) -> bool {
        if !matches!(runs.open, 0 | BOTH) {
            return false;
        }
        let [quotes, separators, lf, cr] =
            [b'"', self.separator, b'\n', b'\r'].map(|byte| window.matches(byte));
        let inside = between_pairs(quotes) ^ if runs.open == 0 { 0 } else { u64::MAX };
        let first = u64::from(self.may_open(*runs, previous) == BOTH);
        if quotes & inside & !((separators | lf | cr | quotes) << 1 | first) != 0 {
            return false;
        }
        let open = BOTH * (inside >> 63) as u8;
        *runs = Runs { open, just_closed: BOTH & !open };
        true
    }
}
