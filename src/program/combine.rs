//! A command or a [`Reducer`](super::Reducer) as the combiner.

use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};

use super::{Context, Groups, Output, ReduceProgram, SpillSink};
use crate::job::{BadData, Counter, Monitor, Partition, excerpt};
use crate::key::Layout;
use crate::sort::{Combine, Merger, Origin, RunWriter};

/// Marks an error as the combiner's, which surfaces while some unrelated record is collected.
#[derive(Debug, thiserror::Error)]
#[error("while combining")]
pub(super) struct CombinerFailed;

/// Runs a program over each partition, sorts what it emits, and checks that it kept the keys.
pub(super) struct ProgramCombiner {
    pub program: Arc<dyn ReduceProgram>,
    /// Its sorter has no combiner, and the memory for sorting the program's output.
    pub context: Context,
}

impl Combine for ProgramCombiner {
    fn combine<'a>(
        &self,
        open: &dyn Fn() -> Result<Merger<'a>>,
        out: &mut RunWriter,
    ) -> Result<()> {
        let sorter = &self.context.sorter;
        let layout = &*sorter.layout;
        let mut combine = || {
            let origin = Origin { partition: Some(Partition(0)), ..Origin::default() };
            let mut sink = SpillSink::new(sorter, origin, None)?;
            let mut groups = Groups::new(open()?, layout)?;
            Output::with(&mut sink, &layout.shape, &self.context, |out| {
                self.program.run(&mut groups, out)
            })?;
            let ((_, read), before) = (groups.finish()?, out.records());
            sink.into_collector()?
                .0
                .read_back(|combined| copy_known_groups(combined, open()?, layout, out))?;
            count(&sorter.monitor, read, out.records() - before);
            anyhow::Ok(())
        };
        combine().context(CombinerFailed)
    }
}

fn copy_known_groups(
    mut combined: Merger,
    mut input: Merger,
    layout: &Layout,
    out: &mut RunWriter,
) -> Result<()> {
    while let Some(reader) = combined.current() {
        let group = layout.group_of(reader.key());
        while input.current().is_some_and(|known| known.key() < group) {
            input.advance()?;
        }
        ensure!(input.current().is_some_and(|known| layout.group_of(known.key()) == group), {
            let mut text = Vec::new();
            layout.push_record(&mut text, reader.record());
            BadData(format!(
                "a combiner may not change keys, but no input had the key of {}",
                excerpt(&text)
            ))
        });
        out.frame(reader.frame())?;
        combined.advance()?;
    }
    Ok(())
}

/// Counts one run of a combiner.
pub(super) fn count(monitor: &Monitor, read: u64, written: u64) {
    monitor.count(Counter::CombineInputRecords, read);
    monitor.count(Counter::CombineOutputRecords, written);
}
