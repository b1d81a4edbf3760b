use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use anyhow::bail;
use tempfile::TempDir;

use super::*;
use crate::job::{BadData, Cancelled};

struct Bench {
    launch: Launch,
    folder: TempDir,
}

fn mapper(command: CommandLine) -> Invocation {
    Invocation { command, role: Role::Mapper, variables: Vec::new() }
}

fn shell(text: &str) -> Invocation {
    mapper(CommandLine::Shell(text.into()))
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let launch = Launch {
            folder: Some(folder.path().to_owned()),
            log: Arc::new(Log::file(folder.path().join("log"))),
            ..Launch::new(CommandSettings::default(), Arc::default())
        };
        Self { launch, folder }
    }

    fn filter(&self, invocation: &Invocation, input: &[u8]) -> Result<String> {
        let mut output = String::new();
        let feed = |stdin: &mut dyn Write| Ok(stdin.write_all(input)?);
        run(invocation, &self.launch, feed, |stdout| {
            Ok(stdout.read_to_string(&mut output).map(drop)?)
        })?;
        Ok(output)
    }

    fn shell(&self, text: &str) -> Result<String> {
        self.filter(&shell(text), b"b\na\n")
    }

    fn failure(&self, text: &str) -> Failure {
        self.shell(text).expect_err(text).downcast().expect(text)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    /// Waits for the death of the process whose id is in the file `pid`.
    fn assert_gone(&self) {
        let stat = format!("/proc/{}/stat", self.read("pid").trim().parse::<u32>().unwrap());
        eventually(|| fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
    }
}

fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30));
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn ordinary_shell_idioms_succeed() {
    let cases = [
        ("sort", "a\nb\n"),
        ("sort | head -1 # first", "a\n"),
        ("yes | head -1", "y\n"),
        ("yes | cat | head -1; echo $#", "y\n0\n"),
        ("grep z || true", ""),
        ("{ grep z || true; } | wc -l", "0\n"),
        ("if seq 1000000 | grep -q 1; then echo found; fi", "found\n"),
        ("if echo a | grep -q z; then echo found; fi", ""),
        ("! echo a | grep z", ""),
        ("n=0; while read -r x; do ((n++)); done; echo $n", "2\n"),
        ("sort | while read -r x; do [[ $x == b ]] && echo $x; done", "b\n"),
        ("head -1 <(yes)", "y\n"),
        ("x=$(yes | head -1); echo $x", "y\n"),
        ("(yes; yes) | head -1", "y\n"),
        ("f() { yes; }; f | head -1", "y\n"),
        ("set -euo pipefail; false | cat || true; sort", "a\nb\n"),
        ("set -eu; sort | cat; echo \"${PIPESTATUS[*]}\"", "a\nb\n0 0\n"),
        ("cat <<END | cat\nx\nEND", "x\n"),
        ("exec sort", "a\nb\n"),
        ("printenv MRKIT_CHECKS || true", ""),
    ];
    for (text, expected) in cases {
        assert_eq!(Bench::new().shell(text).expect(text), expected, "{text}");
    }
}

#[test]
fn a_failure_anywhere_fails_the_command() {
    let cases = [
        "exit 3",
        "sh -c 'exit 3'; cat",
        "sh -c 'exit 3' | cat",
        "cat | sh -c 'exit 3' | cat; echo done",
        "(seq 200000; exit 3) | sort | head -1",
        "sh -c 'exit 3' | cat && echo done",
        "(sh -c 'exit 3' | cat)",
        "(sh -c 'exit 3' | cat) | cat",
        "{ sh -c 'exit 3' | cat; } 2>/dev/null | cat",
        "echo $(sh -c 'exit 3')",
        "echo $(sh -c 'exit 3' | cat)",
        "cat <(sh -c 'exit 3')",
        "f() { sh -c 'exit 3' | cat; }; f; true",
        "f() { sh -c 'exit 3' | cat; }; f | cat",
        "for i in 1 2; do sh -c 'exit 3' | cat; done",
        "sh -c 'exit 3' | while read -r x; do :; done",
        "trap 'echo bye' EXIT; sh -c 'exit 3' | cat",
        "sh -c 'exit 3' | cat; exit 0",
        "printf 'no line end' >&2; sh -c 'exit 3' | cat",
        "exec 2>/dev/null; sh -c 'exit 3' | cat",
        "set -o pipefail; sh -c 'exit 3' | cat; true",
    ];
    for text in cases {
        assert_eq!(Bench::new().failure(text).ending, Ending::Exit(3), "{text}");
    }
}

