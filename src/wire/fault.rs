//! An error on its way to another process.

use std::io::{self, ErrorKind};

use serde::{Deserialize, Serialize};

use crate::job::{BadData, Usage};

/// An error as text, with as much of its type as callers act on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// What sort of error it was.
    pub kind: FaultKind,
    /// The error with all its causes.
    pub message: String,
}

/// The sorts of error that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// See [`Usage`].
    Usage,
    /// See [`BadData`].
    BadData,
    /// A path leads nowhere.
    NotFound,
    /// A task made no progress.
    Stalled,
    /// Anything else.
    Other,
}

impl Fault {
    /// Whether trying again would fail alike.
    pub fn is_final(&self) -> bool {
        matches!(self.kind, FaultKind::Usage | FaultKind::BadData)
    }

    /// The error again, of its former type where that matters.
    pub fn into_error(self) -> anyhow::Error {
        match self.kind {
            FaultKind::Usage => Usage(self.message).into(),
            FaultKind::BadData => BadData(self.message).into(),
            FaultKind::NotFound | FaultKind::Stalled | FaultKind::Other => self.into(),
        }
    }
}

impl From<&anyhow::Error> for Fault {
    fn from(error: &anyhow::Error) -> Self {
        let kind = match error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()) {
            _ if error.is::<Usage>() => FaultKind::Usage,
            _ if error.is::<BadData>() => FaultKind::BadData,
            Some(cause) if cause.get_ref().is_some_and(|inner| inner.is::<BadData>()) => {
                FaultKind::BadData
            }
            Some(cause) if cause.kind() == ErrorKind::NotFound => FaultKind::NotFound,
            _ => FaultKind::Other,
        };
        Self { kind, message: format!("{error:#}") }
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::from(&error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::from(anyhow::Error::from(error))
    }
}

impl From<Fault> for io::Error {
    fn from(fault: Fault) -> Self {
        match fault.kind {
            FaultKind::BadData => Self::new(ErrorKind::InvalidData, BadData(fault.message)),
            FaultKind::NotFound => Self::new(ErrorKind::NotFound, fault),
            FaultKind::Usage | FaultKind::Stalled | FaultKind::Other => Self::other(fault),
        }
    }
}
