//! `--partition-field`

use std::sync::Arc;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use crate::job::{BadData, Partition, excerpt};
use crate::key::{Field, FieldReader, Layout, Slot};
use crate::program::{Factory, Partitioner};

/// Reads each record's partition from one of its fields.
#[derive(Clone)]
pub struct PartitionField {
    reader: FieldReader,
    slot: Slot,
}

impl PartitionField {
    pub fn factory(name: &str, layout: &Layout) -> Result<Factory<dyn Partitioner>> {
        let mut reader = FieldReader::new(&layout.shape, layout.rules);
        let slot =
            reader.want(&Field::resolve(name, &layout.shape).context("--partition-field")?)?;
        let partitioner = Self { reader, slot };
        Ok(Arc::new(move |_| Ok(Box::new(partitioner.clone()))))
    }
}

impl Partitioner for PartitionField {
    fn partition(&mut self, record: &[u8], _partitions: u32) -> Result<Partition> {
        let text = self.reader.read(record)?.get(self.slot);
        let number = text.trim_ascii().to_str().ok().and_then(|text| text.parse().ok());
        Ok(Partition(
            number
                .ok_or_else(|| BadData(format!("{} is not a partition's number", excerpt(text))))?,
        ))
    }
}
