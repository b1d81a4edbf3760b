//! For random records and settings, `mr-run`, the piped stages and GNU sort give the same bytes.

use fastrand::Rng;

use crate::support::{Sandbox, seeds};

/// Each job, with what makes its result from sorted records.
const JOBS: [(&str, &str, &str); 4] = [
    ("", "", "cat"),
    ("", "-r cat", "cat"),
    ("-c :count", "-r :count", r"cut -f 1 | uniq -c | sed -E 's/^ *([0-9]+) (.*)/\2\t\1/'"),
    ("-c :first", "-r :first", r"sort -s -u -t $'\t' -k1,1"),
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Keys repeat, share prefixes and end where others go on. Some records outgrow the buffer.
fn records(rng: &mut Rng) -> Vec<u8> {
    let alphabet = &b"ab\0\x01 \xffz\x80"[..rng.usize(1..=8)];
    let prefix = b"p".repeat(pick(rng, &[0, 0, 7, 8, 16, 600]));
    let (longest_key, mut text) = (pick(rng, &[1, 3, 20]), Vec::new());
    for number in 0..pick(rng, &[0, 1, 30, 300]) {
        text.extend(&prefix);
        text.extend((0..rng.usize(..=longest_key)).map(|_| pick(rng, alphabet)));
        match rng.usize(..100) {
            0..10 => {}
            10..20 => text.push(b'\t'),
            20 => text.extend([b"\t".to_vec(), vec![b'v'; rng.usize(..40_000)]].concat()),
            _ => text.extend(format!("\t{}\t{number}", rng.u8(..)).bytes()),
        }
        text.push(b'\n');
    }
    text.pop_if(|_| rng.bool());
    text
}

fn check(seed: u64) {
    let (rng, sandbox) = (&mut Rng::with_seed(seed), Sandbox::new());
    let mut bytes = 0;
    for file in 0..rng.usize(1..=3) {
        let text = records(rng);
        bytes += text.len();
        sandbox.write(&format!("in/{file}"), text);
    }
    let (combiner, reducer, finish) = pick(rng, &JOBS);
    let mapper = pick(rng, &["", "", "-m cat"]);
    let (reducers, total_order) = (pick(rng, &[1, 1, 2, 5]), pick(rng, &["", "--total-order"]));
    let partitions = format!("-R {reducers} {total_order}");
    let splits = format!("--split-size {}", 1 + bytes / rng.usize(1..12));
    let mut resources = || {
        let (factor, slots) = (pick(rng, &[2, 3, 100]), rng.usize(1..=4));
        let codec = pick(rng, &["", "", "--spill-codec lz4", "--spill-codec deflate"]);
        let buffer = 1 + bytes / rng.usize(1..20);
        (format!("--merge-factor {factor} -j {slots} {codec}"), format!("--sort-buffer {buffer}"))
    };
    let [(run, run_buffer), (stage, stage_buffer)] = [resources(), resources()];
    let restore_order =
        if reducers > 1 && total_order.is_empty() { r"sort -s -t $'\t' -k1,1" } else { "cat" };

    sandbox.ok(&format!(
        r"# seed {seed}
        sort -s -t $'\t' -k1,1 in/* | {finish} > expected
        mr-run in --format raw {splits} {mapper} {reducer} {partitions} {run} {run_buffer} > run
        mr-split in {splits} | mr-map --format raw {mapper} |
            mr-spill -d w {combiner} {partitions} {stage} {stage_buffer} > spills
        if (({seed} % 2)); then mr-merge -o w/file.out {stage}; else cat; fi < spills > outputs
        for ((p = 0; p < {reducers}; p++)); do
            mr-fetch -p $p -d r {stage} < outputs | mr-reduce {reducer} {stage}
        done > stages
        {restore_order} run | cmp - expected
        cmp stages run"
    ));
    sandbox.assert_no_scratch();
}

#[test]
fn run_stages_and_sort_agree() {
    seeds(40).for_each(check);
}
