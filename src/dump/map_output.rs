//! A map output or a spill, Hadoop's or mrkit's, read as far as it is whole.

use std::io::Read;

use anyhow::{Error, Result, anyhow, ensure};

use super::guess::Guess;
use super::meaning::Meaning;
use super::records::Records;
use super::source::Source;
use super::{Dump, Remark, Request, View, boundaries, listing};
use crate::format::ifile::{self, CHECKSUM_LEN, Reader, Source as _};
use crate::format::index::{self, Entry};
use crate::job::{Codec, Partition, Usage};
use crate::sort::{Run, RunFile, Segment};

/// A file of segments, with whatever could be learnt about it.
pub struct MapOutput<'a> {
    source: &'a Source,
    entries: Vec<Entry>,
    codec: Option<Codec>,
    /// Present if the file has a sidecar that fits it.
    run: Option<Run>,
}

impl<'a> MapOutput<'a> {
    /// Reports a damaged index or sidecar, and does without it.
    pub fn open(source: &'a Source, dump: &mut Dump) -> Result<Self> {
        let file = RunFile::existing(&source.path);
        let [_, sidecar_path, index_path] = file.paths();
        let index = source.sibling(&index_path)?;
        let entries = match index.as_deref().map(index::decode) {
            Some(Ok(entries)) => entries,
            Some(Err(error)) => return dump.damaged(source, error).and(Self::unindexed(source)),
            None => return Self::unindexed(source),
        };
        let listed = entries.last().map_or(0, |last| last.offset + last.stored_len);
        if source.len > listed {
            dump.damaged(source, anyhow!("bytes follow the last segment, at offset {listed}"))?;
        }
        let mut run = None;
        if let Some((index, sidecar)) = index.zip(source.sibling(&sidecar_path)?) {
            match Run::from_parts(file, listed, &index, Some(&sidecar), |_| Ok(None)) {
                Ok(opened) => run = Some(opened),
                Err(error) => dump.damaged(source, error)?,
            }
        }
        let codec =
            run.as_ref().map_or_else(|| boundaries::find_codec(source, &entries), Run::codec);
        Ok(Self { source, entries, codec, run })
    }

    fn unindexed(source: &'a Source) -> Result<Self> {
        let mut entries = boundaries::find_segments(source)?;
        let codec = boundaries::find_codec(source, &entries);
        if let Some(codec) = codec {
            for entry in &mut entries {
                (entry.raw_len, _) = boundaries::decoded_len(source, *entry, codec, u64::MAX);
            }
        }
        Ok(Self { source, entries, codec, run: None })
    }

    pub fn show(&self, dump: &mut Dump) -> Result<()> {
        let wanted = &dump.request.partitions;
        let first = self.run.as_ref().and_then(|run| run.origin().partition).map_or(0, |it| it.0);
        let held = first..=first.saturating_add(self.entries.len() as u32 - 1);
        if let Some(absent) = wanted.iter().find(|partition| !held.contains(partition)) {
            let (first, last) = held.into_inner();
            return Err(Usage(format!("no partition {absent}: it has {first} to {last}")).into());
        }
        let numbered = held.zip(self.entries.iter().copied());
        let chosen = numbered.filter(|(number, _)| wanted.is_empty() || wanted.contains(number));
        if dump.request.view == View::Index {
            return listing::entries(chosen, dump);
        }

        let mut records = Records::new(dump.request, self.source, self.meaning(dump))?;
        records.summary.describe_run(self.codec, self.run.as_ref());
        records.begin(&mut dump.printer);
        for (partition, entry) in chosen {
            records.summary.begin_partition(partition, entry.stored_len);
            let segment = self.run.as_ref().map(|run| run.segment(Partition(partition - first)));
            if let Some(damage) =
                self.show_segment(dump, &mut records, partition, entry, segment)?
            {
                let (start, end) = (entry.offset, entry.offset + entry.stored_len);
                let place = format!("partition {partition}, at offsets {start} to {end}");
                dump.damaged(self.source, damage.context(place))?;
            }
        }
        records.finish(&mut dump.printer)
    }

