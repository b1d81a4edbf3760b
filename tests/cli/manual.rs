//! The commands in the manual really run: those of its pages, and each tool's examples, which its
//! help and its man page share.

use std::fs;

use crate::support::{Sandbox, repository};

/// The sample data. Its one host is this machine, with no login.
const DATA: &str = r#"
cp -rL "$REPOSITORY"/examples/data/* .
export MRKIT_SSH="sh -c 'exec sh'"
"#;

/// The other files that the tools' examples speak of.
const FILES: &str = r#"
mr-spill -d scratch -R 4 < pairs.tsv | mr-merge -o file.out
ln -s $REPOSITORY/tests/data/hadoop-files/long-bytes hadoop
"#;

/// A line that ends in a pipe or a backslash goes on in the next.
fn examples(help: &str) -> Vec<String> {
    let text = help.split_once("Examples:\n").map_or("", |(_, examples)| examples);
    let joined = text.replace("|\n", "|").replace("\\\n", "");
    joined.lines().filter(|line| line.starts_with("  ")).map(str::to_owned).collect()
}

#[test]
fn every_tool_has_a_page_and_examples_that_run() {
    for source in fs::read_dir(repository("src/bin")).unwrap() {
        let tool = source.unwrap().path().file_stem().unwrap().display().to_string();
        assert!(repository(&format!("man/{tool}.1")).exists(), "man/generate lacks {tool}");
        let examples =
            examples(&Sandbox::new().ok(&format!("COLUMNS=500 {tool} --help")).to_string());
        assert!(!examples.is_empty(), "{tool} has no examples");
        for example in examples {
            Sandbox::new().ok(&format!("{DATA}{FILES}{example}"));
        }
    }
}

/// Each `sh` block of a page, and the `text` block that follows it directly.
fn blocks(page: &str) -> Vec<(&str, Option<&str>)> {
    let blocks = page.split("```sh\n").skip(1).map(|block| {
        let (commands, rest) = block.split_once("```\n").unwrap();
        let shown = rest.trim_start().strip_prefix("```text\n");
        (commands, shown.map(|shown| shown.split_once("```\n").unwrap().0))
    });
    blocks.collect()
}

/// Runs a page's commands in one shell, and compares what they print with what it shows.
fn follow(name: &str) {
    let page = fs::read_to_string(repository(name)).unwrap();
    let blocks = blocks(&page);
    assert!(!blocks.is_empty(), "{name} has no commands");
    let step = |commands: &str| commands.to_owned() + "printf '\\0'\n";
    let script = String::from_iter(blocks.iter().map(|(commands, _)| step(commands)));
    let printed = Sandbox::new().ok(&format!("{DATA}{script}")).to_string();
    for ((commands, shown), printed) in blocks.iter().zip(printed.split('\0')) {
        shown.inspect(|shown| assert_eq!(printed, *shown, "in {name}:\n{commands}"));
    }
}

#[test]
fn the_tutorial_is_true() {
    follow("docs/tutorial.md");
}

#[test]
fn the_cookbook_is_true() {
    follow("docs/cookbook.md");
}

#[test]
fn the_page_on_watching_is_true() {
    follow("docs/watching.md");
}

#[test]
fn the_readme_is_true() {
    follow("README.md");
}
