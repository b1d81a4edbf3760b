//! Typed bytes, Streaming's self-describing binary encoding. An item is a code and a payload.
//!
//! | code | payload |
//! |---|---|
//! | 0 bytes, 7 string, 50..=200 an application's own | i32 length, bytes |
//! | 1 byte, 2 bool, 3 int, 4 long, 5 float, 6 double | the Writable of that name |
//! | 8 vector, 10 map | i32 count, that many items or pairs |
//! | 9 list | items, then the byte 255 |

use std::cmp::Ordering;

use super::writable::{Datum, Writable, push_counted, push_hex};
use super::{Damaged, java};

const BYTES: u8 = 0;
const STRING: u8 = 7;
const VECTOR: u8 = 8;
const LIST: u8 = 9;
const MAP: u8 = 10;
/// The code of a Writable that has no other: its class name, then its serialised form.
const WRITABLE: u8 = 50;
const LAST_APPLICATION_CODE: u8 = 200;
const END_OF_LIST: u8 = 255;

/// The types of codes 1 to 6, with their sizes.
const SCALARS: [(Writable, usize); 6] = [
    (Writable::Byte, 1),
    (Writable::Boolean, 1),
    (Writable::Int, 4),
    (Writable::Long, 8),
    (Writable::Float, 4),
    (Writable::Double, 8),
];

/// Bounds the recursion of everything here.
const MAX_DEPTH: usize = 200;

/// The length of the item that `bytes` start with, or `None` if they end inside it.
pub fn item_len(bytes: &[u8]) -> Result<Option<usize>, Damaged> {
    let mut rest = bytes;
    match skip_item(&mut rest, 0) {
        Ok(()) => Ok(Some(bytes.len() - rest.len())),
        Err(Stop::Incomplete) => Ok(None),
        Err(Stop::Invalid(what)) => Err(Damaged(format!("not typed bytes: {what}"))),
    }
}

/// Whether `bytes` are exactly one item.
pub fn is_item(bytes: &[u8]) -> bool {
    matches!(item_len(bytes), Ok(Some(length)) if length == bytes.len())
}

enum Stop {
    Incomplete,
    Invalid(String),
}

fn skip_item(rest: &mut &[u8], depth: usize) -> Result<(), Stop> {
    if depth > MAX_DEPTH {
        return Err(Stop::Invalid(format!("items nest more than {MAX_DEPTH} deep")));
    }
    let code = *rest.split_off_first().ok_or(Stop::Incomplete)?;
    let payload = match code {
        1..=6 => SCALARS[usize::from(code) - 1].1,
        BYTES | STRING | WRITABLE..=LAST_APPLICATION_CODE => take_count(rest)?,
        VECTOR | MAP => {
            let items = take_count(rest)? * if code == MAP { 2 } else { 1 };
            return (0..items).try_for_each(|_| skip_item(rest, depth + 1));
        }
        LIST => {
            while rest.first() != Some(&END_OF_LIST) {
                skip_item(rest, depth + 1)?;
            }
            1
        }
        _ => return Err(Stop::Invalid(format!("{code} is no type code"))),
    };
    rest.split_off(..payload).map(drop).ok_or(Stop::Incomplete)
}

fn take_count(rest: &mut &[u8]) -> Result<usize, Stop> {
    let (count, after) = rest.split_first_chunk().ok_or(Stop::Incomplete)?;
    *rest = after;
    let count = i32::from_be_bytes(*count);
    usize::try_from(count).map_err(|_| Stop::Invalid(format!("{count} is no length")))
}

/// Appends a Writable as one item.
pub fn push_item(out: &mut Vec<u8>, datum: Datum) {
    let scalar = SCALARS.iter().position(|&(kind, _)| kind == datum.kind);
    match (datum.kind, scalar, datum.integer()) {
        (Writable::Typed, ..) => out.extend_from_slice(datum.bytes),
        (_, Some(index), _) => {
            out.push(index as u8 + 1);
            out.extend_from_slice(datum.bytes);
        }
        (Writable::Vint, _, Some(value)) => {
            push_item(out, Datum::new(Writable::Int, &(value as i32).to_be_bytes()));
        }
        (Writable::Vlong, _, Some(value)) => {
            push_item(out, Datum::new(Writable::Long, &value.to_be_bytes()));
        }
        (Writable::Bytes, ..) => {
            out.push(BYTES);
            push_counted(out, datum.bytes);
        }
        (Writable::Text, ..) => {
            // Readers of this format rely on a string being valid UTF-8.
            out.push(STRING);
            push_counted(out, java::decode(datum.bytes).as_bytes());
        }
        (kind, ..) => {
            let mut named = Vec::new();
            push_counted(&mut named, kind.class().as_bytes());
            datum.push_serialised(&mut named);
            out.push(WRITABLE);
            push_counted(out, &named);
        }
    }
}