    /// Returns the damage that ended the segment early, if any did.
    fn show_segment(
        &self,
        dump: &mut Dump,
        records: &mut Records,
        partition: u32,
        entry: Entry,
        segment: Option<Segment>,
    ) -> Result<Option<Error>> {
        let mut reader = match self.reader(entry, segment.as_ref()) {
            Ok(reader) => reader,
            Err(damage) => return Ok(Some(damage)),
        };
        let mut misfit = None;
        loop {
            match reader.advance() {
                // The segment's name is in front, which the caller gives in other words.
                Err(damage) => return Ok(Some(anyhow!("{}", damage.root_cause()))),
                Ok(false) => return misfit.map_or(Ok(None), Err),
                // Only the checksum can tell whether a record that fits no type is damage.
                Ok(true) if misfit.is_some() => {}
                Ok(true) => {
                    if let Err(error) =
                        records.show(&mut dump.printer, partition, reader.serialised())
                    {
                        ensure!(!error.is::<std::io::Error>(), error);
                        let offset = reader.offset();
                        misfit =
                            Some(error.context(format!("partition {partition}, byte {offset}")));
                    }
                }
            }
        }
    }

    /// A block between seek points is checked before it is shown; a whole segment only afterwards.
    fn reader<'s>(&self, entry: Entry, segment: Option<&'s Segment>) -> Result<Reader<'s>> {
        let memory = self.source.memory;
        let is_present = entry.offset + entry.stored_len <= self.source.len;
        if let Some(segment) = segment.filter(|_| is_present)
            && segment.info().seek_points().next().is_some()
            && segment.info().reading_memory() <= memory
        {
            return segment.reader(&|_| Ok(()));
        }
        // A wrong checksum withholds the last piece that is read, so that is made a single byte.
        let most = entry.stored_len.saturating_sub(CHECKSUM_LEN + 1);
        let stored = self.source.read_from(entry.offset)?.take(most);
        let stored = stored.chain(self.source.read_from(entry.offset + most)?);
        let mut stream = ifile::Stream::new(stored, entry, self.codec)?;
        let mut postponed = None;
        let fill = move |buffer: &mut Vec<u8>| {
            postponed.take().map_or(Ok(()), Err)?;
            ensure!(buffer.len() <= memory / 2, "a record needs over {memory} bytes; raise -S");
            let before = buffer.len();
            match stream.fill(buffer) {
                // What came before the damage is shown first.
                Err(damage) if buffer.len() > before => postponed = Some(damage),
                filled => filled?,
            }
            Ok(())
        };
        Ok(Reader::new(fill, entry.raw_len))
    }

    fn meaning(&self, dump: &mut Dump) -> Meaning<'_> {
        let Request { types, view, keys, .. } = dump.request;
        match (types, &self.run) {
            (Some(types), _) => Meaning::Types(types.map(Some)),
            (None, Some(run)) => Meaning::of_layout(run.layout()),
            _ if matches!(view, View::Hex | View::Check) && keys.is_empty() => {
                Meaning::Types([None; 2])
            }
            _ => {
                let guess = self.guess();
                if let Some(doubt) = guess.doubt() {
                    (dump.remark)(Remark::Note(&format!("{}: {doubt}", self.source.location)));
                }
                Meaning::Types(guess.types())
            }
        }
    }

    /// Records of a damaged segment may fit no type, so they count only if there are no others.
    fn guess(&self) -> Guess {
        let (mut guess, mut from_damaged) = (Guess::new(), Guess::new());
        for mut reader in self.entries.iter().filter_map(|&entry| self.reader(entry, None).ok()) {
            let mut trial = guess.clone();
            loop {
                match reader.advance() {
                    Ok(true) if trial.has_seen_enough() => return trial,
                    Ok(true) if from_damaged.is_blind() => from_damaged.add(reader.serialised()),
                    Ok(true) => {}
                    Ok(false) => break guess = trial,
                    Err(_) => break,
                }
                trial.add(reader.serialised());
            }
        }
        if guess.is_blind() { from_damaged } else { guess }
    }
}
