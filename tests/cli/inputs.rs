//! Naming inputs, and the formats other than CSV.

use crate::support::Sandbox;
use crate::ways::{Job, lines};

/// A sandbox in which each of these files holds its own name.
fn with_files(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    names.iter().for_each(|name| sandbox.write(name, format!("{name}\n")));
    sandbox
}

#[test]
fn order_is_that_of_arguments_and_then_of_names() {
    let sandbox =
        with_files(&["z", "d/b", "d/B", "d/a/x", "d/_SUCCESS", "d/.hidden/y", "d/a/y.log"]);
    for (files, expected) in [
        ("z d", "z d/B d/a/x d/a/y.log d/b"),
        ("'d/[ab]' z", "d/a/x d/a/y.log d/b z"),
        ("'**/*.log'", "d/a/y.log"),
        ("d/_SUCCESS", "d/_SUCCESS"),
    ] {
        Job { files, map: "-k none", ..Job::default() }
            .prints(&sandbox, lines(expected.split(' ')));
    }
}

#[test]
fn a_name_that_means_nothing_or_too_much_is_an_error() {
    let sandbox = with_files(&["d/a", "hidden/_a", "loop/a"]);
    sandbox.ok("ln -s d/a link; ln -s . loop/self; mkdir broken; ln -s nowhere broken/a");
    for (files, phrase) in [
        ("missing", "missing: No such file"),
        ("'d/a '", "the name ends in a space"),
        ("'d/*.gz'", "d/*.gz: no file matches"),
        ("hidden", "hidden: the folder holds no files"),
        ("d d/a", "d/a is given twice"),
        ("d link", "is given twice, also as"),
        ("loop", "a link leads back"),
        ("broken", "broken/a: No such file"),
    ] {
        Job { files, ..Job::default() }.fails(&sandbox, &[phrase]);
    }
}

#[test]
fn names_come_from_lists_and_stay_names() {
    let sandbox = with_files(&["a b", "$(touch x)", "c\td\ne"]);
    sandbox.write("windows", "\u{feff}a b\r\n\r\n$(touch x)\r\n");
    sandbox.ok("iconv -f UTF-8 -t UTF-16LE windows > wide; printf 'c\\td\\ne\\0a b\\0' > found");
    let listed = |files| Job { files, map: "-k none", ..Job::default() };
    listed("--inputs-from windows").prints(&sandbox, "a b\n$(touch x)\n");
    listed("--inputs-from wide").prints(&sandbox, "a b\n$(touch x)\n");
    listed("--inputs-from - < found").prints(&sandbox, "c\td\ne\na b\n");
    listed("--inputs-from /dev/null").fails(&sandbox, &["names no inputs"]);
    assert!(!sandbox.has("x"));
}

#[test]
fn pipes_keep_their_place_among_files() {
    let sandbox = with_files(&["a", "b"]);
    let inputs = "a <(seq 1000 | gzip) - fifo b";
    let expected = format!("a\n{}stdin\nfifo\nb\n", lines(1..=1000));
    for tool in ["mr-run -k none", "mr-run -R 0 -m cat", "mr-map --input"] {
        let script = format!(
            "rm -f fifo; mkfifo fifo; echo fifo > fifo & echo stdin | {tool} {inputs} --split-size 1k"
        );
        assert_eq!(sandbox.ok(&script), expected, "{tool}");
    }
    sandbox.refuses("mr-split <(echo a)", &["is a pipe", "mr-map --input"]);
}

#[test]
fn splits_follow_hadoops_rule() {
    let sandbox = Sandbox::new();
    sandbox.ok("truncate -s 200M long; truncate -s 140M slop; : > empty");
    let split = |flags| sandbox.ok(&format!("mr-split {flags} | cut -f 2,3 | paste -sd ' '"));
    assert_eq!(split("long slop empty"), "0\t134217728 134217728\t75497472 0\t146800640 0\t0\n");
    assert_eq!(split("long --max-split-size 100M"), "0\t104857600 104857600\t104857600\n");
    assert_eq!(split("long --min-split-size 190M"), "0\t209715200\n");
    sandbox.refuses("mr-split long --split-size 1", &["past the limit of 10000000"]);
}

#[test]
fn split_files_are_checked() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 100 > a; mr-split a --split-size 100 > splits");
    let saved = "(printf '\\xef\\xbb\\xbf'; sed 's/$/\\r/' splits; echo ' ') | mr-map";
    assert_eq!(sandbox.ok(saved), lines(1..=100));
    sandbox.fails("mr-map a", &["line 1: \"1\" is not a split", "--input"]);
    sandbox.fails("cat splits splits | mr-map", &["overlap"]);
    sandbox.fails("mr-map < /dev/null", &["holds no splits"]);
    sandbox.fails("truncate -s 250 a; mr-map splits", &["line 3", "shrank"]);
}

#[test]
fn a_file_that_changes_during_the_job_fails_it() {
    let sandbox = Sandbox::new();
    for (change, phrase) in [("truncate -s 9 a", "shrank"), ("echo more >> a", "grew")] {
        let script = format!(
            "seq 500000 > a; mr-run a -j 1 --split-size 1M -m '{change}; cat' -r :count -o out"
        );
        sandbox.fails(&script, &["/a: the file changed", phrase]);
        assert!(!sandbox.has("out/_SUCCESS"));
    }
}

#[test]
fn a_record_past_the_limit_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.ok("echo a > endless; truncate -s 3G endless");
    sandbox
        .fails("mr-run endless --format raw -R 0", &["endless", "longer than the limit of 1 GiB"]);
}

