//! The list of hosts that `--hosts` names.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

use super::units;
use crate::cluster::Host;
use crate::job::{Usage, excerpt};

pub(super) fn read(path: &Path) -> Result<Vec<Host>> {
    let text = fs::read(path).with_context(|| format!("cannot read --hosts {path:?}"))?;
    parse(&text).with_context(|| format!("--hosts {path:?}"))
}

fn parse(text: &[u8]) -> Result<Vec<Host>> {
    ensure!(!text.contains(&0), Usage("it is not plain text; save it as UTF-8".into()));
    let mut hosts = Vec::<Host>::new();
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    for (number, line) in (1..).zip(text.lines()) {
        let refuse = |why| Usage(format!("line {number}: {why}"));
        let words =
            shlex::bytes::split(line).ok_or_else(|| refuse("a quote is not closed".into()))?;
        let [login, settings @ ..] = &words[..] else { continue };
        let host = host(login, settings).map_err(refuse)?;
        let repeated = hosts.iter().any(|other| other.login == host.login);
        ensure!(
            !repeated,
            refuse(format!("{} is listed twice; slots=N gives it more tasks", host.login))
        );
        hosts.push(host);
    }
    ensure!(!hosts.is_empty(), Usage("it names no host".into()));
    Ok(hosts)
}

fn host(login: &[u8], settings: &[Vec<u8>]) -> Result<Host, String> {
    let name =
        login.to_str().ok().filter(|name| !name.is_empty() && !name.contains(char::is_control));
    let login = name.ok_or_else(|| format!("{} is no host's name", excerpt(login)))?.to_owned();
    let mut host = Host { login, ..Host::default() };
    for setting in settings {
        let (name, value) = setting.split_once_str("=").unwrap_or((setting, b""));
        let (text, folder) = (value.to_str_lossy(), || OsString::from_vec(value.to_vec()));
        let wrong = |why: &str| format!("{}: {why}", excerpt(setting));
        match (name, value) {
            (b"slots", _) => {
                let slots = text.parse().ok().filter(|slots| (1..=4096).contains(slots));
                host.resources.slots = Some(slots.ok_or_else(|| wrong("expected 1 to 4096"))?);
            }
            (b"memory", _) => {
                host.resources.memory = Some(units::size(&text).map_err(|why| wrong(&why))?);
            }
            (b"scratch", [_, ..]) => host.resources.scratch.push(folder()),
            (b"cache", [_, ..]) => host.cache = Some(folder()),
            _ => return Err(wrong("expected slots=N, memory=SIZE, scratch=DIR or cache=DIR")),
        }
    }
    Ok(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_may_have_comments_quotes_and_windows_line_ends() {
        let text =
            "\u{feff}# ours\r\n\r\n a # old\r\nme@b slots=2 memory=1G scratch='/x y' scratch=/$z";
        let [a, b] = &parse(text.as_bytes()).unwrap()[..] else { panic!() };
        assert_eq!(*a, Host { login: "a".into(), ..Host::default() });
        assert_eq!(
            (&*b.login, b.resources.slots, b.resources.memory),
            ("me@b", Some(2), Some(1 << 30))
        );
        assert_eq!(b.resources.scratch, ["/x y", "/$z"]);
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, phrase) in [
            ("a\nb 4", "line 2: \"4\": expected slots=N"),
            ("a slots=0", "expected 1 to 4096"),
            ("a\n\na", "line 3: a is listed twice"),
            ("a 'b", "a quote is not closed"),
            ("# none", "names no host"),
            ("a\0\n\0", "save it as UTF-8"),
        ] {
            let error = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(phrase), "{error}");
        }
    }
}
