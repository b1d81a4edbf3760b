//! Runs one job through `mr-run` and through the stages, which must agree.

use bstr::BString;

use crate::support::Sandbox;

/// A job's arguments, sorted by the stages that take them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Job<'a> {
    /// The inputs.
    pub files: &'a str,
    /// How they are written down and split.
    pub input: &'a str,
    /// The mapper and the keys.
    pub map: &'a str,
    /// A built-in reducer.
    pub reducer: &'a str,
}

impl Job<'_> {
    /// In `mr-run`; in the stages; and in the stages with the reducer as the combiner too.
    fn scripts(self) -> Vec<String> {
        let Self { files, input, map, reducer } = self;
        let named = |flag| match reducer {
            "" => String::new(),
            _ => format!("{flag} {}", shlex::try_quote(reducer).unwrap()),
        };
        let staged = |combiner: &str| {
            format!(
                "mr-split {files} {input} | mr-spill -d $(mktemp -d) --splits - {input} {map} \
                 {combiner} | mr-reduce {}",
                named("-r")
            )
        };
        let mut scripts = vec![format!("mr-run {files} {input} {map} {}", named("-r")), staged("")];
        if !reducer.is_empty() && !reducer.starts_with(":join") {
            scripts.push(staged(&named("-c")));
        }
        scripts
    }

    /// Checks what it prints.
    #[track_caller]
    pub fn prints(self, sandbox: &Sandbox, expected: impl AsRef<[u8]>) {
        let expected = BString::from(expected.as_ref());
        for script in self.scripts() {
            let printed = sandbox.ok(&script);
            let lines = |text: &BString| -> Vec<BString> {
                text.split(|&byte| byte == b'\n').map(BString::from).collect()
            };
            for (at, (found, wanted)) in lines(&printed).iter().zip(&lines(&expected)).enumerate() {
                assert_eq!(found, wanted, "line {} of {script}", at + 1);
            }
            assert_eq!(printed.len(), expected.len(), "{script}");
        }
    }

    /// Checks that it fails with all of `phrases` on stderr.
    #[track_caller]
    pub fn fails(self, sandbox: &Sandbox, phrases: &[&str]) {
        // Only a built-in that runs on the map side can still tell where a record came from.
        let scripts = self.scripts();
        for script in [&scripts[0], scripts.last().unwrap()] {
            let ended = sandbox.run(script);
            assert!(matches!(ended.status, 1 | 2), "{script}\n{ended:?}");
            for phrase in phrases {
                assert!(ended.stderr.contains(phrase), "{script}\nno {phrase:?} in {ended:?}");
            }
        }
    }
}

/// Each item on a line of its own.
pub fn lines(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}
