//! CSV, written at random in every style and compared with the table that it was written from.

use std::num::NonZeroUsize;

use super::*;
use crate::job::{CsvOptions, HeaderRow, RaggedRows};

fn with(csv: CsvOptions) -> InputFormat {
    InputFormat { csv, ..of_format(Format::Csv) }
}

/// A row as the csv crate writes it.
fn canonical(row: &[String]) -> BString {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    writer.write_record(row).unwrap();
    writer.into_inner().unwrap().strip_suffix(b"\n").unwrap().into()
}

/// A table as some program might save it, and its content.
fn random_table(rng: &mut Rng, most_rows: usize) -> (Vec<u8>, Content) {
    let separator = rng.choice([",", ",", ";", "\t"]).unwrap();
    let (line_end, quotes_all) = (rng.choice(["\n", "\r\n"]).unwrap(), rng.u8(..4) == 0);
    let mut pieces = vec!["a", "12", "", "some longer text", "é", " "];
    pieces.extend([",", ";", "\"", "\n", "\r\n", "\",\""].into_iter().filter(|_| rng.u8(..3) == 0));

    let names: Vec<String> = (0..rng.usize(2..6)).map(|at| format!("c{at}")).collect();
    let random_row = |_| names.iter().map(|_| random_text(rng, &pieces, 3)).collect();
    let mut rows: Vec<Vec<String>> = (0..most_rows).map(random_row).collect();
    rows.truncate(rng.usize(most_rows / 4..));
    rows.retain(|row| !row.concat().is_empty());

    let mut text = String::new();
    for row in std::iter::once(&names).chain(&rows) {
        let write = |field: &String| {
            // A quote inside a field that is not quoted is text.
            let must = field.starts_with('"') || field.contains(['\r', '\n']);
            match quotes_all || must || field.contains(separator) || rng.u8(..20) == 0 {
                true => format!("\"{}\"", field.replace('"', "\"\"")),
                false => field.clone(),
            }
        };
        text += &(row.iter().map(write).collect::<Vec<_>>().join(separator) + line_end);
        if rng.u8(..10) == 0 {
            text += &(separator.repeat(rng.choice([0, names.len() - 1]).unwrap()) + line_end);
        }
    }
    let text = if rng.bool() { text.strip_suffix(line_end).unwrap() } else { &text };
    let stored = match rng.u8(..8) {
        0 => format!("\u{feff}{text}").into_bytes(),
        1 => utf16(text, u16::to_le_bytes),
        _ => text.into(),
    };
    let heading = format!("{}\n", canonical(&names));
    (stored, (heading.into(), rows.iter().map(|row| canonical(row)).collect()))
}

#[test]
fn small_tables_at_every_cut() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20 {
        let (stored, content) = random_table(&mut rng, 4);
        let case = Case::new("input", stored, &of_format(Format::Csv));
        case.assert_reads(case.some_sizes(&mut rng), &content);
    }
}

#[test]
fn longer_tables() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..300 {
        let (stored, content) = random_table(&mut rng, 30);
        let case = Case::new("input", stored, &of_format(Format::Csv));
        let size = rng.u64(100..1000);
        let read = case.planned(size).map_err(|error| error.to_string());
        assert_eq!(read, Ok(content), "{:?}", case.stored);
    }
}

#[test]
fn tables_of_many_batches() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..3 {
        let (stored, content) = random_table(&mut rng, 20_000);
        Case::new("input", stored, &of_format(Format::Csv)).assert_reads([530_000], &content);
    }
}

fn assert_sales(stored: &str, format: &InputFormat) {
    let rows = headless(["north,12", "\"south, far\",7"]).1;
    let sizes = [1, 7, 20, 1000];
    Case::new("input", stored, format).assert_reads(sizes, &("shop,amount\n".into(), rows));
}

