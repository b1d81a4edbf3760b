//! `:words`

use anyhow::Result;

use crate::input::Batch;
use crate::program::traits::map_each;
use crate::program::{Mapper, Output};
use crate::scan;

/// Emits `word TAB 1` for each stretch between ASCII white space.
#[derive(Clone)]
pub struct Words;

impl Mapper for Words {
    fn map(&mut self, record: &[u8], out: &mut Output) -> Result<()> {
        scan::words(record).try_for_each(|word| out.pair(word, "1"))
    }

    fn map_batch(&mut self, batch: Batch, out: &mut Output) -> Result<()> {
        // Terminators that are white space end words by themselves.
        if scan::words(&out.context().input_shape().terminator).next().is_none() {
            return self.map(batch.bytes, out);
        }
        map_each(self, batch, out)
    }
}
