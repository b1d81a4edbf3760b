//! `--dry-run`: its plan is true, and its script gives the job's bytes.

use bstr::ByteSlice;

use crate::support::Sandbox;

fn with_data() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"cp -rL "$REPOSITORY"/examples/data/* .; seq 2000 >numbers; printf '3\n7\n' >cuts
        cp pairs.tsv $'./-odd \e[1m\'$(touch pwned)\n\xff'"#);
    sandbox
}

#[test]
fn the_script_gives_the_same_bytes() {
    let sandbox = with_data();
    for job in [
        "books -m :words -r :sum",
        "books -m ./map.py -c :sum -r ./reduce.py -R 3 --split-size 20",
        "numbers -k 1:nr -R 3 --total-order --split-size 1k --spill-codec lz4",
        "numbers --cuts cuts --output-codec gzip",
        "numbers -R 0 --lines-per-split 700 -m 'sed \"s/^/$mapreduce_task_partition$X/\"' --env 'X=a b'",
        "numbers -R 0 --split-size 4k --output-codec zstd",
        "sales.csv --format csv -k item -r ':count :sum amount' -R 2",
        "--format csv --left sales.csv --right shops.csv -k shop -r ':join left'",
        "events.jsonl --format jsonl -k user.id --sort-by time:n -r :last",
        "books --file logs/monday.gz -m 'zcat monday.gz | grep x' --ok-exit 1,2",
        "./-odd* --record-separator=-- -r $'cat # \\'\\n'",
        "pairs.tsv - -r :max -R 2",
    ] {
        sandbox.ok(&format!(
            "mr-run {job} --dry-run >print.sh <pairs.tsv; mr-run {job} -o got --overwrite -n >write.sh <pairs.tsv
            bash print.sh <pairs.tsv | cmp - <(mr-run {job} <pairs.tsv)
            bash write.sh <pairs.tsv; mr-run {job} -o want --overwrite <pairs.tsv; diff -r want got >&2"
        ));
        assert!(!sandbox.read("print.sh").contains(&0x1b) && !sandbox.has("pwned"), "{job}");
    }
    sandbox.assert_no_scratch();
}

#[test]
fn the_plan_is_told_and_nothing_is_run() {
    let sandbox = with_data();
    let plan = sandbox.ok(r#"printf 'one slots=3 memory=1G\n' >hosts
        mr-run numbers --split-size 1k -r 'touch ran' -o out -n --hosts hosts --ssh "sh -c 'exec sh'" \
            --env API_TOKEN=hunter2"#);
    for phrase in [
        "8.7 KiB in 9 splits",
        "needs at least 8.7 KiB",
        "one: 3 slots, a budget of 1.0 GiB",
        "free in",
    ] {
        assert!(plan.contains_str(phrase), "no {phrase:?} in: {plan}");
    }
    assert!(!plan.contains_str("hunter2") && !sandbox.has("ran") && !sandbox.has("out"));
    assert_eq!(sandbox.ok("mr-job list --json"), "");
}

#[test]
fn what_the_job_would_refuse_is_refused() {
    let sandbox = with_data();
    sandbox.fails("mr-run numbers -o books -n", &["already exists"]);
    sandbox.refuses("mr-run numbers -r :summ -n", &[":sum"]);
}
