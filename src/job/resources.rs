//! What a worker may use of its host.

use std::ffi::OsString;
use std::path::PathBuf;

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
    /// The folders for spills: at least one. `/tmp` is no default, since it is often in memory.
    pub fn scratch_folders(&self) -> Vec<PathBuf> {
        if self.scratch.is_empty() {
            let named = std::env::var_os("TMPDIR").filter(|folder| !folder.is_empty());
            return vec![named.unwrap_or_else(|| "/var/tmp".into()).into()];
        }
        self.scratch.iter().map(PathBuf::from).collect()
    }

    /// These, with the gaps filled from `fallback`.
    pub fn or(self, fallback: &Self) -> Self {
        Self {
            slots: self.slots.or(fallback.slots),
            memory: self.memory.or(fallback.memory),
            scratch: if self.scratch.is_empty() { fallback.scratch.clone() } else { self.scratch },
        }
    }
}
