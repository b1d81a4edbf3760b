//! Dividing a job's inputs into splits.

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::preamble::{Origin, Preamble, unnamed_columns};
use super::settings::even_cuts;
use super::text::Text;
use super::{Input, Inputs, Pipe, PipeSplits, Side, Split, SplitSettings, cuts, list, open};
use crate::job::{Format, Header, InputFormat, Shape, Usage};
use crate::storage::Kind;

/// The most splits of files that a job may have.
pub const MAX_SPLITS: u64 = 10_000_000;

/// What there is to read.
pub struct Plan {
    /// The splits of all files, in the order of the input.
    pub splits: Vec<Split>,
    /// The inputs that can only be cut as they arrive, in order.
    pub pipes: Vec<Pipe>,
    /// The shape of the records; for a join, of its left side.
    pub shape: Shape,
    /// The shape of a join's right side.
    pub right_shape: Option<Shape>,
    /// What the user should know was left out: bad files on request, and a doubtful title.
    pub skipped: Vec<String>,
}

/// Lists `inputs`, cuts their files, and reads the header that sets the records' shape.
pub fn plan(inputs: &Inputs, format: &InputFormat, settings: &SplitSettings) -> Result<Plan> {
    plan_listed(list(inputs)?, format, settings)
}

/// As [`plan`], for inputs that have been found already.
pub fn plan_listed(
    mut inputs: Vec<Input>,
    format: &InputFormat,
    settings: &SplitSettings,
) -> Result<Plan> {
    let skipped = if settings.skip_bad_files { drop_bad(&mut inputs, format)? } else { Vec::new() };
    let files = inputs.iter().filter(|input| input.status.kind == Kind::File);
    let total = files.map(|input| input.status.stamp.size).sum();
    let size = |input: &Input| settings.size_in_file(input.status.block_size, total);
    let is_long = |input: &Input| settings.lines.is_some() || input.status.stamp.size > size(input);
    check_count(inputs.iter().map(|input| input.status.stamp.size / size(input)).sum())?;

    // Starting threads would be most of the time that a small job takes to plan.
    let divide = |input: &Input| match input.status.kind {
        Kind::File => divide(input, format, settings, size(input)),
        _ => Ok(Vec::new()),
    };
    let divided: Vec<Result<Vec<Split>>> = match inputs.iter().filter(|it| is_long(it)).nth(1) {
        Some(_) => inputs.par_iter().map(divide).collect(),
        None => inputs.iter().map(divide).collect(),
    };
    let (mut splits, mut pipes) = (Vec::new(), Vec::new());
    for (input, parts) in inputs.into_iter().zip(divided) {
        splits.extend(parts?);
        if input.status.kind == Kind::Stream {
            ensure!(
                format.format != Format::Paths,
                Usage("--format paths needs files; --inputs-from - reads their names".into())
            );
            pipes.push(Pipe::new(input.location, input.side, splits.len(), format, settings));
        }
    }
    check_count(splits.len() as u64)?;
    let mut plan = Plan::new(splits, pipes, format)?;
    plan.skipped.extend(skipped);
    Ok(plan)
}

fn check_count(splits: u64) -> Result<()> {
    let message =
        || format!("{splits} splits are past the limit of {MAX_SPLITS}; make them larger");
    ensure!(splits <= MAX_SPLITS, Usage(message()));
    Ok(())
}

fn whole(input: &Input) -> Split {
    Split::of_file(input.location.clone(), input.status.stamp, input.side)
}

fn divide(
    input: &Input,
    format: &InputFormat,
    settings: &SplitSettings,
    size: u64,
) -> Result<Vec<Split>> {
    let file = whole(input);
    let mut cuts = match settings.lines {
        _ if format.format == Format::Paths => Vec::new(),
        Some(count) => cuts::line_cuts(&file, format, count)?,
        None => even_cuts(file.length, size),
    };
    cuts::align(&file, format, &mut cuts, false)?;
    cuts.retain(|cut| (1..file.length).contains(cut));
    cuts.dedup();

    let store = file.location.store()?;
    let starts = std::iter::once(0).chain(cuts.iter().copied());
    let ends = cuts.iter().copied().chain([file.length]);
    let parts = starts.zip(ends).map(|(start, end)| {
        let hosts = store.hosts(file.location.path(), start..end);
        Ok(Split { hosts: hosts.with_context(|| file.location.clone())?, ..file.part(start..end) })
    });
    parts.collect()
}

