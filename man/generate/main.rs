//! Writes what is derived from the tools' flags: `manual pages DIR` or `manual completions DIR`.

mod markdown;
mod page;
mod tool;

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use clap::{Command, CommandFactory};
use clap_complete::{Shell, generate_to};
use mrkit::cli;

fn tools() -> Vec<Command> {
    vec![
        cli::run::Args::command(),
        cli::split::Args::command(),
        cli::map::Args::command(),
        cli::spill::Args::command(),
        cli::merge::Args::command(),
        cli::fetch::Args::command(),
        cli::reduce::Args::command(),
        cli::dump::Args::command(),
        cli::streaming::Args::command(),
        cli::job::Args::command(),
    ]
}

fn write_pages(folder: &Path) -> Result<()> {
    let tools = tools();
    let names = Vec::from_iter(tools.iter().map(|tool| tool.get_name().to_owned()));
    let mut pages = Vec::from_iter(tools.into_iter().map(tool::page));
    for (name, section, about, text) in [
        ("mrkit", 7, "MapReduce as Unix commands", include_str!("../../docs/jobs.md")),
        ("mrkit-formats", 5, "the files of mrkit's stages", include_str!("../../docs/formats.md")),
    ] {
        pages.push(markdown::page(page::Page::new(name, section, about), text));
    }
    for page in pages {
        fs::write(folder.join(page.file_name()), page.finish(&names))?;
    }
    Ok(())
}

fn write_completions(folder: &Path) -> Result<()> {
    for mut tool in tools() {
        let name = tool.get_name().to_owned();
        for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
            generate_to(shell, &mut tool, &name, folder)?;
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let (write, folder): (fn(&Path) -> Result<()>, _) = match &arguments[..] {
        [what, folder] if what == "pages" => (write_pages, folder),
        [what, folder] if what == "completions" => (write_completions, folder),
        _ => bail!("usage: manual pages|completions DIR"),
    };
    fs::create_dir_all(folder)?;
    write(folder.as_ref())
}