#[test]
fn sigpipe_is_a_failure_in_the_last_member() {
    assert_eq!(Bench::new().failure("cat | sh -c 'kill -PIPE $$'").ending, Ending::Signal(13));
}

#[test]
fn ok_exit_covers_every_member() {
    let mut bench = Bench::new();
    bench.launch.settings.ok_exit = vec![1];
    assert_eq!(bench.shell("grep z | wc -l; grep z").unwrap(), "0\n");
    assert_eq!(bench.failure("grep z | grep '['").ending, Ending::Exit(2));
}

#[test]
fn a_failure_is_described_without_control_bytes() {
    let failure = Bench::new().failure(r"sh -c 'printf 1\\033\\n >&2; exit 4' | cat");
    let expected = r"the mapper `sh -c 'printf 1\\033\\n >&2; exit 4' | cat` exited with status 4 in member 1 of a pipeline of 2
  stderr: 1\u{1b}";
    assert_eq!(failure.to_string(), expected);
}

#[test]
fn the_usual_mistakes_get_advice() {
    let bench = Bench::new();
    let scripts = [
        ("plain", "#!/bin/sh\n", 0o644),
        ("crlf", "#!/usr/bin/env sh\r\ncat\r\n", 0o755),
        ("absent", "#!/no/python\n", 0o755),
        ("unlisted", "#!/usr/bin/env no-python\n", 0o755),
        ("bare.py", "print(1)\n", 0o755),
    ];
    for (name, text, mode) in scripts {
        let path = bench.folder.path().join(name);
        // Written by another process: a descriptor inherited from this one would make it busy.
        bench.filter(&shell(&format!("cat >{name}")), text.as_bytes()).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
    }
    let cases = [
        ("./plain", "chmod +x ./plain"),
        ("cat | X=1 ./crlf", "CRLF"),
        ("./absent", "needs /no/python"),
        ("./unlisted", "needs no-python"),
        ("./bare.py", "no #! line"),
        ("crlf", "write ./crlf"),
        ("./missing", "--file"),
        ("count", ":count"),
        ("grep z | cat", "--ok-exit 1"),
        ("sh -c 'kill -9 $$'", "memory"),
    ];
    for (text, advice) in cases {
        let failure = bench.failure(text);
        assert!(failure.advice.as_ref().is_some_and(|a| a.contains(advice)), "{failure}");
    }
    assert_eq!(bench.failure("grep a | false").advice, None);
    let error = bench.filter(&mapper(CommandLine::Argv(vec!["./plain".into()])), b"").unwrap_err();
    assert!(error.to_string().contains("chmod +x"), "{error}");
}

#[test]
fn argv_words_reach_the_program_untouched() {
    let words = ["echo", "$HOME", "|", "a  b"].map(OsString::from).to_vec();
    let output = Bench::new().filter(&mapper(CommandLine::Argv(words)), b"");
    assert_eq!(output.unwrap(), "$HOME | a  b\n");
}

#[test]
fn narrower_variables_override_wider_ones() {
    let mut bench = Bench::new();
    let set =
        |names: &[&str], value: &str| names.iter().map(|n| (n.into(), value.into())).collect();
    bench.launch.variables = set(&["a", "b", "c"], "attempt");
    bench.launch.settings.env = set(&["b", "c"], "user");
    let invocation = Invocation { variables: set(&["c"], "run"), ..shell("echo $a $b $c") };
    assert_eq!(bench.filter(&invocation, b"").unwrap(), "attempt user run\n");
}

