//! Unpacking what `-archives` names.

use std::fs::{self, File, Permissions};
use std::io::{BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};

use crate::job::Codec;

/// Unpacks `archive`, whose kind `name` tells, into the empty `folder`. As in Hadoop, a file of
/// no known kind is copied there.
pub fn unpack(archive: &Path, name: &str, folder: &Path) -> Result<()> {
    let mut stored = BufReader::new(File::open(archive)?);
    let ends_in =
        |endings: &[&str]| endings.iter().any(|it| name.to_ascii_lowercase().ends_with(it));
    if ends_in(&[".zip", ".jar"]) {
        let mut zip = zip::ZipArchive::new(stored)?;
        zip.file_names().try_for_each(|name| check_name(Path::new(&*name?)))?;
        zip.extract(folder)?;
    } else if ends_in(&[".tar.gz", ".tgz"]) {
        untar(Codec::Gzip.decoder(stored)?, folder)?;
    } else if ends_in(&[".tar"]) {
        untar(stored, folder)?;
    } else {
        std::io::copy(&mut stored, &mut File::create(folder.join(name))?)?;
    }
    check_links(&fs::canonicalize(folder)?, folder)
}

fn untar(bytes: impl Read, folder: &Path) -> Result<()> {
    let mut tar = tar::Archive::new(bytes);
    for entry in tar.entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        check_name(&name)?;
        let (is_folder, place) = (entry.header().entry_type().is_dir(), folder.join(&name));
        ensure!(
            !(is_folder && place.components().as_path().is_symlink()),
            "the folder {name:?} is also a link, which may lead outside"
        );
        entry.unpack_in(folder).with_context(|| format!("the entry {name:?}"))?;
        if is_folder {
            // It must stay writable, so that it can be filled and removed.
            fs::set_permissions(place, Permissions::from_mode(0o700))?;
        }
    }
    // The checksum of compressed data comes after the last entry.
    std::io::copy(&mut tar.into_inner(), &mut std::io::sink())?;
    Ok(())
}

fn check_name(name: &Path) -> Result<()> {
    let stays_inside =
        name.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
    ensure!(stays_inside, "the entry {name:?} would land outside the archive's folder");
    Ok(())
}

/// Shipping follows links. One to a file elsewhere is usual, as to a virtual environment's Python;
/// one to a folder elsewhere would ship all of that; and one to nothing cannot be shipped.
fn check_links(top: &Path, folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_dir() {
            check_links(top, &path)?;
        } else if kind.is_symlink() {
            match fs::canonicalize(&path) {
                Ok(target) => ensure!(
                    target.is_file() || target.starts_with(top),
                    "the link {:?} leads outside the archive's folder",
                    entry.file_name()
                ),
                Err(_) => fs::remove_file(path)?,
            }
        }
    }
    Ok(())
}
