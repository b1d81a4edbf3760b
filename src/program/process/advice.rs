//! Recognises the usual reasons why a command fails.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rustix::fs::{Access, access};
use signal_hook::consts::{SIGKILL, SIGPIPE};

use super::{CommandLine, Ending, Failure, Launch};

/// Programs whose status 1 means that nothing matched.
const SEARCHERS: [&str; 6] = ["grep", "egrep", "fgrep", "zgrep", "rg", "look"];

/// The likely cause of a failure, and its remedy.
pub fn on(failure: &Failure, launch: &Launch) -> Option<String> {
    let programs = programs(&failure.command);
    let said = |text| failure.stderr.iter().any(|line| line.contains(text));
    let advice = match failure.ending {
        Ending::NotStarted(_) | Ending::Exit(2 | 126 | 127) => {
            let misspelt = || programs.iter().find_map(|name| bare_builtin(name, failure));
            return programs.iter().find_map(|name| unrunnable(name, launch)).or_else(misspelt);
        }
        Ending::LeftBehind(_) => {
            "end the command with `wait` if that output counts, or redirect it with `>/dev/null`"
        }
        Ending::Signal(SIGKILL) => {
            "it probably ran out of memory; lower -j to run fewer at once, or -S to leave them more"
        }
        Ending::Signal(SIGPIPE) => "if it was meant to be cut short, add --ok-exit 141",
        _ if said("MemoryError") || said("out of memory") || said("Cannot allocate memory") => {
            "it ran out of memory; lower -j to run fewer at once, or -S to leave them more"
        }
        Ending::Exit(code) if failure.member.is_some() && said("Broken pipe") => {
            return Some(format!("the next member stopped reading; --ok-exit {code} allows that"));
        }
        Ending::Exit(1) if failure.stderr.is_empty() => return found_nothing(&programs, failure),
        _ => return None,
    };
    Some(advice.to_owned())
}

/// The programs that a command seems to run. This is no parser: it only feeds guesses.
fn programs(command: &CommandLine) -> Vec<String> {
    match command {
        CommandLine::Argv(words) => {
            words.iter().take(1).map(|word| word.to_string_lossy().into_owned()).collect()
        }
        CommandLine::Shell(text) => {
            let text = text.to_string_lossy();
            let parts = text.split(['|', ';', '&', '(', '\n']);
            parts.filter_map(|part| shlex::Shlex::new(part).find(|w| !w.contains('='))).collect()
        }
    }
}

fn found_nothing(programs: &[String], failure: &Failure) -> Option<String> {
    let suspects = match failure.member {
        Some(member) if member.of == programs.len() => {
            programs.get(member.position - 1..)?.get(..1)?
        }
        _ => programs,
    };
    let mut names = suspects.iter().filter_map(|program| program.rsplit('/').next());
    let searcher = names.find(|name| SEARCHERS.contains(name))?;
    Some(format!("{searcher} exits 1 when nothing matches; add --ok-exit 1 if that is fine"))
}

fn bare_builtin(program: &str, failure: &Failure) -> Option<String> {
    let is_builtin =
        ["words", "count", "min", "max", "mean", "distinct", "first"].contains(&program);
    (is_builtin && failure.ending == Ending::Exit(127))
        .then(|| format!("built-ins start with a colon: :{program}"))
}

/// Says why the system would not run a program, if it would not.
fn unrunnable(program: &str, launch: &Launch) -> Option<String> {
    let here = launch.folder.as_deref().unwrap_or(Path::new(".")).join(program);
    if !program.contains('/') {
        return match find_on_path(program, launch) {
            Some(path) => bad_first_line(program, &path, launch),
            None => here.is_file().then(|| format!("{program} is not on PATH; write ./{program}")),
        };
    }
    if !here.exists() {
        let is_local = program.starts_with("./");
        return is_local.then(|| format!("there is no {program}; on other hosts it needs --file"));
    }
    if here.is_file() && access(&here, Access::EXEC_OK).is_err() {
        return Some(format!("{program} is not executable; run: chmod +x {program}"));
    }
    bad_first_line(program, &here, launch)
}

fn bad_first_line(program: &str, path: &Path, launch: &Launch) -> Option<String> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(256).read_to_end(&mut start).ok()?;
    if start.starts_with("\u{feff}#!".as_bytes()) {
        return Some(format!("{program} has a byte order mark before its #!; save it without one"));
    }
    let Some(line) = start.split_str("\n").next()?.strip_prefix(b"#!") else {
        let is_text = !start.contains(&0) && !program.ends_with(".sh");
        return is_text.then(|| format!("{program} has no #! line to name its interpreter"));
    };
    if line.ends_with(b"\r") {
        return Some(format!(r"{program} has CRLF line ends; run: sed -i 's/\r$//' {program}"));
    }
    let mut words = line.to_str().ok()?.split_whitespace();
    let mut interpreter = words.next()?;
    let mut found = Path::new(interpreter).exists();
    if found && interpreter.ends_with("/env") {
        interpreter = words.find(|word| !word.starts_with('-') && !word.contains('='))?;
        found = find_on_path(interpreter, launch).is_some();
    }
    (!found)
        .then(|| format!("{program} needs {interpreter}, which this host lacks; see its #! line"))
}

fn find_on_path(program: &str, launch: &Launch) -> Option<PathBuf> {
    let variables = launch.variables.iter().chain(&launch.settings.env);
    let given = variables.rev().find(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
    let path = given.or_else(|| env::var_os("PATH"))?;
    env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file())
}
