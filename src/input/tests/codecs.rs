//! Compressed input: whole, divided and damaged.

use std::io::Write;

use clap::ValueEnum;
use flate2::{Compression, GzBuilder};

use super::*;
use crate::job::{Codec, RecordEnd};

/// `text` in members of at most `most` bytes, which end anywhere. Those of gzip are marked as bgzf.
fn compress(codec: Codec, text: &[u8], most: usize, rng: &mut Rng) -> Vec<u8> {
    let (mut stored, mut rest) = (Vec::new(), text);
    while let Some(member) = rest.split_off(..rng.usize(1..=most).min(rest.len().max(1))) {
        if codec == Codec::Gzip {
            let builder = GzBuilder::new().extra(*b"BC\x02\0\0\0");
            builder.write(&mut stored, Compression::fast()).write_all(member).unwrap();
        } else {
            let mut compressor = codec.compressor();
            compressor.push(member, &mut stored).unwrap();
            compressor.end_stream(&mut stored).unwrap();
        }
    }
    if codec == Codec::Gzip {
        stored.extend(bgzf::LAST_BLOCK);
    }
    stored
}

fn case(codec: Codec, stored: &[u8], format: &InputFormat) -> Case {
    Case::new(&format!("input{}", codec.suffix()), stored, format)
}

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|at| format!("{at},{}", "x".repeat(at * 7 % 40))).collect()
}

#[test]
fn members_may_end_inside_records_and_headers() {
    let mut rng = Rng::with_seed(1);
    let records = numbered(20);
    let commented = InputFormat { header_prefix: Some("#".into()), ..InputFormat::default() };
    let paragraphs = InputFormat { record_end: RecordEnd::Paragraph, ..InputFormat::default() };
    let comments = "# a comment that fills several members\n".repeat(3);
    for &codec in Codec::value_variants() {
        for (format, heading, end) in [
            (&InputFormat::default(), "", "\r\n"),
            (&paragraphs, "", "\n\n\n"),
            (&commented, &comments, "\n"),
            (&of_format(Format::Csv), "id,text\n", "\n"),
        ] {
            let text = format!("\u{feff}{heading}{}", records.join(end));
            let case = case(codec, &compress(codec, text.as_bytes(), 60, &mut rng), format);
            let content = (heading.into(), headless(records.clone()).1);
            case.assert_reads([rng.u64(15..40), rng.u64(40..200), 1 << 20], &content);

            let splits = case.plan(format, 100).unwrap().splits.len();
            let has_entries = matches!(codec, Codec::Gzip | Codec::Bzip2 | Codec::Zstd);
            assert_eq!(splits > 1, has_entries && format.format != Format::Csv, "{codec:?}");
        }
    }
}

#[test]
fn bzip2_is_divided_between_the_blocks_of_one_stream() {
    let records = numbered(20_000);
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(records.join("\n").as_bytes()).unwrap();
    let case = case(Codec::Bzip2, &encoder.finish().unwrap(), &InputFormat::default());
    let size = case.stored.len() as u64 / 5;
    assert_eq!(case.plan(&case.format, size).unwrap().splits.len(), 5);
    case.assert_reads([size], &headless(records));
}

#[test]
fn a_long_file_is_decoded_ahead_to_its_end_or_its_damage() {
    let records = vec!["x".repeat(999); 5000];
    let stored =
        compress(Codec::Lz4, records.join("\n").as_bytes(), usize::MAX, &mut Rng::with_seed(4));
    let read = |stored| case(Codec::Lz4, stored, &InputFormat::default()).planned(1 << 30);
    assert!(read(&stored).unwrap() == headless(records));
    let error = read(&stored[..stored.len() - 1]).unwrap_err();
    assert!(error.is::<crate::job::BadData>(), "{error}");
}

#[test]
fn a_file_that_is_cut_short_anywhere_is_an_error() {
    let mut rng = Rng::with_seed(2);
    let text = numbered(8).join("\n");
    for &codec in Codec::value_variants() {
        let first = compress(codec, text.as_bytes(), 60, &mut rng);
        let last = compress(codec, text.as_bytes(), usize::MAX, &mut rng);
        for len in 1..last.len() {
            let case = case(codec, &[&first, &last[..len]].concat(), &InputFormat::default());
            for size in [100, 1 << 20] {
                let error = case.planned(size).expect_err(&format!("{codec:?} {len} {size}"));
                let expected = format!("input{}: truncated, damaged or not", codec.suffix());
                assert!(error.to_string().contains(&expected), "{error}");
            }
        }
    }
}

#[test]
fn a_flipped_bit_never_loses_records_quietly() {
    let mut rng = Rng::with_seed(3);
    let records = numbered(12);
    for codec in [Codec::Gzip, Codec::Bzip2, Codec::Zstd] {
        let stored = compress(codec, records.join("\n").as_bytes(), 150, &mut rng);
        for at in 0..stored.len() {
            let mut damaged = stored.clone();
            damaged[at] ^= 1 << rng.u8(..8);
            if let Ok(read) = case(codec, &damaged, &InputFormat::default()).planned(50) {
                assert_eq!(read, headless(records.clone()), "{codec:?} at {at}");
            }
        }
    }
}

#[test]
fn mislabelled_text_is_an_error() {
    for &codec in Codec::value_variants() {
        let case = case(codec, b"plain text, whatever its name says\n", &InputFormat::default());
        case.assert_fails([10, 100], "truncated, damaged or not");
    }
}
