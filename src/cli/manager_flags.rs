//! The flags that hand a job to a resource manager.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Args;

use crate::cluster::{Backend, Install};

/// Slurm or YARN.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Cluster", about = None, long_about = None)]
pub(super) struct ManagerFlags {
    /// Run tasks on the nodes of this Slurm allocation or, outside one, ask for nodes
    #[arg(long, conflicts_with_all = ["hosts", "yarn"])]
    pub slurm: bool,

    /// Options for salloc, such as '--nodes=4 --exclusive --time=30'; may be repeated
    #[arg(long, value_name = "OPTIONS", requires = "slurm", allow_hyphen_values = true)]
    slurm_opt: Vec<OsString>,

    /// Run tasks in containers of the YARN cluster that $HADOOP_CONF_DIR describes
    ///
    /// -j and -S then apply to each container.
    #[arg(long, conflicts_with = "hosts")]
    pub yarn: bool,

    /// The queue to submit to [default: mapreduce.job.queuename, else default]
    #[arg(long, value_name = "NAME", requires = "yarn")]
    yarn_queue: Option<String>,

    /// The containers to ask for [default: as many as the tasks can use and the nodes can hold]
    #[arg(long, value_name = "N", requires = "yarn", hide_short_help = true)]
    yarn_containers: Option<NonZeroUsize>,

    /// Where containers connect to this program [default: a free port, on the address that leads
    /// to the resource manager]
    #[arg(long, value_name = "IP:PORT", requires = "yarn", hide_short_help = true)]
    yarn_listen: Option<SocketAddr>,
}

impl ManagerFlags {
    /// The back end that is asked for, if any.
    pub(super) fn backend(&self, install: Install) -> Result<Option<Box<dyn Backend>>> {
        if self.slurm {
            return self.slurm_backend(install).map(Some);
        }
        self.yarn.then(|| self.yarn_backend()).transpose()
    }

    #[cfg(feature = "slurm")]
    fn slurm_backend(&self, install: Install) -> Result<Box<dyn Backend>> {
        Ok(Box::new(crate::cluster::slurm::Slurm::new(&self.slurm_opt, install)?))
    }

    #[cfg(not(feature = "slurm"))]
    fn slurm_backend(&self, _: Install) -> Result<Box<dyn Backend>> {
        Err(crate::job::Usage::missing_feature("slurm").into())
    }

    #[cfg(feature = "yarn")]
    fn yarn_backend(&self) -> Result<Box<dyn Backend>> {
        use crate::cluster::yarn::{Settings, Yarn};
        let (queue, containers) = (self.yarn_queue.clone(), self.yarn_containers.map(usize::from));
        Ok(Box::new(Yarn::new(Settings { queue, containers, listen: self.yarn_listen })))
    }

    #[cfg(not(feature = "yarn"))]
    fn yarn_backend(&self) -> Result<Box<dyn Backend>> {
        Err(crate::job::Usage::missing_feature("yarn").into())
    }
}
