//! Hadoop's way of naming files: URIs, and paths in a default file system.

use std::env;
use std::ffi::OsString;

use anyhow::{Context, Result};

use crate::format::properties::Properties;
use crate::storage::{Location, Volume};

/// The folder that a name starts from if it is relative, and the rest of the name.
pub fn split<'a>(properties: &Properties, name: &'a str) -> Result<(Location, &'a str)> {
    let default = properties.word("fs.defaultFS").and_then(parse_uri);
    let default = default.map_or(Volume::Local, |(volume, _)| volume);
    let (volume, path) = match (parse_uri(name), default) {
        // `hdfs:///a` is on the default name node.
        (
            Some((Volume::Service { scheme, authority }, path)),
            Volume::Service { scheme: usual, authority: host },
        ) if authority.is_empty() && scheme == usual => {
            (Volume::Service { scheme, authority: host }, path)
        }
        (named, default) => named.unwrap_or((default, name)),
    };
    let working = properties.word("mapreduce.job.working.dir");
    let folder: OsString = match volume {
        _ if let Some(it) = working => parse_uri(it).map_or(it, |(_, path)| path).into(),
        Volume::Local => env::current_dir().context("the working folder")?.into(),
        _ => format!("/user/{}", properties.word("mapreduce.job.user.name").unwrap_or_default())
            .into(),
    };
    let mut folder = Location::local(folder);
    folder.volume = volume;
    Ok((folder, path))
}

/// The one file or folder that `name` means.
pub fn resolve(properties: &Properties, name: &str) -> Result<Location> {
    let (folder, path) = split(properties, name)?;
    Ok(folder.with_path(folder.path().join(path).components().as_path()))
}

/// As [`resolve`], but a name that is not a URI is on this machine.
pub fn resolve_locally(properties: &Properties, name: &str) -> Result<Location> {
    match parse_uri(name) {
        Some(_) => resolve(properties, name),
        None => resolve(&Properties::default(), name),
    }
}

/// A location as Hadoop prints it, such as `file:/data/a b.txt`.
pub fn uri(location: &Location) -> OsString {
    let mut uri = OsString::from(if location.volume == Volume::Local { "file:" } else { "" });
    uri.push(location.to_os_string());
    uri
}

/// Only a colon before a slash ends a scheme, so that other colons can be in a file's name.
fn parse_uri(text: &str) -> Option<(Volume, &str)> {
    let (scheme, rest) = text.split_once(':').filter(|(_, rest)| rest.starts_with('/'))?;
    if scheme.is_empty() || !scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return None;
    }
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash)),
        None => ("", rest),
    };
    let service = Volume::Service { scheme: scheme.into(), authority: authority.into() };
    Some((if scheme == "file" { Volume::Local } else { service }, path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_without_a_scheme_are_in_the_default_file_system() {
        let properties =
            Properties::of(&[("fs.default.name", "hdfs://nn:8020"), ("user.name", "ann")]);
        for (name, expected) in [
            ("in/a:b", "hdfs://nn:8020/user/ann/in/a:b"),
            ("/data/", "hdfs://nn:8020/data"),
            ("hdfs:///data", "hdfs://nn:8020/data"),
            ("s3a://bucket/a", "s3a://bucket/a"),
            ("file:///a b", "file:/a b"),
            ("file:/a", "file:/a"),
        ] {
            assert_eq!(uri(&resolve(&properties, name).unwrap()), expected);
        }
    }
}
