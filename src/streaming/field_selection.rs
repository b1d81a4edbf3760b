//! FieldSelectionMapReduce: new keys and values made of a record's fields, like `cut`.

use std::ops::RangeInclusive;

use anyhow::Result;
use bstr::ByteSlice;

use crate::format::properties::Properties;
use crate::format::writable::Datum;

/// One side's choice of fields.
#[derive(Clone, Debug)]
pub struct FieldSelection {
    separator: Vec<u8>,
    key: Choice,
    value: Choice,
    is_mapper: bool,
    /// Whether a record's fields are those of its value alone.
    pub ignores_key: bool,
}

/// Fields, counted from 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Choice {
    ranges: Vec<RangeInclusive<u16>>,
    /// This field and all after it come last.
    rest: Option<u16>,
}

impl FieldSelection {
    /// The settings of a `side`, which is `map` or `reduce`.
    pub fn of(properties: &Properties, side: &str) -> Result<Self> {
        let name = format!("mapreduce.fieldsel.{side}.output.key.value.fields.spec");
        let choices = properties.parsed(&name, "like 2,0:1,3-5,7-", |spec| {
            let (key, value) = spec.split_once(':').unwrap_or((spec, ""));
            Some((Choice { rest: None, ..Choice::parse(key)? }, Choice::parse(value)?))
        })?;
        // Where Hadoop would choose nothing at all and lose the record, all of it is the key.
        let (key, value) = (choices.filter(|choices| *choices != Default::default()))
            .unwrap_or((Choice { rest: Some(0), ..Choice::default() }, Choice::default()));
        let separator = properties.separator("mapreduce.fieldsel.data.field.separator")?;
        Ok(Self { separator, key, value, is_mapper: side == "map", ignores_key: false })
    }

    /// Gives `found` what a record becomes. `buffer` is only for its room.
    pub fn apply(
        &self,
        [key, value]: [Datum; 2],
        buffer: &mut Vec<u8>,
        found: impl FnOnce(Datum, Datum) -> Result<()>,
    ) -> Result<()> {
        let (key, value) = ((!self.ignores_key).then(|| key.printed()), value.printed());
        let parts = key.iter().chain([&value]);
        let mut fields: Vec<_> = parts.flat_map(|part| part.split_str(&self.separator)).collect();
        while fields.pop_if(|field| field.is_empty()).is_some() {}

        buffer.clear();
        let has_key = self.key.push(buffer, &fields, &self.separator);
        let key_len = buffer.len();
        let has_value = self.value.push(buffer, &fields, &self.separator);
        let (key, value) = buffer.split_at(key_len);
        let chosen = |is_chosen, text| if is_chosen { Datum::text(text) } else { Datum::NULL };
        match (self.is_mapper, has_key) {
            (true, true) => found(Datum::text(key), Datum::text(value)),
            (true, false) => found(Datum::text(value), Datum::text(b"")),
            (false, _) => found(chosen(has_key, key), chosen(has_value, value)),
        }
    }
}

impl Choice {
    fn parse(list: &str) -> Option<Self> {
        let mut choice = Self::default();
        for item in list.split(',').filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let first = if first.is_empty() { 0 } else { first.parse().ok()? };
            match last {
                "" => choice.rest = Some(first),
                _ => choice.ranges.push(first..=last.parse().ok()?),
            }
        }
        choice.ranges.retain(|range| !range.is_empty());
        Some(choice)
    }

    /// Appends the chosen fields, and returns whether any are asked for.
    fn push(&self, out: &mut Vec<u8>, fields: &[&[u8]], separator: &[u8]) -> bool {
        let listed = self.ranges.iter().cloned().flatten().map(usize::from);
        let rest = self.rest.map_or(0..0, |first| usize::from(first)..fields.len());
        for (place, field) in listed.chain(rest).enumerate() {
            out.extend_from_slice(if place > 0 { separator } else { b"" });
            out.extend_from_slice(fields.get(field).copied().unwrap_or_default());
        }
        *self != Self::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(side: &str, spec: &str, key: &str, value: &str) -> String {
        let name = format!("mapreduce.fieldsel.{side}.output.key.value.fields.spec");
        let properties = Properties::of(&[(&name, spec), ("mapred.data.field.separator", "|")]);
        let record = [key, value].map(|text| Datum::text(text.as_bytes()));
        let mut text = String::new();
        let show = |key: Datum, value: Datum| {
            text = format!("{}={}", key.printed().as_bstr(), value.printed().as_bstr());
            Ok(())
        };
        FieldSelection::of(&properties, side).unwrap().apply(record, &mut vec![], show).unwrap();
        text
    }

    #[test]
    fn the_rest_comes_last_and_absent_fields_are_empty() {
        assert_eq!(selected("map", "1,9:3-,0", "a", "b|c|d|e||"), "b|=a|d|e");
        assert_eq!(selected("map", ":1-2", "a", "b|c"), "b|c=");
        assert_eq!(selected("reduce", ":1-2", "a", "b|c"), "(null)=b|c");
    }

    #[test]
    fn with_no_spec_the_record_is_kept() {
        assert_eq!(selected("reduce", "", "a", "b|c"), "a|b|c=(null)");
    }
}
