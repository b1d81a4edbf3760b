//! Counts words: `cargo run --release --example word_count -- books/`

use std::process::ExitCode;

use mrkit::{App, Mapper, Output, Result};

#[derive(Clone)]
struct Words;

impl Mapper for Words {
    fn map(&mut self, line: &[u8], out: &mut Output) -> Result<()> {
        mrkit::words(line).try_for_each(|word| out.pair(word, "1"))
    }
}

fn main() -> ExitCode {
    App::new().mapper(Words).flags(["-r", ":sum"]).main()
}
