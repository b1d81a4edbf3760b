//! A built-in reducer as the combiner.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::{Select, aggregate};
use crate::job::Monitor;
use crate::key::{Layout, Summary};
use crate::program::trial::Trial;
use crate::program::{Groups, combine};
use crate::sort::{Combine, Merger, RunWriter};
use crate::wire::lock;

/// The combiner that a layout names, if it names one.
pub fn combiner(layout: &Arc<Layout>, monitor: &Arc<Monitor>) -> Option<Arc<dyn Combine>> {
    let (layout, monitor) = (layout.clone(), monitor.clone());
    Some(Arc::new(Summarise {
        summary: layout.summary.clone()?,
        layout,
        monitor,
        trial: Mutex::default(),
    }))
}

struct Summarise {
    summary: Summary,
    layout: Arc<Layout>,
    monitor: Arc<Monitor>,
    trial: Mutex<Trial>,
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
        let written = out.records() - before;
        combine::count(&self.monitor, read, written);
        lock(&self.trial).note(read, read - written);
        Ok(())
    }

    fn is_wanted(&self, records: usize) -> bool {
        !lock(&self.trial).rests(records)
    }
}
