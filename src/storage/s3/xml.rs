//! The documents that S3 answers with.

use std::io::{self, ErrorKind};

use percent_encoding::percent_decode_str;
use roxmltree::{Document, Node};

/// Nothing that we read lies deeper.
const DEPTH: usize = 2;

/// An element that owns its text and its children.
#[derive(Default)]
pub struct Element {
    pub name: String,
    text: String,
    children: Vec<Element>,
}

impl Element {
    pub fn parse(text: &str) -> io::Result<Self> {
        let document = Document::parse(text.trim_start()).map_err(|_| malformed())?;
        Ok(Self::copy(document.root_element(), DEPTH))
    }

    fn copy(node: Node, depth: usize) -> Self {
        let children = node.children().filter(|child| depth > 0 && child.is_element());
        Self {
            name: node.tag_name().name().to_owned(),
            text: node.text().unwrap_or_default().to_owned(),
            children: children.map(|child| Self::copy(child, depth - 1)).collect(),
        }
    }

    /// The children with this name.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The text of a child, which is empty if there is none.
    pub fn text(&self, name: &str) -> &str {
        self.all(name).next().map_or("", |child| &child.text)
    }

    /// The text of a child that must be there.
    pub fn required(&self, name: &str) -> io::Result<&str> {
        Some(self.text(name)).filter(|text| !text.is_empty()).ok_or_else(malformed)
    }

    /// A key in this page of a listing, which may have escaped what XML cannot hold.
    pub fn decode_key(&self, key: &str) -> io::Result<String> {
        if self.text("EncodingType") != "url" {
            return Ok(key.to_owned());
        }
        let spaced = key.replace('+', " ");
        percent_decode_str(&spaced).decode_utf8().map(String::from).map_err(|_| malformed())
    }

    /// Whether another page of this listing follows.
    pub fn is_truncated(&self) -> io::Result<bool> {
        self.required("IsTruncated")?.parse().map_err(|_| malformed())
    }
}

/// The error for an answer that lacks what it must have.
pub fn malformed() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the endpoint does not answer as an S3 server does")
}
