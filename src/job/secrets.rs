//! Keeps the values of secret variables out of what a job puts on record.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;

use super::CommandSettings;

/// What stands in place of a secret.
pub const REDACTED: &str = "<redacted>";

/// A shorter value is as likely to be ordinary text.
const SHORTEST: usize = 6;

/// Whether the name of a variable suggests that its value is a secret.
pub fn sounds_secret(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    let has_word = |word: &str| name.split_str("_").any(|part| part == word.as_bytes());
    ["secret", "passw", "token", "credential", "apikey"].iter().any(|text| name.contains_str(text))
        || ["key", "pass"].into_iter().any(has_word)
}

/// The values of the variables that commands see, and whose names [sound secret](sounds_secret).
#[derive(Clone, Debug)]
pub struct Secrets(Vec<Vec<u8>>);

impl Secrets {
    /// Those among this process's variables and the job's own.
    pub fn of(commands: &CommandSettings) -> Self {
        let variables = env::vars_os().chain(commands.env.iter().cloned());
        let secret = variables.filter(|(name, _)| sounds_secret(name.as_encoded_bytes()));
        // Stderr is read line by line.
        let lines = secret.flat_map(|(_, value)| {
            Vec::from_iter(value.as_encoded_bytes().lines().map(<[u8]>::to_vec))
        });
        let mut values = Vec::from_iter(lines.filter(|line| line.len() >= SHORTEST));
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(values)
    }

    /// `text`, with [`REDACTED`] in place of each secret.
    pub fn conceal(&self, text: Vec<u8>) -> Vec<u8> {
        self.0.iter().fold(text, |text, secret| text.replace(secret, REDACTED))
    }

    /// As [`conceal`](Self::conceal), for a command or an argument.
    pub fn conceal_word(&self, word: OsString) -> OsString {
        OsString::from_vec(self.conceal(word.into_vec()))
    }
}
