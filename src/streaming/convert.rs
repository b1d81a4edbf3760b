//! `dumptb` and `loadtb`, which convert between files and typed bytes.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, ensure};

use super::input::{self, Delivery, INPUT_FORMAT, InputFormat};
use super::pipe::{self, Framing, Stdin};
use super::{paths, step};
use crate::format::properties::Properties;
use crate::format::sequence_file::{self, Compression};
use crate::format::writable::Writable;
use crate::input::{Source, Split};
use crate::job::{self, Usage};
use crate::storage::Volume;

/// Writes the records of the SequenceFiles and text files that `pattern` matches as typed bytes.
pub fn dump_typed_bytes(
    mut properties: Properties,
    pattern: &str,
    out: &mut dyn Write,
) -> Result<()> {
    properties.set(INPUT_FORMAT, "AutoInputFormat");
    let format = InputFormat::of(&properties)?;
    let delivery = Delivery::Stdin(Stdin { framing: Framing::TypedBytes, joiner: None });
    for file in input::list(&properties, &format, &[pattern.to_owned()])? {
        let whole = Split::of_file(file.location, file.status.stamp, file.side);
        step::copy(&mut *format.open(&whole, delivery.clone())?, out)?;
    }
    Ok(())
}

/// Stores a stream of typed bytes as a new SequenceFile, which appears only once it is whole.
pub fn load_typed_bytes(
    properties: &Properties,
    name: &str,
    bytes: impl Read + Send,
) -> Result<()> {
    let location = paths::resolve(properties, name)?;
    ensure!(
        location.volume == Volume::Local,
        Usage(format!("{location}: loadtb writes only local files"))
    );
    let path = location.path();
    ensure!(!path.exists(), "{location} already exists");
    let folder = path.parent().unwrap_or(path);
    let mut builder = tempfile::Builder::new();
    builder.permissions(fs::Permissions::from_mode(0o666));
    let draft = fs::create_dir_all(folder).and_then(|()| builder.tempfile_in(folder));
    let mut draft = draft.with_context(|| format!("cannot create {location}"))?;

    let mut writer =
        sequence_file::Writer::new(Writable::Typed, Writable::Typed, Compression::None);
    let mut source = Source::pipe(bytes, "standard input", job::Compression::Given(None))?;
    let mut stored = Vec::new();
    pipe::read_binary(Framing::TypedBytes, &mut source, |key, value| {
        writer.push(key, value, &mut stored)?;
        if stored.len() >= 128 << 10 {
            draft.write_all(&stored)?;
            stored.clear();
        }
        Ok(())
    })?;
    writer.finish(&mut stored)?;
    draft.write_all(&stored)?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(path).with_context(|| format!("cannot create {location}"))?;
    Ok(())
}
