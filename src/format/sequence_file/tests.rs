use std::ops::Range;

use anyhow::Result;

use super::*;
use crate::format::Damaged;
use crate::format::writable::{Datum, Writable};
use crate::job::Codec;

type Records = Vec<(Vec<u8>, Vec<u8>)>;

const LIMIT: usize = 8 << 20;

fn sample(name: &str) -> Vec<u8> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/hadoop-files");
    std::fs::read(format!("{folder}/{name}/data.seq")).unwrap()
}

fn read(file: &[u8], range: Range<u64>, limit: usize) -> Result<Records> {
    let open = |offset| Ok(std::io::BufReader::with_capacity(7, &file[offset as usize..]));
    let mut reader = Reader::open_split(open, range, limit)?;
    let mut records = Vec::new();
    while let Some((key, value)) = reader.next_record()? {
        records.push((key.to_vec(), value.to_vec()));
    }
    Ok(records)
}

fn write(values: &[Vec<u8>], compression: Compression) -> Vec<u8> {
    let mut writer = Writer::new(Writable::Null, Writable::Bytes, compression);
    let mut file = Vec::new();
    for value in values {
        let value = Datum::new(Writable::Bytes, value);
        writer.push(Datum::NULL, value, &mut file).unwrap();
    }
    writer.finish(&mut file).unwrap();
    file
}

fn read_in_splits(file: &[u8], size: usize) -> Records {
    let starts = (0..file.len() as u64).step_by(size);
    (starts.flat_map(|start| read(file, start..start + size as u64, LIMIT).unwrap())).collect()
}

#[test]
fn splits_of_any_size_give_each_of_hadoops_records_once() {
    for name in ["seq-plain", "seq-record-zlib", "seq-block-snappy"] {
        let file = sample(name);
        let whole = read(&file, 0..u64::MAX, LIMIT).unwrap();
        assert_eq!(whole.len(), 110);
        for size in [1, 19, 20, 21, 500] {
            assert_eq!(read_in_splits(&file, size), whole, "{name}, {size}");
        }
    }
}

#[test]
fn what_is_written_is_read_back_whole_and_in_splits() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut value = || (0..random.usize(..20_000)).map(|_| random.u8(..)).collect();
    let values: Vec<Vec<u8>> = (0..120).map(|_| value()).collect();
    let record = Compression::Record(Codec::Deflate);
    for compression in [Compression::None, record, Compression::Block(Codec::Snappy)] {
        for values in [&values[..], &[]] {
            let records = read_in_splits(&write(values, compression), 150_000);
            let payloads = records.iter().map(|(_, value)| &value[4..]);
            assert!(payloads.eq(values), "{compression:?}");
        }
    }
}

#[test]
fn a_cut_file_gives_an_error_or_whole_records() {
    let file = sample("seq-block-zlib");
    let whole = read(&file, 0..u64::MAX, LIMIT).unwrap();
    let mut unnoticed = 0;
    for length in 0..file.len() {
        match read(&file[..length], 0..u64::MAX, LIMIT) {
            Ok(records) => {
                assert!(whole.starts_with(&records));
                unnoticed += 1;
            }
            Err(error) => assert!(error.is::<Damaged>(), "{error}"),
        }
    }
    let blocks = memchr::memmem::find_iter(&file, &MARK.to_be_bytes()).count();
    assert_eq!(unnoticed, blocks, "only a cut between blocks cannot be seen");
}

#[test]
fn nothing_expands_past_the_limit() {
    let block = Compression::Block(Codec::Gzip);
    for compression in [Compression::None, Compression::Record(Codec::Gzip), block] {
        let file = write(&[vec![0; 100_000]], compression);
        assert!(read(&file, 0..u64::MAX, 50_000).unwrap_err().is::<Damaged>());
    }
}
