//! Jobs work within tight limits of the system, and each of mrkit's own refuses just past it.

use crate::support::Sandbox;

/// Lines of 1,000 bytes in no order, as many megabytes as `$1` says.
const LINES: &str = r"lines() { seq -w $(($1 * 1000)) | rev | sed s/$/$(printf '%0993d' 0)/; }";

#[test]
fn two_thousand_files_and_two_hundred_parts_need_only_64_descriptors() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir in; seq 6000 | split -l 3 -a 3 - in/; seq 6000 | sort > sorted; ulimit -n 64
         mr-run in -R 200 -j 8 -o out; sort out/part-* | cmp - sorted
         mr-run in -R 200 -j 8 --total-order -r cat | cmp - sorted
         mr-split in | mr-map | mr-spill -d w -R 200 --sort-buffer 2K | mr-merge -o w/file.out |
             mr-reduce | cmp - <(cat out/part-*)");
}

#[test]
fn resident_memory_stays_within_the_budget() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{LINES}; lines 120 > in; sort in > sorted"));
    for tool in ["mr-run in", "mr-run < in", "mr-run in -k none --sort-by 1 -r cat"] {
        let script = format!("command time -f %M -o peak {tool} -S 16M | cmp - sorted; cat peak");
        let peak: usize = sandbox.ok(&script).to_string().trim().parse().unwrap();
        assert!(peak <= (16 << 10) * 11 / 10 + (32 << 10), "{tool} took {peak} KiB");
    }
}

#[test]
fn a_job_finds_its_budget_under_a_memory_cap() {
    Sandbox::new().ok(&format!(
        "{LINES}; lines 300 > in; (ulimit -d $((256 << 10)); mr-run in) | cmp - <(sort in)"
    ));
}

#[test]
fn a_line_of_100_megabytes_is_a_record() {
    Sandbox::new().ok(
        r"{ echo c; printf 'b\t'; head -c 100M /dev/zero | tr '\0' x; printf '\na\n'; } > in
         sort in > sorted
         mr-run in -S 32M | cmp - sorted
         mr-spill -d w < in | mr-merge -o w/file.out | mr-fetch -p 0 -d r | mr-reduce -r cat |
             cmp - sorted",
    );
}

#[test]
fn a_record_past_one_gibibyte_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.ok("printf 'one long line' > in; truncate -s 1025M in");
    sandbox.fails("mr-run in --format raw --split-size 2G", &["in", "1 GiB"]);
    sandbox.fails("mr-spill -d w < /dev/zero", &["1 GiB"]);
}

#[test]
fn partitions_fields_and_counters_end_at_their_limits() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq -s $'\\t' 100001 > in");
    sandbox.ok("mr-spill -d w -R 100000 < in | mr-reduce -p 99999");
    sandbox.refuses("mr-run in -R 100001", &["100000"]);
    assert_eq!(sandbox.ok("mr-run in -k 100000 -r :count"), "100000\t1\n");
    sandbox.refuses("mr-run in -k 100001", &["limit of 100000"]);
    let count = |counters| format!("mr-run in -m 'seq -f reporter:counter:g,c%g,1 {counters} >&2'");
    sandbox.ok(&count(1000));
    sandbox.fails(&count(1001), &["1000", "counters"]);
}

#[test]
fn json_ends_at_its_depth_limit() {
    let sandbox = Sandbox::new();
    let nested = |depth| format!("{{\"a\":{}{},\"k\":1}}\n", "[".repeat(depth), "]".repeat(depth));
    let job = "mr-run in --format jsonl -k k";
    sandbox.write("in", nested(200));
    assert_eq!(sandbox.ok(job), nested(200));
    for depth in [202, 1_000_000] {
        sandbox.write("in", nested(depth));
        sandbox.fails(job, &["in", "recursion limit"]);
    }
}
