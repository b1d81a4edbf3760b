//! Sorted records, as reducers and combiners read them.

use anyhow::Result;

use crate::format::ifile::Record;
use crate::key::{FieldReader, KeyField, Layout, Payload, Slot};
use crate::sort::Merger;

/// The groups of a partition, in order.
pub struct Groups<'a> {
    merger: Merger<'a>,
    layout: &'a Layout,
    key_is_group: bool,
    /// Whether the merger's current record has been given out.
    taken: bool,
    /// Whether that record is the first of its group.
    at_boundary: bool,
    /// The group of that record, if a key is more than its group.
    current_group: Vec<u8>,
    groups: u64,

    /// Whether a [`Group`] was given out, so that what is left of it is to be skipped.
    opened: bool,
    opened_group: Vec<u8>,
    /// Finds the spelling of a key that does not keep it.
    speller: Option<(FieldReader, Vec<Slot>)>,
    key_text: Vec<u8>,
    record_text: Vec<u8>,
}

impl<'a> Groups<'a> {
    /// The groups of records that have `layout`.
    pub fn new(merger: Merger<'a>, layout: &'a Layout) -> Result<Self> {
        let mut speller = None;
        if layout.payload == Payload::Record && layout.group.iter().any(KeyField::is_lossy) {
            let mut reader = FieldReader::new(&layout.shape, layout.rules);
            let slots =
                layout.group.iter().map(|part| reader.want(&part.field)).collect::<Result<_>>()?;
            speller = Some((reader, slots));
        }
        let mut groups = Self {
            merger,
            layout,
            key_is_group: layout.key_is_group(),
            taken: false,
            at_boundary: false,
            current_group: Vec::new(),
            groups: 0,
            opened: false,
            opened_group: Vec::new(),
            speller,
            key_text: Vec::new(),
            record_text: Vec::new(),
        };
        groups.classify();
        Ok(groups)
    }

    /// What the records mean.
    pub fn layout(&self) -> &'a Layout {
        self.layout
    }

    /// The next group.
    #[inline]
    pub fn next_group(&mut self) -> Result<Option<Group<'_, 'a>>> {
        if self.opened {
            while (Group { groups: self }).next_stored()?.is_some() {}
        }
        self.settle()?;
        let Some(reader) = self.merger.current() else {
            return Ok(None);
        };
        (self.opened, self.at_boundary) = (true, false);
        self.opened_group.clear();
        self.opened_group.extend_from_slice(if self.key_is_group {
            reader.key()
        } else {
            &self.current_group
        });
        if let Some((fields, slots)) = &mut self.speller {
            let fields = fields.read(reader.record().value())?;
            self.key_text.clear();
            for (index, &slot) in slots.iter().enumerate() {
                self.layout.push_group_field(&mut self.key_text, index, fields.get(slot));
            }
        }
        Ok(Some(Group { groups: self }))
    }

    /// The next record as it is stored, whatever its group.
    #[inline(always)]
    pub fn next_stored(&mut self) -> Result<Option<Record<'_>>> {
        self.settle()?;
        Ok(self.take())
    }

    /// Reads whatever is left, and returns the numbers of groups and of records in all.
    pub fn finish(mut self) -> Result<(u64, u64)> {
        while self.next_stored()?.is_some() {}
        Ok((self.groups, self.merger.passed()))
    }

    #[inline(always)]
    fn settle(&mut self) -> Result<()> {
        if self.taken {
            self.taken = false;
            self.merger.advance()?;
            self.classify();
        }
        Ok(())
    }

    #[inline(always)]
    fn take(&mut self) -> Option<Record<'_>> {
        let record = self.merger.current()?.record();
        self.taken = true;
        Some(record)
    }

    #[inline(always)]
    fn classify(&mut self) {
        self.at_boundary = !self.merger.repeats_key();
        let Some(reader) = self.merger.current() else { return };
        if !self.key_is_group && self.at_boundary {
            // No group's encoding is a prefix of another's.
            self.at_boundary = self.groups == 0 || !reader.key().starts_with(&self.current_group);
            if self.at_boundary {
                self.current_group.clear();
                self.current_group.extend_from_slice(self.layout.group_of(reader.key()));
            }
        }
        self.groups += u64::from(self.at_boundary);
    }
}

/// The records that have one key, in order. There may be more than fit in memory, so each is only
/// lent until the next is asked for.
pub struct Group<'g, 'a> {
    groups: &'g mut Groups<'a>,
}

impl Group<'_, '_> {
    /// The key's fields, with separators between them.
    pub fn key(&mut self) -> &[u8] {
        let groups = &mut *self.groups;
        if groups.speller.is_none() {
            groups.key_text.clear();
            groups.layout.push_group(&mut groups.key_text, &groups.opened_group);
        }
        &groups.key_text
    }

    /// What follows the key and its separator in the next record. Unless the key is the first
    /// field alone, that is the whole record.
    #[inline]
    pub fn next_value(&mut self) -> Result<Option<&[u8]>> {
        Ok(self.next_stored()?.map(|record| record.value()))
    }

    /// The next record, whole, without its terminator.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<&[u8]>> {
        let (layout, mut text) = (self.groups.layout, std::mem::take(&mut self.groups.record_text));
        text.clear();
        let found = self.next_stored()?.map(|record| layout.push_record(&mut text, record));
        self.groups.record_text = text;
        Ok(found.map(|()| &self.groups.record_text[..]))
    }

    /// The next record as it is stored.
    #[inline(always)]
    pub fn next_stored(&mut self) -> Result<Option<Record<'_>>> {
        self.groups.settle()?;
        Ok(if self.groups.at_boundary { None } else { self.groups.take() })
    }

    /// The start of the stored keys that names the group.
    #[inline]
    pub fn stored_key(&self) -> &[u8] {
        &self.groups.opened_group
    }

    /// Whether the record last given out has the same stored key as the one before it.
    #[inline]
    pub fn repeats_key(&self) -> bool {
        self.groups.merger.repeats_key()
    }
}
