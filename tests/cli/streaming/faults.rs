//! Faults of Hadoop's that mrkit does not have. `docs/hadoop.md` lists them.

use super::{KEY_FIELD_COMPARATOR, job, parts, with_input};

const ONE_TRY: &str = "-D mapreduce.map.maxattempts=1";

#[test]
fn a_reducer_with_no_input_keeps_its_output() {
    assert_eq!(parts(&with_input(""), "", "-mapper cat -reducer 'wc -l'"), "0\t\n");
}

#[test]
fn a_command_may_stop_reading_however_long_its_input() {
    let sandbox = with_input("line\n".repeat(1_000_000));
    assert_eq!(parts(&sandbox, "", "-mapper 'head -n 50000' -reducer 'head -n 1'"), "line\t\n");
}

#[test]
fn a_signal_fails_a_task_even_if_exit_codes_do_not() {
    let generic = format!("{ONE_TRY} -D stream.non.zero.exit.is.failure=false");
    let sandbox = with_input("a\n");
    sandbox.write("die.sh", "printf half; kill -KILL $$");
    sandbox.fails(&job(&generic, "-mapper die.sh"), &["KILL"]);
    assert!(!sandbox.has("out"));
}

#[test]
fn a_combiner_keeps_the_mappers_keys_and_their_order() {
    let sandbox = with_input("b\t2\tx\nb\t10\ty\na\nb\t2\tx\n");
    let generic = "-D stream.num.map.output.key.fields=2 -D mapreduce.job.maps=1";
    let plain = parts(&sandbox, generic, "-mapper cat -reducer cat");
    assert_eq!(parts(&sandbox, generic, "-mapper cat -combiner tac -reducer cat"), plain);
    sandbox.fails(&job(generic, "-mapper cat -combiner 'tr b c'"), &["may not change keys"]);
}

#[test]
fn damaged_input_is_an_error() {
    let sandbox = with_input("a\n");
    sandbox.fails(&job("-D stream.map.output=rawbytes", "-mapper 'printf \\0\\0'"), &["cut short"]);
    sandbox.ok("mv in/a in/a.bz2");
    sandbox.fails(&job("", "-mapper cat"), &["a.bz2"]);
    sandbox.ok("rm in/*; head -c -5 $REPOSITORY/tests/data/streaming-cases/compressed-inputs/in/e.snappy > in/e.snappy");
    sandbox.fails(&job("", "-mapper cat"), &["e.snappy", "truncated"]);
}

#[test]
fn a_line_past_the_limit_is_not_dropped() {
    let generic = "-D mapreduce.input.linerecordreader.line.maxlength=5";
    with_input("abc\nabcd\n").fails(&job(generic, "-mapper cat"), &["byte 4", "line.maxlength"]);
}

#[test]
fn an_empty_first_line_is_read_once() {
    let options = "-inputformat org.apache.hadoop.mapred.lib.NLineInputFormat -mapper cat";
    assert_eq!(parts(&with_input("\n\nab\n"), "", options), "0\t\n1\t\n2\tab\n");
}

#[test]
fn a_delimiter_that_overlaps_itself_gives_the_same_records_in_any_splits() {
    let sandbox = with_input("axxxbxxxxxcxxdxxxxxxxe");
    for size in [1, 2, 3, 5, 100] {
        let generic =
            format!("-D textinputformat.record.delimiter=xx -D fs.local.block.size={size}");
        assert_eq!(
            parts(&sandbox, &generic, ""),
            "0\ta\n3\txb\n7\t\n9\txc\n13\td\n16\t\n18\t\n20\txe\n"
        );
    }
}

#[test]
fn equal_keys_stay_together_whatever_the_comparator() {
    let generic = format!("{KEY_FIELD_COMPARATOR} -D mapred.text.key.comparator.options=-k2,2");
    assert_eq!(
        parts(&with_input("a\nb\na\nb\n"), &generic, "-mapper cat -reducer uniq"),
        "a\t\nb\t\n"
    );
}

#[test]
fn separators_are_plain_bytes_of_any_length() {
    let generic = "-D key.value.separator.in.input.line=:: -D mapred.textoutputformat.separator=";
    let options = "-inputformat KeyValueTextInputFormat -reducer NONE";
    assert_eq!(parts(&with_input("a:b::c\n"), generic, options), "a:bc\n");
}

#[test]
fn aggregate_keeps_its_ids_and_does_not_wrap() {
    let line = [b"LongValueSum:\xff\t", format!("{}\n", i64::MAX).as_bytes()].concat();
    let summed = parts(&with_input(line.repeat(2)), "", "-mapper cat -reducer AGGREGATE");
    assert_eq!(summed, b"\xff\t18446744073709551614\n"[..]);
}

#[test]
fn variables_are_passed_whole() {
    let options = "-cmdenv 'A=x y' -cmdenv TMPDIR=/mine -mapper 'printenv A TMPDIR' -reducer NONE";
    assert_eq!(parts(&with_input(""), "", options), "x y\t\n/mine\t\n");
}

#[test]
fn mistakes_are_not_swallowed() {
    let sandbox = with_input("a\n");
    sandbox.fails(&job("-files in -files in", ""), &["-files is given twice"]);
    sandbox.fails(&job("", "-mapper cat -mapper tac"), &["-mapper is given twice"]);
    sandbox.fails(&job("-D name", ""), &["NAME=VALUE"]);
    sandbox.fails(&job("", "-io bytes"), &["\"bytes\"", "rawbytes"]);
    sandbox.fails(&job("-D mapred.output.compress=yes", ""), &["true or false"]);
}
