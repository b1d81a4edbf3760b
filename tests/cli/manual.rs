//! The examples in each tool's help, which are those of its man page, really run.

use std::fs;

use crate::support::{Sandbox, repository};

/// The files that the examples speak of. The one host is this machine, with no login.
const FILES: &str = r#"
mkdir books logs
cp $REPOSITORY/LICENSE books/; gzip < books/LICENSE > logs/monday.gz
printf 'a\t1\nb\t2\na\t3\n' > pairs.tsv
printf 'shop,amount\nnorth,1.50\nsouth,2\n' > sales.csv
printf '#!/bin/sh\nexec sed "s/$/\t1/"\n' > map.py; printf '#!/bin/sh\nexec cat\n' > reduce.py
chmod +x *.py
mr-spill -d scratch -R 4 < pairs.tsv | mr-merge -o file.out
ln -s $REPOSITORY/tests/data/hadoop-files/long-bytes hadoop
echo 127.0.0.1 > hosts.txt; export MRKIT_SSH="sh -c 'exec sh'"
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
            Sandbox::new().ok(&format!("{FILES}{example}"));
        }
    }
}
