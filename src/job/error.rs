//! The kinds of error that callers treat differently. Find them with [`anyhow::Error::is`].

use std::fmt::{self, Write};

use bstr::ByteSlice;

/// The flags ask for something impossible: exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

impl Usage {
    /// What was asked for has been left out of this build.
    pub fn missing_feature(feature: &str) -> Self {
        Self(format!("this build lacks the cargo feature {feature:?}"))
    }
}

/// The records themselves are at fault, so another attempt would fail alike.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadData(pub String);

/// The work was stopped from outside.
#[derive(Debug, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

/// Quotes the start of a user's text for a message, with control bytes escaped.
pub fn excerpt(text: &[u8]) -> String {
    const SHOWN: usize = 80;
    let more = if text.len() > SHOWN { "..." } else { "" };
    format!("{:?}{more}", text[..text.len().min(SHOWN)].as_bstr())
}

/// Shows text so that it cannot steer a terminal or forge a line.
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c.is_control() && c != '\t' {
            true => c.escape_default().fmt(f),
            false => f.write_char(c),
        })
    }
}