#[test]
fn only_raw_keeps_marks_and_carriage_returns() {
    let sandbox = Sandbox::new();
    sandbox.write("a", b"\xef\xbb\xbfb\r\n\xff\r\na");
    let job = Job { files: "a", ..Job::default() };
    job.prints(&sandbox, b"a\nb\n\xff\n");
    Job { input: "--format raw", ..job }.prints(&sandbox, b"a\n\xef\xbb\xbfb\r\n\xff\r\n");
}

#[test]
fn records_of_several_lines_are_sorted_whole() {
    let sandbox = Sandbox::new();
    for (flags, stored, sorted) in [
        ("--record-separator nul", "b\n1\0a\n2\0c", "a\n2\0b\n1\0c\0"),
        ("--record-separator '%%\\n'", "b\n%%\na\n%%\n", "a\n%%\nb\n%%\n"),
        ("--record-separator paragraph", "\nb\n1\n\n\n\na\n2", "a\n2\n\nb\n1\n\n"),
        (
            "--lines-per-record 4",
            "@b\nAC\n+\n@I\n@a\nGT\n+\nII\n",
            "@a\nGT\n+\nII\n@b\nAC\n+\n@I\n",
        ),
    ] {
        sandbox.write("a", stored);
        let input = &format!("{flags} --split-size 3");
        Job { files: "a", input, ..Job::default() }.prints(&sandbox, sorted);
        let piped = format!("mr-map --input a {input} | mr-spill -d w {flags} | mr-reduce");
        assert_eq!(sandbox.ok(&piped), sorted);
    }
}

#[test]
fn a_mapper_command_gets_whole_records_and_the_lines_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.write("a", lines(1..=12));
    let pasted = |input| Job { files: "a", input, map: "-m 'paste -sd,' -k none", reducer: "" };
    pasted("--lines-per-split 5").prints(&sandbox, "1,2,3,4,5\n6,7,8,9,10\n11,12\n");
    pasted("--lines-per-record 4 --split-size 2")
        .prints(&sandbox, "1,2,3,4\n5,6,7,8\n9,10,11,12\n");
    let piped = sandbox.ok("seq 5 | mr-run --lines-per-split 2 -R 0 -m 'paste -sd,'");
    assert_eq!(piped, "1,2\n3,4\n5\n");
}

#[test]
fn comments_stay_at_the_top_once() {
    let sandbox = Sandbox::new();
    sandbox.write("a.vcf", "##format\n#CHROM\tPOS\n2\t5\n1\t10\n");
    sandbox.write("b.vcf", "##format\n#CHROM\tPOS\n1\t9\n");
    let input = "--header-prefix '#' --split-size 4";
    let sorted = "##format\n#CHROM\tPOS\n1\t9\n1\t10\n2\t5\n";
    Job { files: "*.vcf", input, map: "-k 1,2:n", reducer: "" }.prints(&sandbox, sorted);
    Job { files: "*.vcf", input, map: "-m cat -k 1,2:n", reducer: "" }.prints(&sandbox, sorted);
    let piped =
        format!("mr-map --input *.vcf {input} | mr-spill -d w {input} -k 1,2:n | mr-reduce");
    assert_eq!(sandbox.ok(&piped), sorted);
    assert_eq!(sandbox.ok(&format!("mr-run *.vcf {input} -R 0 | grep -c '#'")), "2\n");
}

#[test]
fn json_fields_are_paths() {
    let sandbox = Sandbox::new();
    let records = [
        r#"{"user": {"id": "b\u00e9"}, "ms": 1.5, "tags": ["x\ty"]}"#,
        r#"{"ms": 20, "tags": ["z"], "user": {"id": "a"}}"#,
        r#"{"user": {"id": "bé"}, "ms": null, "tags": [7]}"#,
    ];
    sandbox.write("a", records.join("\r\n\r\n"));
    let job = Job { files: "a", input: "--format jsonl --split-size 30", ..Job::default() };
    Job { map: "-k user.id", reducer: ":count :sum ms", ..job }
        .prints(&sandbox, "a\t1\t20\nbé\t2\t1.5\n");
    Job { map: "-k ms:nr", ..job }.prints(&sandbox, lines([1, 0, 2].map(|at| records[at])));
    Job { map: "-m ':cut tags.0,ms' -k none", ..job }.prints(&sandbox, "x\\ty\t1.5\nz\t20\n7\t\n");
    Job { map: "-k user.name", ..job }.fails(&sandbox, &["a, line ", "no field \"user.name\""]);

    sandbox.write("a", "{\"ms\": 1}\n{\"ms\": 2, \"cut\n");
    Job { map: "-k ms", ..job }.fails(&sandbox, &["a, line 2: ", "is not JSON"]);
    sandbox.write("a", "[\n{\"ms\": 1}\n]\n");
    Job { map: "-k ms", ..job }.fails(&sandbox, &["a, line 1: ", "jq -c"]);
}

#[test]
fn paths_hand_over_whole_files() {
    let sandbox = with_files(&["d/a", "d/b c"]);
    sandbox.write("d/unread.gz", "not gzip");
    let map = r#"-m 'read -r path; basename "$path"'"#;
    Job { files: "d", input: "--format paths --split-size 1", map, reducer: "" }
        .prints(&sandbox, "a\nb c\nunread.gz\n");
    sandbox.refuses("echo a | mr-run --format paths", &["--inputs-from"]);
}

#[test]
fn contradictory_flags_are_refused() {
    let sandbox = with_files(&["a"]);
    for (flags, phrase) in [
        ("--no-header", "need --format csv"),
        ("--format csv -t ::", "one byte"),
        ("--format jsonl --lines-per-record 2", "neither --record-separator"),
        ("--record-separator ''", "must not be empty"),
    ] {
        sandbox.refuses(&format!("mr-run a {flags}"), &[phrase]);
    }
}
