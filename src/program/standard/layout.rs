//! Choosing how a job's records are keyed and stored.

use anyhow::{Context, Result, bail, ensure};

use crate::job::{Logic, Program, Shape, Syntax, Usage};
use crate::key::{Field, KeyField, Layout, Payload, Summary};
use crate::program::builtin::{self, BuiltinReducer, has_distinct};

/// The layout for a mapper's records of `shape`, and for a join those of `right`.
pub fn choose(
    logic: &Logic,
    shape: Shape,
    right: Option<Shape>,
    own_combiner: bool,
) -> Result<Layout> {
    let group = key(logic.key.as_deref(), &shape).context("-k")?;
    let order = logic.sort_by.as_ref().map(|list| KeyField::parse_list(list, &shape)).transpose();
    let mut layout = Layout {
        shape,
        rules: logic.rules,
        group,
        order: order.context("--sort-by")?.unwrap_or_default(),
        partitioning: logic.partitioning.clone(),
        reducers: logic.reducers,
        ..Layout::default()
    };
    layout.payload = layout.record_payload();
    if let Some(right) = right {
        return joined(logic, layout, right);
    }
    ensure!(
        logic.right_key.is_none(),
        Usage("--right-key is for a join of --left and --right".into())
    );

    // A built-in reducer is its own combiner.
    let summarising = logic.combiner.as_ref().or(logic.reducer.as_ref().filter(|_| !own_combiner));
    let Some(Program::Builtin(text)) = summarising else {
        return Ok(layout);
    };
    Ok(match builtin::reducer(text, &layout.shape, &layout.group)? {
        BuiltinReducer::Summary(summary) => summarised(layout, summary),
        BuiltinReducer::Join(_) => layout,
    })
}

/// `layout`, for runs that `summary` has been applied to.
pub fn summarised(mut layout: Layout, summary: Summary) -> Layout {
    if let Summary::Aggregates(aggregates) = &summary {
        layout.payload = Payload::State { distinct: has_distinct(aggregates) };
        layout.order.clear();
    }
    Layout { summary: Some(summary), ..layout }
}

fn key(list: Option<&str>, shape: &Shape) -> Result<Vec<KeyField>> {
    match list {
        Some(list) => KeyField::parse_list(list, shape),
        // A JSON value has no first field.
        None if shape.syntax == Syntax::Json => Ok(vec![KeyField::plain(Field::Whole)]),
        None => Ok(vec![KeyField::plain(Field::At(0))]),
    }
}

fn joined(logic: &Logic, mut layout: Layout, right: Shape) -> Result<Layout> {
    if logic.combiner.is_some() || logic.sort_by.is_some() {
        bail!(Usage("a join takes no combiner and no --sort-by".into()));
    }
    let list = logic.right_key.as_deref().or(logic.key.as_deref());
    let mut right_key = key(list, &right).context("the right side's key (--right-key)")?;
    ensure!(
        right_key.len() == layout.group.len(),
        Usage(format!(
            "-k has {} fields, but --right-key has {}",
            layout.group.len(),
            right_key.len()
        ))
    );
    // Both sides must be encoded alike, so an ordering on either holds for both.
    for (left, right) in layout.group.iter_mut().zip(&mut right_key) {
        left.numeric |= right.numeric;
        left.reversed |= right.reversed;
        left.folded |= right.folded;
        *right = KeyField { field: right.field.clone(), ..left.clone() };
    }
    Ok(Layout { payload: Payload::Joined { right, right_key }, ..layout })
}
