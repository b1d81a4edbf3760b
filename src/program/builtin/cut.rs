//! `:cut FIELDS`

use anyhow::Result;

use crate::job::{FieldRules, Shape, Syntax};
use crate::key::{Field, FieldReader, Slot};
use crate::program::{Mapper, Output};

/// Emits some fields of each record, in the order that they are listed in.
#[derive(Clone)]
pub struct Cut {
    reader: FieldReader,
    slots: Vec<Slot>,
    syntax: Syntax,
}

impl Cut {
    /// The mapper, and the shape of what it emits.
    pub fn new(list: &str, shape: &Shape, rules: FieldRules) -> Result<(Self, Shape)> {
        let (mut fields, is_csv) = (Vec::new(), matches!(shape.syntax, Syntax::Csv(_)));
        for item in list.split(',') {
            match (Field::resolve_range(item, shape)?, &shape.header.columns) {
                // As one field, a row of CSV would be quoted.
                (named, Some(columns)) if is_csv && named == [Field::Whole] => {
                    fields.extend((0..columns.len()).map(Field::At));
                }
                (named, _) => fields.extend(named),
            }
        }
        let mut reader = FieldReader::new(shape, rules);
        let slots = fields.iter().map(|field| reader.want(field)).collect::<Result<_>>()?;
        let emitted = shape.derived(fields.iter().flat_map(|field| field.names(shape)).collect());
        Ok((Self { reader, slots, syntax: shape.syntax.clone() }, emitted))
    }
}

impl Mapper for Cut {
    #[inline]
    fn map(&mut self, record: &[u8], out: &mut Output) -> Result<()> {
        let fields = self.reader.read(record)?;
        out.build(|bytes| {
            let start = bytes.len();
            if !record.is_empty() {
                self.syntax.push_fields(bytes, self.slots.iter().map(|&slot| fields.get(slot)));
            }
            // An empty line is no row of a CSV file.
            if bytes.len() == start && matches!(self.syntax, Syntax::Csv(_)) {
                bytes.extend_from_slice(b"\"\"");
            }
        })
    }
}
