//! Keys, orders and partitions, against GNU sort.

use bstr::ByteSlice;
use fastrand::Rng;

use crate::support::Sandbox;
use crate::ways::{Job, lines};

const TEXTS: &[&str] = &["", "a", "A", "ab", "aB", "a b", "b", "_", "1", "12", "\u{1}", "a\0", "é"];
const NUMBERS: &[&str] = &[
    "0",
    "-0",
    "0.0",
    "1",
    "01",
    "1.0",
    "1.5",
    ".5",
    "-1",
    "-1.05",
    "9",
    "10",
    "-10",
    "123456789012345678901234567890",
    "123456789012345678901234567890.1",
];

/// Fields 1 and 2 hold text, 3 and 4 numbers, and 5 tells records apart.
fn random_records(rng: &mut Rng, separator: &str) -> String {
    let count = rng.usize(..200);
    lines((0..count).map(|at| {
        let fields = [TEXTS, TEXTS, NUMBERS, NUMBERS].map(|values| *rng.choice(values).unwrap());
        format!("{}{separator}{at}", fields.join(separator))
    }))
}

/// Up to `most` fields, as mrkit and as GNU sort spell them.
fn random_key(rng: &mut Rng, most: usize) -> (String, String) {
    let (ours, theirs): (Vec<_>, String) = (0..rng.usize(1..=most))
        .map(|_| {
            let field = rng.usize(1..=4);
            let orders = if field < 3 { ["", "r", "f", "fr"] } else { ["", "r", "n", "nr"] };
            let order = rng.choice(orders).unwrap();
            let ours = format!("{field}:{order}").trim_end_matches(':').to_owned();
            (ours, format!(" -k {field},{field}{order}"))
        })
        .unzip();
    (ours.join(","), theirs)
}

#[test]
fn any_key_sorts_as_gnu_sort_does() {
    let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(1));
    for _ in 0..40 {
        let separator = rng.choice(["\t", ","]).unwrap();
        sandbox.write("a", random_records(&mut rng, separator));
        let (mut ours, mut theirs) = random_key(&mut rng, 3);
        if rng.bool() {
            let order = random_key(&mut rng, 2);
            (ours, theirs) = (format!("{ours} --sort-by {}", order.0), theirs + &order.1);
        }
        let expected = sandbox.ok(&format!("sort -s -t '{separator}' {theirs} a"));
        let input = &format!("-t '{separator}' --split-size {}", rng.usize(20..3000));
        let parts = rng.choice(["", "", "-R 3 --total-order"]).unwrap();
        let map = &format!("-k {ours} {parts} --sort-buffer {}k", rng.usize(1..20));
        Job { files: "a", input, map, reducer: "" }.prints(&sandbox, expected);
    }
}

#[test]
fn selections_agree_with_sort_and_awk() {
    let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(2));
    for round in 0..15 {
        sandbox.write("a", random_records(&mut rng, "\t").replace('\0', "0"));
        let (reducer, filter) = [
            (":first", r#"awk -F '\t' 'seen["" $1]++ < 1'"#),
            (":top 3", r#"awk -F '\t' 'seen["" $1]++ < 3'"#),
            (":last", r#"tac | awk -F '\t' 'seen["" $1]++ < 1' | tac"#),
        ][round % 3];
        let (ours, theirs) = match round % 5 {
            0 => (String::new(), String::new()),
            _ => random_key(&mut rng, 2),
        };
        let order = if ours.is_empty() { ours } else { format!("--sort-by {ours}") };
        let expected = sandbox.ok(&format!("sort -s -t '\t' -k 1,1 {theirs} a | {filter}"));
        let input = &format!("--split-size {}", rng.usize(20..3000));
        let map = &format!("{order} --sort-buffer 2k");
        Job { files: "a", input, map, reducer }.prints(&sandbox, expected);
    }
}

#[test]
fn whole_records_dedupe_and_no_key_is_one_group() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "b\t2\na\t10\nb\t2\nb\t9\n\n\n");
    let job = |map, reducer| Job { files: "a", input: "--split-size 5", map, reducer };
    job("-k 0", ":first").prints(&sandbox, "\na\t10\nb\t2\nb\t9\n");
    job("-k none --sort-by 2:nr -R 3", ":top 2").prints(&sandbox, "a\t10\nb\t9\n");
}

#[test]
fn field_boundaries_count_and_equal_values_meet() {
    let sandbox = Sandbox::new();
    let job = |map| Job { files: "a", input: "-t ::", map, reducer: ":count" };
    sandbox.write("a", "1::23\n12::3\n1::23\n");
    job("-k 1,2").prints(&sandbox, "1::23::2\n12::3::1\n");
    sandbox.write("a", "1.0::École\n+1::éCOLE\n0.1e1::école\n");
    job("-k 1:n,2:f -R 7").prints(&sandbox, "1.0::École::3\n");
}

