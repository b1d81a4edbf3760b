//! Every format but CSV, against the standard library's ways of cutting text.

use std::fs::File;
use std::num::{NonZeroU64, NonZeroUsize};

use super::*;
use crate::input::settings::even_cuts;
use crate::job::RecordEnd;

const LINE_PIECES: &[&str] = &["a", "bc", " ", "é", "\n", "\n", "\r\n", "x\ry\n"];

/// Checks random texts made of `pieces` against `reference`.
fn check(format: &InputFormat, pieces: &[&str], reference: impl Fn(&str) -> Content) {
    let mut rng = Rng::with_seed(1);
    for _ in 0..60 {
        let text = random_text(&mut rng, pieces, 25);
        let stored = match rng.u8(..8) {
            _ if format.format == Format::Raw => text.clone().into_bytes(),
            0 => format!("\u{feff}{text}").into_bytes(),
            1 => utf16(&text, u16::to_le_bytes),
            2 => utf16(&text, u16::to_be_bytes),
            _ => text.clone().into_bytes(),
        };
        let case = Case::new("input", stored, format);
        case.assert_reads(case.some_sizes(&mut rng), &reference(&text));
    }
}

fn ending_at(record_end: RecordEnd) -> InputFormat {
    InputFormat { record_end, ..InputFormat::default() }
}

fn of_lines(count: usize) -> InputFormat {
    ending_at(RecordEnd::Lines(NonZeroUsize::new(count).unwrap()))
}

#[test]
fn lines() {
    check(&InputFormat::default(), LINE_PIECES, |text| headless(text.lines()));
}

#[test]
fn raw_lines_keep_every_byte() {
    let pieces = ["\u{feff}", "a", "\0", "\r", "\n", "\r\n"];
    check(&of_format(Format::Raw), &pieces, |text| headless(text.split_terminator('\n')));
}

#[test]
fn json_lines_skip_blanks() {
    check(&of_format(Format::Jsonl), LINE_PIECES, |text| {
        headless(text.lines().filter(|line| !line.trim().is_empty()))
    });
}

#[test]
fn separators_that_overlap_themselves() {
    for separator in ["-", "--", "-a-", "ab"] {
        let format = ending_at(RecordEnd::Separator(separator.into()));
        check(&format, &["-", "-", "a", "b", "\r\n", separator], |text| {
            headless(text.split_terminator(separator))
        });
    }
}

#[test]
fn paragraphs() {
    check(&ending_at(RecordEnd::Paragraph), LINE_PIECES, |text| {
        let lines: Vec<&str> = text.lines().collect();
        let paragraphs = lines.split(|line| line.is_empty()).filter(|lines| !lines.is_empty());
        headless(paragraphs.map(|lines| lines.join("\n")))
    });
}

#[test]
fn records_of_several_lines() {
    check(&of_lines(3), &["@a\n@\n@\n", "b\r\n\r\nc\r\n", "\n\nlonger\n"], |text| {
        headless(text.lines().collect::<Vec<_>>().chunks(3).map(|lines| lines.join("\n")))
    });
    let read = |stored| Case::new("reads.fq", stored, &of_lines(3));
    read("a\nb\nc\nd\ne\nf").assert_reads(1..12, &headless(["a\nb\nc", "d\ne\nf"]));
    read("a\nb\nc\n\n").assert_reads(1..8, &headless(["a\nb\nc"]));
    read("a\nb\nc\nd\ne\n").assert_fails(1..11, "line 4: the last record has 2 of its 3 lines");
}

#[test]
fn only_leading_comments_are_the_header() {
    let format = InputFormat { header_prefix: Some("##".into()), ..InputFormat::default() };
    check(&format, &["##a\n", "##\r\n", "##", "#", "b\n"], |text| {
        let is_comment = |line: &&str| line.starts_with("##");
        let comments = text.lines().take_while(is_comment).map(|line| format!("{line}\n"));
        (comments.collect::<String>().into(), headless(text.lines().skip_while(is_comment)).1)
    });
}

#[test]
fn mapped_files_with_records_longer_than_a_batch() {
    let mut rng = Rng::with_seed(2);
    let lines: Vec<String> = (0..3000)
        .map(|at| {
            format!("{at}{}", "x".repeat(rng.usize(..if at % 500 == 7 { 900_000 } else { 99 })))
        })
        .collect();
    let case = Case::new("input", lines.join("\n"), &InputFormat::default());
    case.assert_reads([100_000, 512 << 10, 700_001, 1 << 30], &headless(lines));
}

