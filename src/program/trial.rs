//! Resting an optimisation that does not pay on the data at hand.

/// An optimisation is judged after each stretch of this many records.
const STRETCH: u64 = 1 << 18;

/// One that saved too little rests for this many times as long as it was tried.
const REST: u64 = 16;

/// How well dropping or merging records has paid of late.
#[derive(Default)]
pub struct Trial {
    seen: u64,
    saved: u64,
    resting: u64,
}

impl Trial {
    /// Whether to leave the next `records` alone.
    pub fn rests(&mut self, records: usize) -> bool {
        let left = self.resting.saturating_sub(records as u64);
        std::mem::replace(&mut self.resting, left) > 0
    }

    /// Notes that `seen` records were made `saved` fewer. A quarter is enough to go on.
    pub fn note(&mut self, seen: u64, saved: u64) {
        (self.seen, self.saved) = (self.seen + seen, self.saved + saved);
        if self.seen >= STRETCH {
            let resting = if self.saved < self.seen / 4 { REST * self.seen } else { 0 };
            *self = Self { resting, ..Self::default() };
        }
    }
}
