//! The names of columns: unique within a file, and matched between files.

use std::collections::{HashMap, HashSet};

use bstr::BString;

use crate::job::{RaggedRows, excerpt};

/// Refuses a name that occurs twice, or numbers its later occurrences.
pub(super) fn settle_repeats(names: &mut [BString], numbers_them: bool) -> Result<(), String> {
    let mut taken: HashSet<BString> = names.iter().cloned().collect();
    let mut seen = HashMap::<BString, usize>::new();
    for name in names.iter_mut().filter(|name| !name.is_empty()) {
        let count = seen.entry(name.clone()).or_default();
        *count += 1;
        if *count > 1 && !numbers_them {
            return Err(format!(
                "the header has the column {} twice (--number-repeats adds _2 to the second; \
                 --no-header takes this row as data)",
                excerpt(name)
            ));
        }
        while *count > 1 {
            let numbered = BString::from([name, format!("_{count}").as_bytes()].concat());
            if taken.insert(numbered.clone()) {
                *name = numbered;
                break;
            }
            *count += 1;
        }
    }
    Ok(())
}

/// Finds each of the `wanted` names among those `found`: exactly, or else in any case.
pub(super) fn match_columns(
    wanted: &[BString],
    found: &[BString],
    ragged_rows: RaggedRows,
) -> Result<Vec<Option<usize>>, String> {
    if wanted == found {
        return Ok((0..found.len()).map(Some).collect());
    }
    let mut order = vec![None; wanted.len()];
    let mut is_used = vec![false; found.len()];
    let spellings: [fn(&BString) -> Vec<u8>; 2] =
        [|name| name.to_vec(), |name| String::from_utf8_lossy(name).to_lowercase().into()];
    for spelling in spellings {
        let mut unused = HashMap::<_, Vec<usize>>::new();
        for at in (0..found.len()).rev().filter(|&at| !is_used[at]) {
            unused.entry(spelling(&found[at])).or_default().push(at);
        }
        for (place, name) in order.iter_mut().zip(wanted).filter(|(place, _)| place.is_none()) {
            *place = unused.get_mut(&spelling(name)).and_then(Vec::pop);
            place.inspect(|&at| is_used[at] = true);
        }
    }
    let column = |names: &[BString], at: usize| match names[at].is_empty() {
        true => (at + 1).to_string(),
        false => excerpt(&names[at]),
    };
    let (missing, extra) =
        (order.iter().position(Option::is_none), is_used.iter().position(|it| !it));
    match (missing, extra, ragged_rows) {
        (_, Some(at), RaggedRows::Refuse | RaggedRows::Pad | RaggedRows::Skip) => Err(format!(
            "it has a column {} that the first input lacks (--ragged-rows fit drops it)",
            column(found, at)
        )),
        (Some(at), _, RaggedRows::Refuse | RaggedRows::Skip) => Err(format!(
            "it lacks the first input's column {} (--ragged-rows pad leaves it empty)",
            column(wanted, at)
        )),
        _ => Ok(order),
    }
}
