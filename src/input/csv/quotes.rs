//! Telling whether a line starts inside a quoted field.

use super::Dialect;
use crate::input::cuts::LineStates;
use crate::key::scan;

/// Whether a run of lines ends inside a quoted field, if it started outside one and inside one.
pub(in crate::input) struct Quoted([bool; 2]);

impl Default for Quoted {
    fn default() -> Self {
        Self([false, true])
    }
}

impl LineStates for Dialect {
    type Effect = Quoted;

    /// Follows [`Row::parse`](super::row::Row::parse), in which a quote opens a field only at its
    /// start. A doubled quote is taken to close the field and open it again.
    fn extend(&self, Quoted(inside): &mut Quoted, lines: &[u8]) {
        let Some(first) = memchr::memchr(b'"', lines) else { return };
        // Bit 0 is for the run that started outside, and bit 1 for the other.
        let mut open = u8::from(inside[0]) | u8::from(inside[1]) << 1;
        let mut just_closed = 0;
        for at in scan::positions(&lines[first..], b'"').map(|at| first + at) {
            let mut before = lines[..at].iter().rev();
            let previous =
                before.find(|&&byte| !self.padded || byte != b' ').map_or(b'\n', |&it| it);
            let starts_field =
                (previous == self.separator) | (previous == b'\n') | (previous == b'\r');
            let may_open =
                (0b11 * u8::from(starts_field)) | (just_closed * u8::from(previous == b'"'));
            (open, just_closed) = (may_open & !open, open);
        }
        *inside = [open & 1 != 0, open & 2 != 0];
    }

    fn apply(&self, Quoted(inside): &Quoted, state: usize) -> usize {
        inside[state].into()
    }
}
