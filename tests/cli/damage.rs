//! Damaged and unsorted segments are errors, in every tool that reads them.

use crate::support::{Sandbox, seeds};

const READERS: [&str; 4] = [
    "mr-reduce f.out",
    "mr-merge f.out -o merged.out",
    "mr-fetch f.out -p 0 -d r && mr-fetch f.out -p 1 -d r",
    "mr-dump --check f.out",
];

#[test]
fn a_flipped_or_missing_byte_is_found() {
    for seed in seeds(36) {
        let (mut rng, sandbox) = (fastrand::Rng::with_seed(seed), Sandbox::new());
        let codec = rng.choice(["", "--spill-codec lz4", "--spill-codec deflate"]).unwrap();
        sandbox.ok(&format!(
            "seq 40 | sed 's/$/\tv/' | mr-spill -d w -R 2 {codec} | mr-merge -o f.out"
        ));
        let name = ["f.out", "f.out", "f.out.index", "f.out.meta"][seed as usize % 4];
        if name != "f.out.meta" && rng.bool() {
            sandbox.ok("rm f.out.meta");
        }
        let mut bytes = sandbox.read(name);
        let at = rng.usize(..bytes.len());
        match rng.u8(..4) {
            0 => drop(bytes.remove(at)),
            1 => bytes.truncate(at),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
        sandbox.write(name, bytes);
        for reader in READERS {
            sandbox.fails(&format!("{reader} # seed {seed}"), &["f.out"]);
        }
        assert!(!sandbox.has("merged.out"));
    }
}

#[test]
fn an_unsorted_segment_is_refused() {
    let sandbox = Sandbox::new();
    let records = b"\x02\x02\x01b\x011\x02\x02\x01a\x012\xff\xff";
    let (raw, checksum) = (records.len() as u64, crc32fast::hash(records));
    let entry = [0, raw, raw + 4].map(u64::to_be_bytes).concat();
    sandbox.write("f.out", [&records[..], &checksum.to_be_bytes()].concat());
    let index_checksum = u64::from(crc32fast::hash(&entry)).to_be_bytes();
    sandbox.write("f.out.index", [&entry[..], &index_checksum].concat());
    for reader in &READERS[..3] {
        sandbox.fails(reader, &["f.out", "not sorted"]);
    }
}

#[test]
fn a_job_outlives_damage_to_its_own_spills() {
    // The last mapper runs when the others' spills are on disk.
    let sandbox = crate::stages::with_pairs();
    sandbox.write(
        "map",
        "if [[ $mapreduce_map_input_file == */last ]] && mkdir once 2> /dev/null; then
             for spill in $(find $TMPDIR -name '*.out' -size +0); do
                 printf '!!!!' | dd of=$spill bs=1 seek=20 conv=notrunc status=none; echo >> hit
             done
         fi; cat",
    );
    sandbox.ok("head -n 4000 pairs > first; tail -n +4001 pairs > last
         mr-run first last -j 1 --sort-buffer 16K -m 'bash map' -o out
         test -s hit; cmp out/part-00000 sorted");
}
