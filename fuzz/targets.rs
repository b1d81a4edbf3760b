//! A libFuzzer target for each parser; `$FUZZ_TARGET` chooses one. None may panic, hang, or ask
//! for more memory than `mr-dump` is given here. `run.sh` builds and runs them.

#![no_main]

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use bstr::ByteSlice;
use clap::ValueEnum;
use mrkit::dump::{Dump, Request, Style, View};
use mrkit::format::codec::Bzip2Blocks;
use mrkit::format::writable::Writable;
use mrkit::format::{index, job_split, job_xml, sequence_file, typed_bytes};
use mrkit::job::Codec;

const MEMORY: usize = 16 << 20;

static TARGET: LazyLock<String> = LazyLock::new(|| env::var("FUZZ_TARGET").unwrap());
static FILE: LazyLock<PathBuf> = LazyLock::new(|| {
    PathBuf::from(env::var("FUZZ_FOLDER").unwrap()).join(format!("{}.out", *TARGET))
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match TARGET.as_str() {
    "codec" => codecs(bytes),
    "ifile" => dump(bytes),
    "index" => drop(index::decode(&with_index_checksum(bytes))),
    "run" => run(bytes),
    "sequence" => sequence(bytes),
    "splits" => {
        let _ = job_split::decode_splits(bytes, |_, _| ());
        let _ = job_split::decode_meta_info(bytes, drop);
    }
    "typed" => writables(bytes),
    "xml" => drop(job_xml::decode(bytes)),
    other => panic!("there is no target {other}"),
});

fn codecs(bytes: &[u8]) {
    let drain = |decoder: &mut dyn Read| io::copy(&mut decoder.take(1 << 20), &mut io::sink());
    for codec in Codec::value_variants() {
        let _ = codec.decoder_within(bytes, MEMORY).and_then(|mut it| drain(&mut it));
    }
    let half = bytes.len() / 2;
    let _ = drain(&mut Bzip2Blocks::new(&bytes[half..], half as u64..bytes.len() as u64));
}

/// Shows a map output, whose segments, codec and types may all have to be found.
fn dump(data: &[u8]) {
    fs::write(&*FILE, data).unwrap();
    for (view, style) in [
        (View::Records, Style::Json),
        (View::Records, Style::Escaped),
        (View::Summary, Style::Plain),
    ] {
        let request =
            Request { view, style, types: None, partitions: vec![], keys: vec![], memory: MEMORY };
        let _ = Dump::new(&request, &mut io::sink(), &mut |_| ()).show(FILE.as_os_str());
    }
}

/// Shows a run whose index and sidecar have right checksums, whatever else is in them.
fn run(bytes: &[u8]) {
    let [data, entries, sidecar] = bytes.splitn_str(3, "<>").collect::<Vec<_>>()[..] else {
        return;
    };
    fs::write(index::path(&FILE), with_index_checksum(entries)).unwrap();
    let sidecar = [sidecar, &crc32fast::hash(sidecar).to_be_bytes()].concat();
    fs::write(FILE.with_added_extension("meta"), sidecar).unwrap();
    dump(data);
}

fn with_index_checksum(entries: &[u8]) -> Vec<u8> {
    [entries, &u64::from(crc32fast::hash(entries)).to_be_bytes()].concat()
}

fn sequence(bytes: &[u8]) {
    let (half, len) = (bytes.len() as u64 / 2, bytes.len() as u64);
    for range in [0..len, 0..half, half..len] {
        let open = |offset| Ok(&bytes[offset as usize..]);
        if let Ok(mut reader) = sequence_file::Reader::open_split(open, range, MEMORY) {
            while let Ok(Some(_)) = reader.next_record() {}
        }
    }
}

fn writables(bytes: &[u8]) {
    for datum in Writable::value_variants().iter().filter_map(|kind| kind.parse(bytes)) {
        let mut item = Vec::new();
        typed_bytes::push_item(&mut item, datum);
        assert!(typed_bytes::is_item(&item));
        black_box(datum.printed());
    }
    if let Ok(Some(len)) = typed_bytes::item_len(bytes) {
        typed_bytes::push_printed(&mut Vec::new(), &bytes[..len]);
    }
}

/// Ends the process at any request that a length field must have inflated.
struct Strict;

#[global_allocator]
static ALLOCATOR: Strict = Strict;

// SAFETY: every request is either passed on unchanged or never returns.
unsafe impl GlobalAlloc for Strict {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > 2 * MEMORY {
            std::process::abort();
        }
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System`.
        unsafe { System.dealloc(pointer, layout) }
    }
}
