//! Every job in `tests/data/streaming-cases` gives what it gave in Hadoop.

use std::fs;

use bstr::ByteSlice;

use crate::support::{Sandbox, repository};

/// The closing block as lines of group, name and value.
fn counters(stderr: &str) -> Vec<String> {
    let (mut group, mut found) = ("", Vec::new());
    for line in stderr.lines().skip_while(|line| !line.contains(" Counters: ")) {
        if let Some((name, value)) = line.strip_prefix("\t\t").and_then(|it| it.rsplit_once('=')) {
            found.push(format!("{group}\t{name}\t{value}"));
        } else {
            group = line.trim();
        }
    }
    found
}

#[test]
fn every_case_gives_hadoops_parts_and_counters() {
    let cases = fs::read_dir(repository("tests/data/streaming-cases")).unwrap().flatten();
    let cases: Vec<_> = cases.map(|case| case.path()).filter(|case| case.is_dir()).collect();
    assert!(cases.len() > 40);
    for case in cases {
        let sandbox = Sandbox::new();
        let ended = sandbox.run(&format!(
            "cp -R {case:?}/. .; mapfile -t args < args; mr-streaming \"${{args[@]}}\""
        ));
        if sandbox.has("must-fail") {
            assert!(matches!(ended.status, 1 | 5), "{case:?}");
            assert!(!sandbox.has("out/_SUCCESS") && !sandbox.has("out/part-00000"), "{case:?}");
            continue;
        }
        assert_eq!(ended.status, 0, "{case:?}\n{}", ended.stderr);
        sandbox.ok(&format!(
            "# {case:?}
            rm out/_SUCCESS
            find out expected -name '*.gz' -exec gunzip {{}} +
            diff -r expected out >&2"
        ));
        sandbox.assert_no_scratch();
        let counted = counters(&ended.stderr);
        for line in sandbox.read("counters").to_str().unwrap().lines() {
            assert!(counted.iter().any(|it| it == line), "{case:?}: no {line:?} in {counted:#?}");
        }
    }
}