/// Appends an item, for which [`is_item`] must hold, as Java prints the decoded value.
pub fn push_printed(out: &mut Vec<u8>, item: &[u8]) {
    if let Some(datum) = as_datum(item) {
        return datum.push_printed(out);
    }
    match item[0] {
        VECTOR => push_joined(out, *b"[]", items(&item[5..]), push_printed),
        LIST => push_joined(out, *b"[]", items(&item[1..]), push_printed),
        MAP => push_joined(out, *b"{}", sorted_pairs(&item[5..]), |out, (key, value)| {
            push_printed(out, key);
            out.push(b'=');
            push_printed(out, value);
        }),
        _ => push_hex(out, &item[5..]),
    }
}

/// The Writable that a number, a bool or a string stands for.
fn as_datum(item: &[u8]) -> Option<Datum<'_>> {
    match item[0] {
        code @ 1..=6 => Some(Datum::new(SCALARS[usize::from(code) - 1].0, &item[1..])),
        STRING => Some(Datum::text(&item[5..])),
        _ => None,
    }
}

fn items(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || bytes.split_off(..item_len(bytes).ok()??))
}

/// Java decodes a map into a sorted one, in which a key keeps its last value.
fn sorted_pairs(bytes: &[u8]) -> Vec<(&[u8], &[u8])> {
    let mut all = items(bytes);
    let mut pairs: Vec<_> = std::iter::from_fn(|| all.next().zip(all.next())).collect();
    pairs.reverse();
    pairs.sort_by(|left, right| compare(left.0, right.0));
    pairs.dedup_by_key(|pair| pair.0);
    pairs
}

fn compare(left: &[u8], right: &[u8]) -> Ordering {
    left[0].cmp(&right[0]).then_with(|| {
        let Some((left, right)) = as_datum(left).zip(as_datum(right)) else {
            return left.get(5..).cmp(&right.get(5..));
        };
        match left.float().zip(right.float()) {
            Some((left, right)) => left.total_cmp(&right),
            None => (left.integer().cmp(&right.integer()))
                .then_with(|| java::compare(left.bytes, right.bytes)),
        }
    })
}

fn push_joined<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    parts: impl IntoIterator<Item = T>,
    push_part: impl Fn(&mut Vec<u8>, T),
) {
    out.push(open);
    for (index, part) in parts.into_iter().enumerate() {
        if index > 0 {
            out.extend(b", ");
        }
        push_part(out, part);
    }
    out.push(close);
}

#[cfg(test)]
mod tests {
    use super::*;

    const NESTED: &[u8] = b"\x08\0\0\0\x03\
        \x09\x02\x01\x07\0\0\0\x02hi\xff\
        \x0a\0\0\0\x03\x01\x05\x01\x00\x01\xff\x01\x01\x01\x05\x01\x02\
        \x00\0\0\0\x02\x0a\xff";

    #[test]
    fn containers_print_as_javas_collections() {
        let mut printed = Vec::new();
        push_printed(&mut printed, NESTED);
        assert_eq!(printed, b"[[true, hi], {-1=1, 5=2}, 0aff]");
    }

    #[test]
    fn an_item_is_incomplete_until_its_last_byte() {
        for length in 0..NESTED.len() {
            assert_eq!(item_len(&NESTED[..length]).unwrap(), None);
        }
        assert!(is_item(NESTED));
    }

    #[test]
    fn bad_codes_lengths_and_nesting_are_damage() {
        for bytes in [&b"\x0b"[..], b"\x07\xff\xff\xff\xff", &[LIST; 100_000]] {
            assert!(item_len(bytes).is_err());
        }
    }

    #[test]
    fn writables_take_their_codes() {
        let mut out = Vec::new();
        push_item(&mut out, Datum::new(Writable::Vlong, b"\xff"));
        push_item(&mut out, Datum::text(b"\xff"));
        assert_eq!(out, b"\x04\xff\xff\xff\xff\xff\xff\xff\xff\x07\0\0\0\x03\xef\xbf\xbd");
    }
}
