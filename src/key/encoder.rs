//! From a record's fields to its sort key.

use anyhow::Result;

use super::{FieldReader, Fields, KeyField, Layout, Slot, encode, number};
use crate::job::FieldRules;

/// Builds the sort keys of one [`Layout`].
pub struct KeyEncoder {
    parts: Vec<(KeyField, Slot)>,
    rules: FieldRules,
    /// Whether the last part is stored as it is.
    ends_raw: bool,
    /// The field that is the key as it stands, if there is one.
    verbatim: Option<Slot>,
    key: Vec<u8>,
    folded: Vec<u8>,
}

impl KeyEncoder {
    /// An encoder of `fields`, which `reader` will find: the layout's own, or a join's right key.
    pub fn new<'a>(
        layout: &Layout,
        fields: impl IntoIterator<Item = &'a KeyField>,
        reader: &mut FieldReader,
    ) -> Result<Self> {
        let parts = fields.into_iter().map(|part| Ok((part.clone(), reader.want(&part.field)?)));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let ends_raw = layout.group_ends_raw();
        let verbatim = match &parts[..] {
            [(part, slot)] if ends_raw && !part.folded => Some(*slot),
            _ => None,
        };
        Ok(Self {
            parts,
            rules: layout.rules,
            ends_raw,
            verbatim,
            key: Vec::new(),
            folded: Vec::new(),
        })
    }

    /// The sort key of a record.
    #[inline(always)]
    pub fn encode<'a>(&'a mut self, fields: Fields<'a>) -> Result<&'a [u8]> {
        match self.verbatim {
            Some(slot) => Ok(fields.get(slot)),
            None => self.build(fields).map(|key| &key[..]),
        }
    }

    /// The sort key of a record, in a buffer that the caller may extend.
    pub fn build(&mut self, fields: Fields) -> Result<&mut Vec<u8>> {
        let key = &mut self.key;
        key.clear();
        for (index, (part, slot)) in self.parts.iter().enumerate() {
            let (start, mut text) = (key.len(), fields.get(*slot));
            if part.folded {
                self.folded.clear();
                encode::push_folded(&mut self.folded, text);
                text = &self.folded;
            }
            if part.numeric {
                let read =
                    number::read_cell(text, self.rules, |number| encode::push_number(key, number))?;
                read.unwrap_or_else(|| encode::push_blank(key));
            } else if self.ends_raw && index + 1 == self.parts.len() {
                key.extend_from_slice(text);
            } else {
                encode::push_text(key, text);
            }
            if part.reversed {
                encode::reverse(&mut key[start..]);
            }
        }
        Ok(key)
    }

    /// The field that is the sort key as it stands, if there is one.
    pub fn verbatim(&self) -> Option<Slot> {
        self.verbatim
    }

    /// Where the key's fields are, in order.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.parts.iter().map(|(_, slot)| *slot)
    }
}
