//! `:join`, against nested loops.

use fastrand::Rng;

use crate::support::Sandbox;
use crate::ways::{Job, lines};

const SIDES: Job = Job { files: "--left a --right b", input: "", map: "", reducer: ":join" };

/// Keys, each with the number of its record.
fn random_side(rng: &mut Rng) -> Vec<(&'static str, usize)> {
    let keys = ["", "a", "ab", "b", "c", "d", "e", "f", "g", "h"];
    (0..rng.usize(1..15)).map(|at| (rng.choice(keys).unwrap(), at)).collect()
}

#[test]
fn every_kind_agrees_with_nested_loops() {
    let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(1));
    for round in 0..24 {
        let kind = ["inner", "left", "full", "anti"][round % 4];
        let (left, right) = (random_side(&mut rng), random_side(&mut rng));
        sandbox.write("a", lines(left.iter().map(|(key, at)| format!("l{at}\t{key}"))));
        sandbox.write("b", lines(right.iter().map(|(key, at)| format!("{key}\tr{at}\tx"))));

        let mut rows = Vec::new();
        for &(key, at) in &left {
            let matches = right.iter().filter(|(other, _)| *other == key && !key.is_empty());
            let mut ends = Vec::from_iter(matches.map(|(_, at)| format!("\tr{at}\tx")));
            match (kind, ends.is_empty()) {
                ("anti", true) => ends.push(String::new()),
                ("anti", false) => ends.clear(),
                ("left" | "full", true) => ends.push("\t\t".to_owned()),
                _ => {}
            }
            rows.extend(ends.iter().map(|end| (key, format!("l{at}\t{key}{end}"))));
        }
        for &(key, at) in right.iter().filter(|_| kind == "full") {
            if key.is_empty() || left.iter().all(|(other, _)| *other != key) {
                rows.push((key, format!("\t{key}\tr{at}\tx")));
            }
        }
        rows.sort_by_key(|&(key, _)| key);
        let parts = rng.choice(["", "-R 3 --total-order"]).unwrap();
        Job {
            input: &format!("--split-size {}", rng.usize(5..100)),
            map: &format!("-k 2 --right-key 1 {parts}"),
            reducer: &format!(":join {kind}"),
            ..SIDES
        }
        .prints(&sandbox, lines(rows.into_iter().map(|(_, row)| row)));
    }
}

#[test]
fn csv_columns_are_told_apart_and_unmatched_rows_counted() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "id,name\n1,\"Ann, B\"\n2,Bo\n,Nobody\n");
    sandbox.write("b", "Name;cust\nbolt;1.0\nnut;3\n");
    let map = "-k id:n --right-key cust";
    let job = Job { input: "--format csv", map, reducer: ":join full", ..SIDES };
    job.prints(&sandbox, "id,name,Name_right\n,Nobody,\n1,\"Ann, B\",bolt\n2,Bo,\n3,,nut\n");
    let counted = format!(
        "mr-run --left a --right <(cat b) --format csv {map} -r :join --counters counters
        grep ^Join counters | cut -f 2,3"
    );
    assert_eq!(
        sandbox.ok(&counted),
        "id,name,Name_right\n1,\"Ann, B\",bolt\n\
         Unmatched left records\t2\nUnmatched right records\t1\n"
    );
    Job { map: "-k id", ..job }.fails(&sandbox, &["--right-key", "no column \"id\""]);
}

#[test]
fn json_objects_are_merged() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "{\"id\": 1, \"v\": [1]}\n{\"id\": 2}\n");
    sandbox.write("b", "{\"v\": \"x\", \"id\": 1}\n");
    Job { input: "--format jsonl", map: "-k id", reducer: ":join left", ..SIDES }
        .prints(&sandbox, "{\"id\":1,\"v\":[1],\"v_right\":\"x\"}\n{\"id\": 2}\n");
}

#[test]
fn padding_is_as_wide_as_the_mappers_records() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "\nj\t1\t2\t3\n");
    sandbox.write("b", "\r\nk\t4\t5\t6\r\n");
    let job = Job { reducer: ":join full", ..SIDES };
    job.prints(&sandbox, "j\t1\t2\t3\t\t\t\nk\t\t\t\t4\t5\t6\n");
    Job { map: "-m ':cut 1,3'", ..job }.prints(&sandbox, "j\t2\t\nk\t\t5\n");
    Job { map: "-m cat", ..job }.fails(&sandbox, &["map each side first"]);
}

#[test]
fn a_group_may_be_larger_than_memory() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "k\tx\nk\ty\n");
    sandbox.ok("seq -f 'k\t%0200g' 60000 > b
        sed 's/\t/\tx\t/' b > joined; sed 's/\t/\ty\t/' b >> joined
        mr-run --left a --right b -r :join -S 8M | cmp - joined
        mr-spill -d w --left a --right b -S 8M | mr-reduce -r :join -S 8M | cmp - joined");
}

#[test]
fn half_a_join_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.ok("echo k > a; echo k > b");
    for (flags, phrase) in [
        ("a -r :join", "--left and --right"),
        ("--left a --right b", "need -r :join"),
        ("--left a --right b -r ':join outer'", "inner, left, full or anti"),
        ("--left a --right b -r :join -k 1,2 --right-key 1", "-k has 2 fields"),
        ("--left a b --right b -r :join", "before every input"),
    ] {
        sandbox.refuses(&format!("mr-run {flags}"), &[phrase]);
    }
}
