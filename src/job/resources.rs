//! What a worker may use of its host.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

/// What is left open here, each worker takes from its own host's limits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    /// The tasks that run at once.
    pub slots: Option<usize>,
    /// The memory budget in bytes.
    pub memory: Option<usize>,
    /// The folders for spills.
    pub scratch: Vec<OsString>,
}

impl Resources {
    /// These, with the gaps filled from `fallback`.
    pub fn or(self, fallback: &Self) -> Self {
        Self {
            slots: self.slots.or(fallback.slots),
            memory: self.memory.or(fallback.memory),
            scratch: if self.scratch.is_empty() { fallback.scratch.clone() } else { self.scratch },
        }
    }
}
