//! The folder in HDFS from which node managers fetch the program.

use std::io::{self, BufReader};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use hdfs_native::WriteOptions;

use super::proto::{self, ApplicationId, NamedFile, Url};
use crate::cluster::{Bundle, BundledFile};
use crate::storage::hdfs::{Hdfs, Site, io_error};

const PRIVATE: u32 = 0o700;

/// Dropping it removes the folder.
pub struct Staging {
    hdfs: Hdfs,
    folder: String,
}

impl Staging {
    /// Makes the folder where MapReduce makes its own.
    pub fn create(site: &Site, application: &ApplicationId) -> Result<Self> {
        let root =
            site.get("yarn.app.mapreduce.am.staging-dir").unwrap_or("/tmp/hadoop-yarn/staging");
        let (authority, root) = match root.strip_prefix("hdfs://") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", root),
        };
        let hdfs = Hdfs::connect(site, authority).context("--yarn stages its program in HDFS")?;
        let parent = format!("{}/{}/.staging", root.trim_end_matches('/'), site.user);
        let folder = format!("{parent}/{application}");
        let make = || -> Result<()> {
            hdfs.client.mkdirs(&parent, PRIVATE, true).map_err(io_error)?;
            // Whoever owns it could swap the program.
            let owner = hdfs.client.get_file_info(&parent).map_err(io_error)?.owner;
            ensure!(owner == site.user, "it belongs to {owner:?}");
            Ok(hdfs.client.mkdirs(&folder, PRIVATE, false).map_err(io_error)?)
        };
        make()
            .with_context(|| format!("cannot use {parent} (yarn.app.mapreduce.am.staging-dir)"))?;
        Ok(Self { hdfs, folder })
    }

    /// Copies the files in, and describes them as node managers want.
    pub fn upload(&self, bundle: &Bundle) -> Result<Vec<NamedFile>> {
        let blame = || format!("cannot copy the program to {}", self.folder);
        // Closing a file mostly waits for the name node.
        thread::scope(|scope| {
            let start = |file| scope.spawn(move || self.upload_one(file).with_context(blame));
            let uploads: Vec<_> = bundle.files.iter().map(start).collect();
            uploads.into_iter().map(|upload| upload.join().expect("uploads do not panic")).collect()
        })
    }

    fn upload_one(&self, file: &BundledFile) -> Result<NamedFile> {
        let (client, path) = (&self.hdfs.client, format!("{}/{}", self.folder, file.name));
        let mut writer = client.create(&path, WriteOptions::default()).map_err(io_error)?;
        io::copy(&mut BufReader::with_capacity(1 << 20, fs::File::open(&file.path)?), &mut writer)?;
        writer.close().map_err(io_error)?;
        let stored = client.get_file_info(&path).map_err(io_error)?;
        let (host, port) = match self.hdfs.authority.rsplit_once(':') {
            Some((host, port)) => (host.to_owned(), Some(port.parse()?)),
            // A name service has no port.
            None => (self.hdfs.authority.clone(), None),
        };
        let described = proto::File {
            url: Url { scheme: "hdfs".to_owned(), host, port, path },
            size: stored.length as i64,
            modified: stored.modification_time as i64,
            kind: proto::PLAIN_FILE,
            visibility: proto::VISIBLE_TO_APPLICATION,
        };
        Ok(NamedFile { name: file.name.clone(), file: described })
    }

    /// The name node that holds it.
    pub fn authority(&self) -> &str {
        &self.hdfs.authority
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // The job's result does not depend on it.
        let _ = self.hdfs.client.delete(&self.folder, true);
    }
}
