//! How a stream of records is written down.

use bstr::BString;
use serde::{Deserialize, Serialize};

/// How a record divides into fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Syntax {
    /// Fields end at this separator, which nothing escapes.
    Delimited(BString),
    /// Fields end at this separator, unless it is in double quotes.
    Csv(u8),
    /// The record is a JSON value, and its fields are dotted paths.
    Json,
}

/// What stands before the first record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// Leading comment lines, each with its line feed.
    pub comments: BString,
    /// The names of the fields, if they have any.
    pub columns: Option<Vec<BString>>,
}

/// All that is needed to take records apart and to write them out again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// How a record divides into fields.
    pub syntax: Syntax,
    /// What follows each record.
    pub terminator: BString,
    /// What stands before the first record.
    pub header: Header,
}

impl Default for Shape {
    /// Lines of tab-separated fields.
    fn default() -> Self {
        Self {
            syntax: Syntax::Delimited("\t".into()),
            terminator: "\n".into(),
            header: Header::default(),
        }
    }
}
