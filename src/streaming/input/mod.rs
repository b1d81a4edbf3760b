//! Hadoop's input formats: which files are read, where they are split, and what their records are.

mod files;
mod glob;
mod reader;
mod sequence;
mod splits;
mod text;
mod xml;

use anyhow::{Result, ensure};

pub use files::{list, patterns};
pub use reader::{Delivery, unpack};

use self::reader::{BareLines, Reader, Records};
use self::sequence::{Conversion, SequenceRecords};
use self::text::{LineRecords, LineRules, Lines};
use self::xml::{Tags, XmlRecords};
use super::classes::{self, Known};
use crate::format::properties::Properties;
use crate::input::{RecordReader, Split};
use crate::job::Usage;

/// The property that `-inputformat` sets.
pub const INPUT_FORMAT: &str = "mapred.input.format.class";
/// How the properties that `-inputreader` sets start.
pub const READER: &str = "stream.recordreader.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Text,
    KeyValue,
    NLine,
    Sequence(Conversion),
    Auto,
    /// Whatever `-inputreader` names, or else key-value text.
    Stream,
}

const CLASSES: Known<Class> = &[
    ("mapred.TextInputFormat", Class::Text),
    ("mapred.KeyValueTextInputFormat", Class::KeyValue),
    ("mapred.lib.NLineInputFormat", Class::NLine),
    ("mapred.SequenceFileInputFormat", Class::Sequence(Conversion::None)),
    ("mapred.SequenceFileAsTextInputFormat", Class::Sequence(Conversion::Text)),
    ("mapred.SequenceFileAsBinaryInputFormat", Class::Sequence(Conversion::Binary)),
    ("streaming.AutoInputFormat", Class::Auto),
    ("streaming.StreamInputFormat", Class::Stream),
];

/// How files are split and read.
#[derive(Clone, Debug)]
pub enum InputFormat {
    /// Each line, under its offset.
    Text(LineRules),
    /// Each line, cut at the first of these bytes.
    KeyValue(LineRules, Vec<u8>),
    /// Each line under its offset, with so many lines to a split.
    NLine(LineRules, u64),
    /// The records of SequenceFiles.
    Sequence(Conversion),
    /// Those of a SequenceFile, or else lines.
    Auto(LineRules),
    /// The stretches between two tags, as keys.
    Xml(Tags),
}

impl InputFormat {
    /// The job's format.
    pub fn of(properties: &Properties) -> Result<Self> {
        const SEPARATOR: &str = "mapreduce.input.keyvaluelinerecordreader.key.value.separator";
        const LINES: &str = "mapreduce.input.lineinputformat.linespermap";
        let class = classes::chosen(properties, INPUT_FORMAT, CLASSES)?;
        let readers = &[("streaming.StreamXmlRecordReader", ())];
        if classes::chosen(properties, &format!("{READER}class"), readers)?.is_some() {
            ensure!(
                !matches!(class, Some(Class::Text | Class::NLine | Class::Auto)),
                Usage("-inputreader has no effect with this -inputformat; leave one out".into())
            );
            return Tags::of(properties).map(Self::Xml);
        }
        let rules = LineRules::of(properties)?;
        // Only TextInputFormat has a delimiter of its own, in Hadoop too.
        let plain = LineRules { delimiter: None, ..rules.clone() };
        Ok(match class.unwrap_or(Class::Text) {
            Class::Text => Self::Text(rules),
            Class::Auto => Self::Auto(rules),
            Class::KeyValue | Class::Stream => {
                Self::KeyValue(plain, properties.separator(SEPARATOR)?)
            }
            Class::NLine => Self::NLine(plain, properties.number(LINES, 1..)?.unwrap_or(1)),
            Class::Sequence(conversion) => Self::Sequence(conversion),
        })
    }

    /// Whether this is TextInputFormat, whose keys mappers do not see.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    /// Reads one split.
    pub fn open(&self, split: &Split, delivery: Delivery) -> Result<Box<dyn RecordReader>> {
        let records: Box<dyn Records> = match self {
            Self::Sequence(conversion) => Box::new(SequenceRecords::open(split, *conversion)?),
            Self::Auto(_) if sequence::is_sequence_file(split)? => {
                Box::new(SequenceRecords::open(split, Conversion::None)?)
            }
            Self::Xml(tags) => Box::new(XmlRecords::open(split, tags)?),
            Self::KeyValue(rules, separator) => Box::new(LineRecords {
                lines: Lines::open(split, rules)?,
                separator: Some(separator.clone()),
            }),
            Self::Text(rules) | Self::Auto(rules) | Self::NLine(rules, _) => {
                let mut lines = Lines::open(split, rules)?;
                if matches!(self, Self::NLine(_, 1)) && split.start == 0 && split.length > 0 {
                    lines.skip_lone_terminator()?;
                }
                if matches!(&delivery, Delivery::Stdin(stdin) if stdin.is_bare_lines()) {
                    return Ok(Box::new(BareLines::new(lines, split)));
                }
                Box::new(LineRecords { lines, separator: None })
            }
        };
        Ok(Box::new(Reader::new(records, delivery, split)))
    }
}
