//! Every way of reading an input gives the same records, wherever its cuts fall.

mod codecs;
mod csv;
mod text;

use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::Result;
use bstr::BString;
use fastrand::Rng;
use tempfile::TempDir;

use super::*;
use crate::job::{Format, InputFormat, Shape};
use crate::storage::Kind;

/// A file, and how it is to be read.
struct Case {
    _folder: TempDir,
    path: PathBuf,
    stored: BString,
    format: InputFormat,
}

/// The heading, and each record without its terminator.
type Content = (BString, Vec<BString>);

impl Case {
    fn new(name: &str, stored: impl AsRef<[u8]>, format: &InputFormat) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, &stored).unwrap();
        Self { _folder: folder, path, stored: stored.as_ref().into(), format: format.clone() }
    }

    fn plan(&self, format: &InputFormat, size: u64) -> Result<Plan> {
        plan(&Inputs::new([&self.path]), format, &sized(size))
    }

    /// As `mr-run` reads a file.
    fn planned(&self, size: u64) -> Result<Content> {
        self.content(self.plan(&self.format, size)?)
    }

    /// As stages do that get one line each of a split file, which was made for `format`.
    fn line_by_line(&self, format: &InputFormat, size: u64) -> Result<Content> {
        let (mut lines, mut all) = (Vec::new(), Content::default());
        write_splits(&mut lines, &self.plan(format, size)?.splits, format)?;
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            let (heading, records) = self.content(read_splits(line, "splits", &self.format)?)?;
            all.0 = heading;
            all.1.extend(records);
        }
        Ok(all)
    }

    /// As `mr-run` reads a pipe.
    fn spooled(&self, size: u64) -> Result<Content> {
        let mut inputs = list(&Inputs::new([&self.path]))?;
        inputs[0].status.kind = Kind::Stream;
        self.content(plan_listed(inputs, &self.format, &sized(size))?)
    }

    /// From a pipe that delivers at most `most` bytes at a time.
    fn trickled(&self, most: usize) -> Result<Content> {
        let pipe = Trickle { bytes: &self.stored, most };
        let (shape, reader) = read_pipe(pipe, self.path.to_str().unwrap(), &self.format)?;
        Ok((shape.heading().into(), records(reader, &shape)?))
    }

    fn content(&self, plan: Plan) -> Result<Content> {
        let (shape, mut all) = (plan.shape.clone(), Vec::new());
        for split in plan.into_splits() {
            all.extend(records(open(&split?, &self.format, &shape)?, &shape)?);
        }
        Ok((shape.heading().into(), all))
    }

    fn readings(&self, size: u64) -> [(&str, Result<Content>); 5] {
        let blind = InputFormat { format: Format::Raw, ..InputFormat::default() };
        [
            ("planned", self.planned(size)),
            ("split for the format", self.line_by_line(&self.format, size)),
            ("split blindly", self.line_by_line(&blind, size)),
            ("spooled", self.spooled(size)),
            ("trickled", self.trickled(size as usize)),
        ]
    }

    #[track_caller]
    fn assert_reads(&self, sizes: impl IntoIterator<Item = u64>, expected: &Content) {
        for size in sizes {
            for (way, read) in self.readings(size) {
                let read = read.map_err(|error| format!("{error:#}"));
                if read.as_ref() != Ok(expected) {
                    let shown = |text: String| text.chars().take(1000).collect::<String>();
                    panic!(
                        "{way} at {size} as {:?}\n  stored {}\n    read {}\nexpected {}",
                        self.format,
                        shown(format!("{:?}", self.stored)),
                        shown(format!("{read:?}")),
                        shown(format!("{expected:?}")),
                    );
                }
            }
        }
    }

    #[track_caller]
    fn assert_fails(&self, sizes: impl IntoIterator<Item = u64>, phrase: &str) {
        for size in sizes {
            for (way, read) in self.readings(size) {
                let Err(error) = read else { panic!("{way} at {size}: {:?}", self.stored) };
                let message = format!("{error:#}");
                assert!(message.contains(phrase), "{way} at {size}: no {phrase:?} in {message}");
            }
        }
    }

    /// Size 1 puts a cut everywhere, and the others give splits some content.
    fn some_sizes(&self, rng: &mut Rng) -> [u64; 3] {
        [1, rng.u64(2..9), rng.u64(9..self.stored.len().max(10) as u64 * 2)]
    }
}

fn sized(size: u64) -> SplitSettings {
    SplitSettings { size: SplitSize::Bytes(size), ..SplitSettings::default() }
}

fn of_format(format: Format) -> InputFormat {
    InputFormat { format, ..InputFormat::default() }
}

fn records(mut reader: Box<dyn RecordReader + '_>, shape: &Shape) -> Result<Vec<BString>> {
    let mut records = Vec::new();
    while let Some(batch) = reader.next_batch()? {
        assert!(batch.count() > 0 && batch.count() == batch.records().count());
        let bare = |record: &[u8]| record.strip_suffix(&shape.terminator[..]).unwrap().into();
        records.extend(batch.records().map(bare));
    }
    Ok(records)
}

/// Up to `most` of `pieces`, end to end.
fn random_text(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| *rng.choice(pieces).unwrap()).collect()
}

fn headless(records: impl IntoIterator<Item = impl Into<BString>>) -> Content {
    (BString::default(), records.into_iter().map(Into::into).collect())
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
}

struct Trickle<'a> {
    bytes: &'a [u8],
    most: usize,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.most);
        self.bytes.read(&mut buffer[..len])
    }
}
