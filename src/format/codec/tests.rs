use std::io::{self, ErrorKind, Read};
use std::path::Path;

use clap::ValueEnum;

use crate::job::Codec;

fn compress(codec: Codec, raw: &[u8], piece: usize) -> Vec<u8> {
    let (mut compressor, mut stored) = (codec.fast_compressor(), Vec::new());
    for piece in raw.chunks(piece) {
        compressor.push(piece, &mut stored).unwrap();
    }
    compressor.end_stream(&mut stored).unwrap();
    stored
}

fn decode(codec: Codec, stored: &[u8]) -> io::Result<Vec<u8>> {
    let mut raw = Vec::new();
    codec.decoder(stored)?.read_to_end(&mut raw)?;
    Ok(raw)
}

fn text(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..length).map(|_| random.u8(b'a'..b'h')).collect()
}

#[test]
fn streams_laid_end_to_end_decode_as_one() {
    let long = text(300_000);
    let streams: [&[u8]; 5] = [b"", b"one", b"", &long, b"two"];
    for &codec in Codec::value_variants() {
        let stored = streams.map(|raw| compress(codec, raw, 70_000)).concat();
        assert!(decode(codec, &stored).unwrap() == streams.concat(), "{codec:?}");
    }
}

#[test]
fn every_truncation_is_an_error() {
    for &codec in Codec::value_variants() {
        let stored = compress(codec, &text(200), 200);
        for length in 0..stored.len() {
            let kind = decode(codec, &stored[..length]).map_err(|error| error.kind());
            assert_eq!(kind, Err(ErrorKind::InvalidData), "{codec:?} cut to {length}");
        }
    }
}

#[test]
fn junk_is_an_error_alone_or_after_a_stream() {
    let junk = b"this is plain text, not a stream\n";
    for &codec in Codec::value_variants() {
        for stored in [junk.to_vec(), [&compress(codec, b"a", 1), &junk[..]].concat()] {
            let message = decode(codec, &stored).unwrap_err().to_string();
            assert!(message.contains(codec.name()), "{message}");
        }
    }
}

#[test]
fn each_codec_is_recognised_by_what_it_writes() {
    for &codec in Codec::value_variants() {
        let stored = compress(codec, b"a", 1);
        let name = format!("part{}", codec.suffix().to_uppercase());
        assert_eq!(Codec::from_suffix(Path::new(&name), &stored), Some(codec));
        assert_eq!(Codec::from_str(codec.name(), false), Ok(codec));

        let silent = [Codec::Deflate, Codec::HadoopLz4, Codec::Snappy].contains(&codec);
        assert_eq!(Codec::from_magic(&stored), (!silent).then_some(codec));
        if let Some(class) = codec.hadoop_class() {
            assert_eq!(Codec::from_hadoop_class(class), Some(codec));
        }
    }
    assert_eq!(Codec::from_magic(b"BZh9 is a word"), None);
}
