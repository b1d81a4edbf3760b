//! Finding out what stands between the fields of a file.

use bstr::ByteSlice;

use super::header::{SAMPLE_ROWS, commonest};
use crate::input::framing::Flaw;
use crate::job::excerpt;

/// The separators that are recognised. The last one never wins a tie.
const SEPARATORS: [u8; 4] = *b",;\t|";

/// Picks the separator that gives the most rows of one width.
pub(super) fn guess_separator(head: &[u8], quotes: bool) -> Result<u8, Flaw> {
    // Building a reader takes longer than reading a small file.
    let occurs = |separator: &u8| head.find_byte(*separator).is_some();
    if !SEPARATORS[1..].iter().any(occurs) {
        return Ok(b',');
    }
    let score = |&separator: &u8| {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).quoting(quotes).has_headers(false).flexible(true);
        let rows = builder.from_reader(head).into_byte_records().map_while(Result::ok);
        let rows = rows.filter(|row| !row.as_slice().trim_ascii().is_empty() || row.len() > 1);
        let widths: Vec<usize> = rows.take(SAMPLE_ROWS).map(|row| row.len()).collect();
        let (_, agreeing) = commonest(widths.iter().copied().filter(|&width| width > 1));
        // A few separators in a single column are text.
        if 2 * widths.iter().filter(|&&width| width == 1).count() > widths.len() + 4 {
            0
        } else {
            agreeing
        }
    };
    let scores = SEPARATORS.each_ref().map(|it| if occurs(it) { score(it) } else { 0 });
    let best = scores.into_iter().max().unwrap_or(0);
    let mut winners = SEPARATORS.into_iter().zip(scores).filter(|&(_, score)| score == best);
    match (winners.next(), winners.next()) {
        (Some((one, _)), Some((other, _))) if best > 0 && other != b'|' => {
            let (one, other) = (excerpt(&[one]), excerpt(&[other]));
            let message = format!("fields may be separated by {one} or by {other}; -t says which");
            Err(Flaw { offset: 0, message })
        }
        (first, _) => Ok(first.map_or(b',', |(separator, _)| separator)),
    }
}

/// Whether a space follows every separator of the row.
pub(super) fn is_padded(row: &[u8], separator: u8) -> bool {
    let unquoted = row.split_str("\"").step_by(2);
    let mut pieces = unquoted.flat_map(|text| text.split(move |&byte| byte == separator).skip(1));
    separator != b' '
        && pieces.next().is_some_and(|piece| piece.starts_with(b" "))
        && pieces.all(|piece| piece.starts_with(b" "))
}
