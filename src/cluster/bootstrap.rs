//! Turns a bare `sh` on another host into an agent, over that shell's stdin and stdout.
//!
//! Lines that start with [`MARK`] are ours; all else is noise from the host's start-up files.
//! Nothing is sent before it is asked for, so it does not matter how far the shell reads ahead.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::Bundle;
use crate::job::excerpt;

/// The first argument that makes any mrkit program an agent.
pub const AGENT_FLAG: &str = "--mrkit-agent";

const MARK: &str = "mrkit-7c1f0e:";
/// Both ends must agree on every message, so they must be the same release.
const VERSION: &str = env!("CARGO_PKG_VERSION");
const LONGEST_LINE: u64 = 4096;
const PIECE: u64 = 256 << 10;

/// How an agent's program comes to be on its host.
#[derive(Clone, Debug, Default)]
pub struct Install {
    /// A copy that is there already.
    pub program: Option<OsString>,
    /// The folder for mrkit's cache, if not the usual one.
    pub cache: Option<OsString>,
}

/// The agent's first words on its stdout.
pub fn greet(stdout: &mut impl Write) -> io::Result<()> {
    write!(stdout, "\n{MARK} ready {VERSION}\n")?;
    stdout.flush()
}

/// Talks to the shell until the agent has greeted, calling `alive` at each sign of progress.
/// Returns `false` if the shell ended without saying why.
pub(super) fn converse(
    shell_out: &mut impl BufRead,
    shell_in: &mut impl Write,
    install: &Install,
    alive: impl Fn(),
) -> Result<bool> {
    const REMEDY: &str = "give the host a cache=FOLDER in the host list, or use --remote-bin";
    // A failed write means that the shell has ended, and its last words tell why.
    let _ = shell_in.write_all(&script(install)?);
    while let Some(line) = next_marked_line(shell_out)? {
        alive();
        let (verb, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let shown = excerpt(rest.as_bytes());
        match verb {
            "want" => upload(rest, shell_in, &alive)?,
            "machine" => bail!(
                "it is {shown}, and this program is for {}; install mrkit there and use --remote-bin",
                machine()
            ),
            "unwritable" => bail!("cannot store the program in {shown}; {REMEDY}"),
            "noexec" => bail!("programs may not run in {shown} (noexec); {REMEDY}"),
            "ready" => {
                ensure!(rest == VERSION, "--remote-bin is release {shown}, and this is {VERSION}");
                return Ok(true);
            }
            _ => {}
        }
    }
    Ok(false)
}

fn next_marked_line(reader: &mut impl BufRead) -> io::Result<Option<String>> {
    loop {
        let mut line = Vec::new();
        if reader.take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        if let Some(rest) = line.strip_prefix(MARK.as_bytes()) {
            return Ok(Some(rest.trim_ascii().to_str_lossy().into_owned()));
        }
    }
}

fn upload(name: &str, shell_in: &mut impl Write, alive: impl Fn()) -> Result<()> {
    let wanted = Bundle::own()?.files.iter().find(|file| file.name == name);
    let path = &wanted.context("it asked for a file that is not part of the program")?.path;
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    while io::copy(&mut (&file).take(PIECE), shell_in).is_ok_and(|count| count > 0) {
        alive();
    }
    Ok(())
}

/// One compound command, so that the shell reads all of it before it runs any.
fn script(install: &Install) -> Result<Vec<u8>> {
    let mut lines = vec![b"{".to_vec()];
    if let Some(cache) = &install.cache {
        lines.push([b"export MRKIT_CACHE=", &quote(cache)?[..]].concat());
    }
    if let Some(program) = &install.program {
        lines.push([b"exec ", &quote(program)?[..], b" ", AGENT_FLAG.as_bytes()].concat());
    } else {
        let bundle = Bundle::own()?;
        lines.push(format!("mark={MARK} machine='{}' hash={}", machine(), bundle.hash).into());
        lines.push(include_bytes!("bootstrap.sh").to_vec());
        for file in &bundle.files {
            let size = format!(" {}", file.size);
            lines.push([b"fetch ", &quote(file.name.as_ref())?[..], size.as_bytes()].concat());
        }
        let words = bundle.command("\"$folder\"").join(" ").replace("$ORIGIN", "'$ORIGIN'");
        lines.push(format!("exec {words} {AGENT_FLAG}").into());
    }
    lines.push(b"}\n".to_vec());
    Ok(lines.join(&b'\n'))
}

fn quote(text: &OsStr) -> Result<Vec<u8>> {
    Ok(shlex::bytes::try_quote(text.as_bytes())?.into_owned())
}

/// As `uname -sm` prints it.
fn machine() -> String {
    let system = rustix::system::uname();
    format!("{} {}", system.sysname().to_string_lossy(), system.machine().to_string_lossy())
}
