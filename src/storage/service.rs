//! Finds the client for a `scheme://`. Nothing is read or connected until one is asked for.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{Destination, Store, Volume};
use crate::job::{JobId, Usage};

/// A store that also takes output.
pub(super) trait Service: Store {
    /// The one name that all its names lead to.
    fn volume(&self) -> Volume;

    /// The output folder of a job.
    fn destination(self: Arc<Self>, folder: &Path, job: JobId) -> Result<Arc<dyn Destination>>;
}

/// The settings and keys with which a driver reaches its services, for its workers to use too.
///
/// It is secret, so it is never printed and travels only over a worker's launch channel.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Access {
    #[cfg(feature = "s3")]
    s3: Option<super::s3::Settings>,
    #[cfg(feature = "hdfs")]
    hadoop: Option<super::hdfs::Site>,
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Access(..)")
    }
}

#[derive(Default)]
struct Services {
    access: Access,
    connected: BTreeMap<(String, String), Arc<dyn Service>>,
}

static SERVICES: Mutex<Option<Services>> = Mutex::new(None);

fn with_services<T>(action: impl FnOnce(&mut Services) -> T) -> T {
    action(SERVICES.lock().expect("connecting does not panic").get_or_insert_default())
}

impl Access {
    /// What this process has needed so far. A driver asks once it has planned input and output.
    pub fn in_use() -> Self {
        with_services(|services| services.access.clone())
    }

    /// Makes this process use these settings instead of looking for its own.
    pub fn adopt(self) {
        with_services(|services| services.access = self);
    }

    #[cfg_attr(not(any(feature = "s3", feature = "hdfs")), expect(unused_variables))]
    fn connect(&mut self, scheme: &str, authority: &str) -> Result<Arc<dyn Service>> {
        let feature = match scheme {
            "s3" | "s3a" => "s3",
            "hdfs" => "hdfs",
            _ => bail!(Usage(format!("{scheme}:// is not supported; hdfs:// and s3:// are"))),
        };
        match feature {
            #[cfg(feature = "s3")]
            "s3" => {
                let settings = self.s3.take().map_or_else(super::s3::Settings::load, Ok)?;
                Ok(Arc::new(super::s3::Bucket::new(self.s3.insert(settings), authority)?))
            }
            #[cfg(feature = "hdfs")]
            "hdfs" => {
                let site = self.hadoop.take().map_or_else(super::hdfs::Site::load, Ok)?;
                Ok(Arc::new(super::hdfs::Hdfs::connect(self.hadoop.insert(site), authority)?))
            }
            _ => bail!(Usage::missing_feature(feature)),
        }
    }
}

/// The name nodes that this process has used.
#[cfg(feature = "yarn")]
pub(crate) fn hdfs_authorities() -> Vec<String> {
    let keys = with_services(|services| services.connected.keys().cloned().collect::<Vec<_>>());
    keys.into_iter().filter(|(scheme, _)| scheme == "hdfs").map(|(_, name)| name).collect()
}

/// The service that a location is in. All its users in a process share one client.
pub(super) fn connect(scheme: &str, authority: &str) -> Result<Arc<dyn Service>> {
    with_services(|Services { access, connected }| {
        let key = (scheme.to_owned(), authority.to_owned());
        if let Some(service) = connected.get(&key) {
            return Ok(Arc::clone(service));
        }
        let service = (access.connect(scheme, authority))
            .with_context(|| format!("{scheme}://{}", authority.escape_debug()))?;
        connected.insert(key, Arc::clone(&service));
        Ok(service)
    })
}
