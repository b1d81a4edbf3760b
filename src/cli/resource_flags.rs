//! The flags that change how a job uses its machine, and never its result.

use std::ffi::OsString;

use clap::Args;
use clap::builder::RangedU64ValueParser;

use super::units;
use crate::job::{Codec, Resources, SortSettings};

/// The budget of one host.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Resources", about = None, long_about = None)]
pub struct ResourceFlags {
    /// The memory budget on each host, without users' commands
    ///
    /// The default is a third of what the machine and its cgroup allow. A stage, of which many may
    /// run at once, takes at most 256M of that.
    #[arg(short = 'S', long, value_name = "SIZE", value_parser = units::size)]
    memory: Option<usize>,

    /// The tasks that run at once on each host [default: its cores]
    #[arg(short, long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    jobs: Option<usize>,

    /// A folder for temporary files; may be repeated [default: $TMPDIR, else /var/tmp]
    #[arg(short = 'T', long, value_name = "DIR")]
    scratch: Vec<OsString>,
}

impl ResourceFlags {
    /// What the flags set.
    pub fn resources(&self) -> Resources {
        Resources { slots: self.jobs, memory: self.memory, scratch: self.scratch.clone() }
    }
}

/// How map output is buffered, spilled and merged.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Resources", about = None, long_about = None)]
pub struct SortFlags {
    /// The buffer in which a map sorts its records, as far as -S allows [default: 100M]
    #[arg(long, value_name = "SIZE", value_parser = units::size, hide_short_help = true)]
    sort_buffer: Option<usize>,

    /// The share of that buffer at which a spill starts [default: 0.8]
    #[arg(long, value_name = "SHARE", value_parser = share, hide_short_help = true)]
    spill_percent: Option<f64>,

    #[command(flatten)]
    merge: MergeFlags,
}

impl SortFlags {
    /// The default settings, with what the flags change.
    pub fn settings(&self) -> SortSettings {
        let settings = self.merge.settings();
        SortSettings {
            buffer: self.sort_buffer.unwrap_or(settings.buffer),
            spill_percent: self.spill_percent.unwrap_or(settings.spill_percent),
            ..settings
        }
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|&share| share > 0.0 && share <= 1.0);
    share.ok_or("expected a number above 0 and up to 1, such as 0.8")
}

/// How runs are merged and stored.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Resources", about = None, long_about = None)]
pub struct MergeFlags {
    /// The most files merged at once [default: as many as memory and open files allow]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(2..), hide_short_help = true)]
    merge_factor: Option<usize>,

    /// Compress spills and merged files
    #[arg(long, value_enum, value_name = "CODEC")]
    spill_codec: Option<Codec>,
}

impl MergeFlags {
    /// The default settings, with what the flags change.
    pub fn settings(&self) -> SortSettings {
        SortSettings {
            merge_factor: self.merge_factor,
            codec: self.spill_codec,
            ..SortSettings::default()
        }
    }
}
