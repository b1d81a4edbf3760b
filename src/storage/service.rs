//! Finds the client for a `scheme://`. Nothing is read or connected until one is asked for.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

#[cfg(feature = "hdfs")]
use super::hdfs;
#[cfg(feature = "s3")]
use super::s3;
use super::{Destination, Store, Volume};
use crate::format::properties::Properties;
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
    s3: Option<s3::Settings>,
    #[cfg(feature = "hdfs")]
    hadoop: Option<hdfs::Site>,
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Access(..)")
    }
}

impl Access {
    /// What this process has needed so far. A driver asks once it has planned input and output.
    pub fn in_use() -> Self {
        services().access.clone()
    }

    /// Makes this process use these settings instead of looking for its own.
    pub fn adopt(self) {
        services().access = self;
    }

    /// Makes a Hadoop job's properties win over the usual settings. Those of S3 are taken out of
    /// `properties`, since they may be keys, and the user gets the name that HDFS knows.
    pub fn configure(properties: &mut Properties) -> Result<()> {
        let mut services = services();
        services.overrides = properties.expanded()?;
        properties.take_prefixed("fs.s3a.")?;
        #[cfg(feature = "hdfs")]
        if properties.word("fs.defaultFS").is_some_and(|uri| uri.starts_with("hdfs:")) {
            properties.set("user.name", &services.site()?.user);
        }
        Ok(())
    }
}

#[derive(Default)]
struct Services {
    access: Access,
    overrides: Properties,
    connected: BTreeMap<(String, String), Arc<dyn Service>>,
}

fn services() -> MutexGuard<'static, Services> {
    static SERVICES: LazyLock<Mutex<Services>> = LazyLock::new(Mutex::default);
    SERVICES.lock().expect("connecting does not panic")
}

impl Services {
    #[cfg_attr(not(any(feature = "s3", feature = "hdfs")), expect(unused_variables))]
    fn connect(&mut self, scheme: &str, authority: &str) -> Result<Arc<dyn Service>> {
        let feature = match scheme {
            "s3" | "s3a" => "s3",
            "hdfs" => "hdfs",
            _ => bail!(Usage(format!("{scheme}:// is not supported; hdfs:// and s3:// are"))),
        };
        match feature {
            #[cfg(feature = "s3")]
            "s3" => Ok(Arc::new(s3::Bucket::new(self.s3_settings()?, authority)?)),
            #[cfg(feature = "hdfs")]
            "hdfs" => Ok(Arc::new(hdfs::Hdfs::connect(self.site()?, authority)?)),
            _ => bail!(Usage::missing_feature(feature)),
        }
    }

    #[cfg(feature = "s3")]
    fn s3_settings(&mut self) -> Result<&s3::Settings> {
        let settings =
            self.access.s3.take().map_or_else(|| s3::Settings::load(&self.overrides), Ok)?;
        Ok(self.access.s3.insert(settings))
    }

    #[cfg(feature = "hdfs")]
    fn site(&mut self) -> Result<&hdfs::Site> {
        let site =
            self.access.hadoop.take().map_or_else(|| hdfs::Site::load(&self.overrides), Ok)?;
        Ok(self.access.hadoop.insert(site))
    }
}

/// The Hadoop cluster's settings.
#[cfg(feature = "yarn")]
pub(crate) fn hadoop_site() -> Result<hdfs::Site> {
    services().site().cloned()
}

/// The name nodes that this process has used.
#[cfg(feature = "yarn")]
pub(crate) fn hdfs_authorities() -> Vec<String> {
    let services = services();
    let of_hdfs = services.connected.keys().filter(|(scheme, _)| scheme == "hdfs");
    of_hdfs.map(|(_, authority)| authority.clone()).collect()
}

/// The service that a location is in. All its users in a process share one client.
pub(super) fn connect(scheme: &str, authority: &str) -> Result<Arc<dyn Service>> {
    let (mut services, key) = (services(), (scheme.to_owned(), authority.to_owned()));
    if let Some(service) = services.connected.get(&key) {
        return Ok(Arc::clone(service));
    }
    let service = (services.connect(scheme, authority))
        .with_context(|| format!("{scheme}://{}", authority.escape_debug()))?;
    services.connected.insert(key, Arc::clone(&service));
    Ok(service)
}