#[test]
fn a_bad_key_names_its_record() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "x\t1\ny\nz\tmany\n");
    let job = |map| Job { files: "a", map, ..Job::default() };
    job("-k 2").fails(&sandbox, &["a, line 2: \"y\" has no field \"2\"", "--allow-missing"]);
    job("-m ':grep [xy]' -k 2").fails(&sandbox, &["a, line 2: "]);
    job("-k 2 --allow-missing").prints(&sandbox, "y\nx\t1\nz\tmany\n");
    job("-k 2:n --allow-missing").fails(&sandbox, &["a, line 3: ", "\"many\" is not a number"]);
    job("-k 2:x").fails(&sandbox, &["not an ordering"]);
    job("-k 1-2").fails(&sandbox, &["listed as in 1,3"]);
}

/// The number of lines in each part of `out`.
fn part_sizes(sandbox: &Sandbox) -> Vec<usize> {
    let counts = sandbox.ok("for part in out/part*; do wc -l < $part; done");
    counts.lines().map(|count| count.to_str().unwrap().parse().unwrap()).collect()
}

#[test]
fn a_total_order_is_balanced_whatever_the_input_and_the_mapper() {
    let sandbox = Sandbox::new();
    for (input, mapper, reference) in [
        ("seq -w 40000", "", "cat"),
        ("seq -w 40000 | tac", "-m cat", "cat"),
        (
            "seq -w 40000",
            "-m 'sed s/^/one-long-shared-prefix-/'",
            "sed s/^/one-long-shared-prefix-/",
        ),
        ("awk 'BEGIN { for (i = 1; i <= 40000; i++) print int(4000000 / i) }'", "", "cat"),
    ] {
        sandbox.ok(&format!(
            "{input} > a; mr-run a {mapper} --split-size 30k -R 8 --total-order -o out --overwrite
            {reference} < a | sort | cmp - <(cat out/part*)"
        ));
        let sizes = part_sizes(&sandbox);
        assert!(sizes.iter().all(|size| (4000..6000).contains(size)), "{input}: {sizes:?}");
    }
}

#[test]
fn a_total_order_never_divides_a_group() {
    let sandbox = Sandbox::new();
    sandbox.ok("(seq 3000 | sed 's/^/m\t/'; seq 1500; seq 1500 | sed s/^/z/) > a
        mr-run a -R 5 --total-order --sort-by 2:nr --allow-missing -o out");
    assert_eq!(sandbox.ok("grep -c ^m out/part* | grep -v :0 | cut -d: -f2"), "3000\n");
    assert!(part_sizes(&sandbox).iter().all(|size| (1..=3000).contains(size)));
}

#[test]
fn cuts_and_fields_name_partitions() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "9\t2\n10\t0\n100\t2\n1\t1\n");
    sandbox.write("cuts", "9\n50\n");
    let job = |map| Job { files: "a", map, ..Job::default() };
    job("-k 1:n --cuts cuts").prints(&sandbox, "1\t1\n9\t2\n10\t0\n100\t2\n");
    sandbox.ok("mr-run a -k 1:n --cuts cuts -o out");
    assert_eq!(part_sizes(&sandbox), [1, 2, 1]);
    job("--cuts cuts").fails(&sandbox, &["must ascend"]);

    job("--partition-field 2 -R 3").prints(&sandbox, "10\t0\n1\t1\n100\t2\n9\t2\n");
    Job { reducer: ":sum 1", ..job("--partition-field 2 -R 3 -k none") }
        .prints(&sandbox, "10\n1\n109\n");
    job("--partition-field 2 -R 2").fails(&sandbox, &["a, line 1: ", "no partition 2"]);
}

#[test]
fn grep_and_cut_agree_with_their_namesakes() {
    let sandbox = Sandbox::new();
    sandbox.write("a", random_records(&mut Rng::with_seed(3), "\t") + "\n");
    for (builtin, command) in [
        (":grep ^a", "grep -a ^a"),
        (":grep ^$", "grep -a ^$"),
        (":grep 9$|a b", "grep -aE '9$|a b'"),
        (":grep 7[^x]*A", "grep -a '7[^x]*A'"),
        (":grep (?i)\\Aab", "grep -ai ^ab"),
        (":cut 1,3-4", "cut -f 1,3-4"),
    ] {
        let map = &format!("-m '{builtin}' -k none");
        Job { files: "a", input: "--split-size 500", map, reducer: "" }
            .prints(&sandbox, sandbox.ok(&format!("{command} a || true")));
    }
    sandbox.refuses("mr-run a -m ':grep ('", &["unclosed group"]);
}
