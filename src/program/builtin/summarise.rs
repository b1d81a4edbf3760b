//! A built-in reducer as the combiner.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::{Select, aggregate};
use crate::job::Monitor;
use crate::key::{Layout, Summary};
use crate::program::{Groups, combine};
use crate::sort::{Combine, Merger, RunWriter};
use crate::wire::lock;

/// Combining is judged once it has read this many records.
const TRIAL: u64 = 1 << 18;

/// If it saved too few, it rests for this many times as long.
const REST: u64 = 16;

/// The combiner that a layout names, if it names one.
pub fn combiner(layout: &Arc<Layout>, monitor: &Arc<Monitor>) -> Option<Arc<dyn Combine>> {
    let (layout, monitor) = (layout.clone(), monitor.clone());
    Some(Arc::new(Summarise {
        summary: layout.summary.clone()?,
        layout,
        monitor,
        lately: Mutex::default(),
    }))
}

struct Summarise {
    summary: Summary,
    layout: Arc<Layout>,
    monitor: Arc<Monitor>,
    lately: Mutex<Yield>,
}

/// How well combining has paid of late.
#[derive(Default)]
struct Yield {
    read: u64,
    written: u64,
    /// The records that are still to be spilled uncombined.
    resting: u64,
}

impl Combine for Summarise {
    fn combine<'a>(
        &self,
        open: &dyn Fn() -> Result<Merger<'a>>,
        out: &mut RunWriter,
    ) -> Result<()> {
        let before = out.records();
        let read = match Select::of(&self.summary) {
            Some(select) => select.combine(Groups::new(open()?, &self.layout)?, out)?,
            None => aggregate::combine(open()?, &self.layout, out)?,
        };
        let (written, mut lately) = (out.records() - before, lock(&self.lately));
        combine::count(&self.monitor, read, written);
        (lately.read, lately.written) = (lately.read + read, lately.written + written);
        if lately.read >= TRIAL {
            let pays = lately.written < lately.read / 4 * 3;
            *lately =
                Yield { resting: if pays { 0 } else { REST * lately.read }, ..Yield::default() };
        }
        Ok(())
    }

    fn is_wanted(&self, records: usize) -> bool {
        let resting = &mut lock(&self.lately).resting;
        std::mem::replace(resting, resting.saturating_sub(records as u64)) == 0
    }
}