#[test]
fn cuts_follow_hadoops_rule() {
    const MIB: u64 = 1 << 20;
    assert_eq!(even_cuts(200 * MIB, 128 * MIB), [128 * MIB]);
    assert!(even_cuts(140 * MIB, 128 * MIB).is_empty());
    assert_eq!(even_cuts(310, 100), [100, 200]);
    assert_eq!(even_cuts(311, 100), [100, 200, 300]);

    let size = |min, max| SplitSettings { min, max, ..sized(100) }.size_in_file(None, 0);
    assert_eq!([size(0, None), size(0, Some(50)), size(70, Some(50))], [100, 50, 70]);
}

#[test]
fn each_split_has_the_lines_asked_for() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..200 {
        let (text, count) = (random_text(&mut rng, LINE_PIECES, 25), rng.usize(1..5));
        let case = Case::new("input", &text, &InputFormat::default());
        let settings = SplitSettings { lines: NonZeroU64::new(count as u64), ..sized(1) };
        for kind in [Kind::File, Kind::Stream] {
            let mut inputs = list(&Inputs::new([&case.path])).unwrap();
            inputs[0].status.kind = kind;
            let shape = Shape::default();
            let splits = plan_listed(inputs, &case.format, &settings).unwrap().into_splits();
            let read = |split: Result<Split>| records(open(&split?, &case.format, &shape)?, &shape);
            let read: Vec<_> = splits.map(read).collect::<Result<_>>().unwrap();
            assert_eq!(read.concat(), headless(text.lines()).1);
            let merges_first = kind == Kind::File && count == 1 && text.starts_with('\n');
            let mut full = read[..read.len() - 1].iter().skip(merges_first.into());
            assert!(full.all(|lines| lines.len() == count), "{text:?} by {count}: {read:?}");
        }
    }
}

#[test]
fn a_record_is_located_by_its_line() {
    let text: String = (1..=200_000).map(|line| format!("{line}\r\n")).collect();
    let case = Case::new("input", text, &InputFormat::default());
    for size in [300_000, 600_000, 1 << 30] {
        for split in case.plan(&case.format, size).unwrap().splits {
            let mut reader = open(&split, &case.format, &Shape::default()).unwrap();
            while let Some(batch) = reader.next_batch().unwrap() {
                let index = batch.count() / 2;
                let line = BString::from(batch.records().nth(index).unwrap().trim_ascii());
                assert_eq!(reader.locate(index), format!("{}, line {line}", split.location));
            }
        }
    }
}

#[test]
fn a_file_that_shrinks_under_its_reader_is_an_error() {
    for lines in [100_000, 1_000_000] {
        let case = Case::new("input", "abc\n".repeat(lines), &InputFormat::default());
        let split = &case.plan(&case.format, 1 << 30).unwrap().splits[0];
        let mut reader = open(split, &case.format, &Shape::default()).unwrap();
        let batch = reader.next_batch().unwrap().unwrap();
        File::create(&case.path).unwrap();
        // A mapped batch has now lost its pages, and touching them must not kill the process.
        std::hint::black_box(batch.bytes.to_vec());
        let error = records(reader, &Shape::default()).unwrap_err().to_string();
        assert!(error.contains("input: the file changed") && error.contains("shrank"), "{error}");
    }
}

#[test]
fn what_is_no_text_is_named() {
    let lines = "shop\tamount\nnorth\t12\n";
    for (stored, phrase) in [
        (&utf16(lines, u16::to_le_bytes)[2..], "iconv -f UTF-16LE"),
        (&utf16(lines, u16::to_be_bytes)[2..], "iconv -f UTF-16BE"),
        (&utf16(lines, u16::to_le_bytes)[..9], "is truncated or is not UTF-16"),
        (b"PK\x03\x04\x14\0", "a zip archive or a workbook"),
        (&[&[0; 257], &b"ustar  \0"[..]].concat(), "a tar archive"),
        (b"a\rb\rc\r", "lines end at CR alone"),
    ] {
        Case::new("input", stored, &InputFormat::default()).assert_fails([1, 5, 100], phrase);
    }
}