/// Reads every file to its end, so that a bad one is left out whole. Returns the failures.
fn drop_bad(inputs: &mut Vec<Input>, format: &InputFormat) -> Result<Vec<String>> {
    let read = |file: &Split| -> Result<()> {
        let shape = format.shape(Header::default());
        let mut reader = open(file, format, &shape)?;
        while reader.next_batch()?.is_some() {}
        Ok(())
    };
    let failures: Vec<Option<String>> = (inputs.par_iter())
        .map(|input| (input.status.kind == Kind::File).then(|| read(&whole(input)).err())?)
        .map(|error| Some(format!("{:#}", error?)))
        .collect();
    if let [Some(first), ..] = &failures[..]
        && failures.iter().all(Option::is_some)
    {
        bail!("no input can be read: {first}");
    }
    let mut failed = failures.iter().map(Option::is_some);
    inputs.retain(|_| failed.next() == Some(false));
    Ok(failures.into_iter().flatten().collect())
}

impl Plan {
    pub(super) fn new(splits: Vec<Split>, pipes: Vec<Pipe>, format: &InputFormat) -> Result<Self> {
        let (shape, skipped) = (Shape::default(), Vec::new());
        let mut plan = Self { splits, pipes, shape, right_shape: None, skipped };
        let sides = plan.splits.iter().map(|split| split.side);
        let is_join = sides.chain(plan.pipes.iter().map(|it| it.side)).any(|it| it == Side::Right);
        plan.shape = format.shape(plan.first_header(Side::Left, format, is_join)?);
        if is_join {
            plan.right_shape = Some(format.shape(plan.first_header(Side::Right, format, true)?));
        }
        for index in 0..plan.pipes.len() {
            plan.pipes[index].shape = plan.shape_of(plan.pipes[index].side).clone();
        }
        Ok(plan)
    }

    /// The shape of the records on one side.
    fn shape_of(&self, side: Side) -> &Shape {
        self.right_shape.as_ref().filter(|_| side == Side::Right).unwrap_or(&self.shape)
    }

    /// Every split in the order of the input. Pipes are read as the iterator reaches them.
    pub fn into_splits(self) -> impl Iterator<Item = Result<Split>> + Send {
        let mut splits = self.splits.into_iter();
        let mut pipes = self.pipes.into_iter().peekable();
        let (mut position, mut current) = (0, None::<PipeSplits>);
        std::iter::from_fn(move || {
            loop {
                if let Some(split) = current.as_mut().and_then(Iterator::next) {
                    return Some(split);
                }
                let Some(pipe) = pipes.next_if(|pipe| pipe.position == position) else {
                    position += 1;
                    return splits.next().map(Ok);
                };
                match pipe.splits() {
                    Ok(parts) => current = Some(parts),
                    Err(error) => return Some(Err(error)),
                }
            }
        })
    }

    /// The comments and the columns of the first inputs on `side` that have any. A join must know
    /// the width even of records that have no header.
    fn first_header(&mut self, side: Side, format: &InputFormat, is_join: bool) -> Result<Header> {
        let needs_width = is_join && matches!(format.format, Format::Lines | Format::Raw);
        let needs_columns = needs_width || format.format == Format::Csv;
        let mut header = Header::default();
        if format.format == Format::Paths || !(needs_columns || format.has_header()) {
            return Ok(header);
        }
        // Returns whether the search is over.
        let mut learn = |text: &mut Text, preamble: &Preamble| -> Result<bool> {
            self.skipped.extend(preamble.doubtful_title(text, format));
            if header.comments.is_empty() {
                header.comments.clone_from(&preamble.header.comments);
            }
            header.columns = match needs_width {
                true => unnamed_columns(text, format)?,
                false => preamble.header.columns.clone(),
            };
            Ok(if needs_columns { header.columns.is_some() } else { !header.comments.is_empty() })
        };
        let mut pipes = self.pipes.iter_mut().filter(|pipe| pipe.side == side).peekable();
        let mut previous = None;
        'search: for position in 0..=self.splits.len() {
            while let Some(pipe) = pipes.next_if(|pipe| pipe.position == position) {
                let (text, preamble) = pipe.top()?;
                // The writer of this pipe may be the one that opens the next, once this is read.
                if learn(text, preamble)? || !text.peek(1)?.is_empty() {
                    break 'search;
                }
            }
            if let Some(split) = self.splits.get(position).filter(|split| split.side == side)
                && previous.replace(&split.location) != Some(&split.location)
            {
                let mut text = Text::open(&split.whole(), format)?;
                let preamble = Preamble::read(&mut text, format, Origin::Input)?;
                if learn(&mut text, &preamble)? {
                    break;
                }
            }
        }
        if is_join && needs_columns {
            header.columns.get_or_insert_default();
        }
        Ok(header)
    }
}