#[test]
fn spreadsheets_habits_change_nothing() {
    for stored in [
        "shop;amount\r\nnorth;12\r\nsouth, far;7\r\n",
        "shop|amount\nnorth|12\nsouth, far|7\n",
        "shop,amount\rnorth,12\r\"south, far\",7\r",
        "shop,amount\nnorth,12\nshop,amount\n\"south, far\",7\nshop,amount",
        "\u{feff}\"shop\";amount\r\nnorth;12\r\n\u{feff}\"shop\";amount\r\nsouth, far;7\r\n",
        "sep=;\r\nshop;amount\r\nnorth;12\r\nsouth, far;7",
        "Sales 2026\n\nshop,amount\nnorth,12\n\"south, far\",7\n",
        "Sales,\n,\nshop,amount\nnorth,12\n,\n\"south, far\",7\n,\n",
        "\n\n shop , amount \nnorth,12\n\"south, far\",7\n \n",
        "shop, amount\nnorth, 12\n\"south, far\", 7\n",
        "shop,amount,,\nnorth,12,,\n\"south, far\",7,,\n",
        "shop,amount\nnorth,12,\n\"south, far\",7,\n",
    ] {
        assert_sales(stored, &of_format(Format::Csv));
    }
}

#[test]
fn ambiguity_names_its_row_and_its_flag() {
    for (stored, row, flag) in [
        ("a,b\nx,1\ny,1,234\nz,2\n", "line 3: the row \"y,1,234\" has 3", "--ragged-rows fit"),
        ("a,b\n\"x\ny\",1\nz\nw,2\n", "line 4: the row \"z\" has 1 field,", "--ragged-rows pad"),
        ("a,b\nx,1\n\"y,2\nz,3\n", "line 3: a quote in this row is never closed", "--no-quotes"),
        ("a,b\n\"x,1\ny,2\n\"z\",3\n", "line 2: text follows a closing quote", "--no-quotes"),
        ("a,b,a\nx,1,2\n", "line 1: the header has the column \"a\" twice", "--number-repeats"),
        ("a,b;c\nx,1;2\n", "line 1: fields may be separated by", "-t says"),
        ("north,12\nsouth,7\n", "line 1: \"north,12\" looks like data", "--no-header"),
    ] {
        let case = Case::new("input", stored, &of_format(Format::Csv));
        case.assert_fails([1, 6, 100], row);
        case.assert_fails([100], flag);
    }
}

#[test]
fn flags_settle_ambiguity() {
    let ragged = |ragged_rows| with(CsvOptions { ragged_rows, ..CsvOptions::default() });
    let header = |header| with(CsvOptions { header, ..CsvOptions::default() });
    let line = |line| header(HeaderRow::Line(NonZeroUsize::new(line).unwrap()));
    let literal = with(CsvOptions { literal_quotes: true, ..CsvOptions::default() });
    let numbered = with(CsvOptions { number_repeats: true, ..CsvOptions::default() });
    for (stored, format, heading, rows) in [
        ("a,b\nx\ny,1\n", ragged(RaggedRows::Pad), "a,b\n", &["x,", "y,1"][..]),
        ("a,b\nx\ny,1,2\nz,3\n", ragged(RaggedRows::Fit), "a,b\n", &["x,", "y,1", "z,3"]),
        ("a,b\nx\ny,1,2\nz,3\n", ragged(RaggedRows::Skip), "a,b\n", &["z,3"]),
        ("a,b\n\"x,1\ny,2\n", literal, "a,b\n", &["\"\"\"x\",1", "y,2"]),
        ("a,a,a_2\nx,y,z\n", numbered, "a,a_3,a_2\n", &["x,y,z"]),
        ("x,1\ny,2\n", header(HeaderRow::Absent), "", &["x,1", "y,2"]),
        ("id,1\ny,2\n", line(1), "id,1\n", &["y,2"]),
        ("a,b\na,b\n", line(1), "a,b\n", &["a,b"]),
        ("word\nword\n", header(HeaderRow::Detect), "word\n", &["word"]),
        ("by,me\r\n\r\na,b\r\ny,2\r\n", line(3), "a,b\n", &["y,2"]),
        ("id,2025\ny,2\n", header(HeaderRow::Detect), "id,2025\n", &["y,2"]),
    ] {
        let content = (heading.into(), headless(rows.iter().copied()).1);
        Case::new("input", stored, &format).assert_reads([1, 5, 100], &content);
    }
}