#[test]
fn large_input_passes_whole_or_may_be_left_unread() {
    let input = "0123456789\n".repeat(1 << 20);
    assert!(Bench::new().filter(&shell("cat"), input.as_bytes()).unwrap() == input);
    assert_eq!(Bench::new().filter(&shell("head -1"), input.as_bytes()).unwrap(), "0123456789\n");
}

#[test]
fn reporter_lines_set_counters_and_status() {
    let mut bench = Bench::new();
    bench.launch.settings.reporter_prefix = Some("r:".to_owned());
    let text =
        r"printf 'r:counter:g,n,5\nr:counter:g,n,x\nr:status: up \nhi\nr:counter:g,n,-2' >&2";
    bench.shell(text).unwrap();
    assert_eq!(bench.launch.monitor.counters().iter().collect::<Vec<_>>(), [("g", "n", 3)]);
    assert_eq!(bench.launch.monitor.status(), "up");
    assert_eq!(bench.read("log"), "r:counter:g,n,x\nhi\n");
}

#[test]
fn too_many_counters_end_the_command() {
    let error = Bench::new().shell("seq -f reporter:counter:g,%g,1 inf >&2").unwrap_err();
    assert!(error.is::<BadData>(), "{error}");
}

#[test]
fn a_flood_of_stderr_is_cut_in_the_middle() {
    let mut bench = Bench::new();
    let failure = bench.failure("exec >&2; echo first; head -c 20M /dev/zero; seq 100; false");
    assert_eq!(failure.stderr.last().unwrap(), "100");
    bench.launch.log = Arc::new(Log::stderr());
    let log = bench.read("log");
    assert!(log.starts_with("first\n") && log.ends_with("\n100\n") && log.contains("left out"));
    assert!(log.len() < MAX_LOG_BYTES + 100);
}

#[test]
fn work_that_outlives_the_command_is_waited_for() {
    let bench = Bench::new();
    assert_eq!(bench.shell("(sleep 0.3; echo late) & cat").unwrap(), "b\na\nlate\n");
    bench.shell("seq 300000 | tee >(sort -n | tail -1 >side) >/dev/null").unwrap();
    assert_eq!(bench.read("side"), "300000\n");
}

#[test]
fn an_idle_child_is_killed() {
    let bench = Bench::new();
    assert_eq!(bench.shell("setsid sleep 99 >/dev/null & echo $! >pid; cat").unwrap(), "b\na\n");
    bench.assert_gone();
}

#[test]
fn an_idle_child_that_holds_stdout_is_an_error() {
    let bench = Bench::new();
    let failure = bench.failure("sleep 99 & echo $! >pid");
    assert_eq!(failure.ending, Ending::LeftBehind(vec!["sleep".to_owned()]));
    bench.assert_gone();
}

#[test]
fn cancelling_kills_even_those_that_left_the_group() {
    let bench = Bench::new();
    thread::scope(|scope| {
        let running = scope.spawn(|| bench.shell("timeout 99 sh -c 'echo $$ >pid; exec sleep 99'"));
        eventually(|| bench.read("pid").ends_with('\n'));
        bench.launch.monitor.cancel();
        assert!(running.join().unwrap().unwrap_err().is::<Cancelled>());
    });
    bench.assert_gone();
}

#[test]
fn silent_computing_is_progress_and_sleeping_is_not() {
    let ticks = |text| {
        let bench = Bench::new();
        bench.shell(text).unwrap();
        bench.launch.monitor.ticks()
    };
    assert!(ticks("timeout 3 sh -c 'while :; do :; done' || true") >= ticks("sleep 3") + 2);
}

#[test]
fn a_failed_feed_does_not_look_like_the_end_of_the_input() {
    let bench = Bench::new();
    let result =
        run(&shell("cat; echo >finished"), &bench.launch, |_| bail!("bad block"), |_| Ok(()));
    assert_eq!(result.unwrap_err().to_string(), "bad block");
    assert_eq!(bench.read("finished"), "");
}

#[test]
fn a_failed_drain_ends_the_command() {
    let result = run(&shell("yes"), &Bench::new().launch, |_| Ok(()), |_| bail!("disk full"));
    assert_eq!(result.unwrap_err().to_string(), "disk full");
}
