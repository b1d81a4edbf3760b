//! Choosing the combiner and the reducer that fit runs of a given layout.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::layout::summarised;
use crate::job::{Header, Program, Shape, Usage};
use crate::key::{Function, Layout, Payload, Summary};
use crate::program::ReduceProgram;
use crate::program::builtin::{self, BuiltinReducer, Finish, Join, PassThrough, Refold, Select};
use crate::program::command::CommandReducer;
use crate::program::process::Role;

/// A reducer, and the shape of what it emits.
type Chosen = (Arc<dyn ReduceProgram>, Shape);

/// The program that `-c` names, unless that is the built-in which the layout names too.
pub fn combiner(
    program: Option<&Program>,
    layout: &Layout,
) -> Result<Option<Arc<dyn ReduceProgram>>> {
    match program {
        None => Ok(None),
        Some(Program::Command(command)) => {
            require_records(layout, "a combiner command")?;
            let (command, source, shape) =
                (command.clone(), Arc::new(PassThrough), layout.shape.clone());
            Ok(Some(Arc::new(CommandReducer { command, role: Role::Combiner, source, shape })))
        }
        Some(Program::Builtin(text)) => match builtin::reducer(text, &layout.shape, &layout.group)?
        {
            BuiltinReducer::Summary(summary) if layout.summary.as_ref() == Some(&summary) => {
                Ok(None)
            }
            BuiltinReducer::Summary(_) => {
                bail!(Usage(format!("-c {text} must first be given to mr-spill")))
            }
            BuiltinReducer::Join(_) => bail!(Usage(":join cannot be a combiner".into())),
        },
    }
}

/// The reducer that `-r` names.
pub fn named(program: Option<&Program>, layout: &Layout) -> Result<Chosen> {
    let text = match program {
        Some(Program::Builtin(text)) => text,
        Some(Program::Command(command)) => {
            require_valid_input(layout)?;
            let (source, shape) = finisher(layout)?;
            let reducer =
                CommandReducer { command: command.clone(), role: Role::Reducer, source, shape };
            return Ok((Arc::new(reducer), free_shape(layout)));
        }
        None => return finisher(layout),
    };
    let summary = match builtin::reducer(text, &layout.shape, &layout.group)? {
        BuiltinReducer::Summary(summary) if layout.summary.as_ref() == Some(&summary) => {
            return finisher(layout);
        }
        BuiltinReducer::Summary(summary) => summary,
        BuiltinReducer::Join(kind) => {
            let (join, shape) = Join::new(kind, layout)?;
            return Ok((Arc::new(join), shape));
        }
    };
    require_records(layout, &summary.spell(&layout.shape))?;
    if let Some(select) = Select::of(&summary) {
        return Ok((Arc::new(select), layout.shape.clone()));
    }
    let folded = summarised(layout.clone(), summary);
    let shape = Finish::shape(&folded);
    Ok((Arc::new(Refold { folded: folded.into() }), shape))
}

/// The shape of what a reducer written in Rust emits.
pub fn own_shape(layout: &Layout) -> Result<Shape> {
    require_records(layout, "this program's reducer")?;
    Ok(free_shape(layout))
}

/// Lines under the input's comments, and under no header but what their program prints.
fn free_shape(layout: &Layout) -> Shape {
    let header = Header { columns: None, ..layout.shape.header.clone() };
    Shape { syntax: layout.shape.syntax.clone(), header, ..Shape::default() }
}

/// What turns stored records into whole ones. It completes a built-in combiner's work, so that the
/// result does not depend on how often that ran.
fn finisher(layout: &Layout) -> Result<Chosen> {
    let Some(summary) = &layout.summary else {
        require_records(layout, "any other reducer")?;
        return Ok((Arc::new(PassThrough), layout.shape.clone()));
    };
    Ok(match Select::of(summary) {
        Some(select) => (Arc::new(select), layout.shape.clone()),
        None => (Arc::new(Finish), Finish::shape(layout)),
    })
}

/// Fails unless the runs hold all of the mapper's records, which `reader` needs.
fn require_records(layout: &Layout, reader: &str) -> Result<()> {
    let problem = match (&layout.summary, &layout.payload) {
        (Some(summary), _) => {
            format!(
                "after -c '{}' the reducer must be the same built-in, not {reader}",
                summary.spell(&layout.shape)
            )
        }
        (_, Payload::Joined { .. }) => format!("--left and --right need -r :join, not {reader}"),
        (_, Payload::Opaque(owner)) => format!("only {owner} can reduce the runs that it made"),
        _ => return Ok(()),
    };
    bail!(Usage(problem))
}

/// A command may follow only a combiner whose results it could also have been given as records.
fn require_valid_input(layout: &Layout) -> Result<()> {
    if let Some(summary @ Summary::Aggregates(aggregates)) = &layout.summary {
        ensure!(
            aggregates.iter().all(|aggregate| matches!(
                aggregate.function,
                Function::Sum | Function::Min | Function::Max
            )),
            Usage(format!(
                "-c '{}' would change what the reducer reads; a command can follow :sum, :min, :max, :first, :last and :top",
                summary.spell(&layout.shape)
            ))
        );
    }
    Ok(())
}
