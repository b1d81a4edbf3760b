//! A Hadoop cluster's settings.

use std::collections::HashMap;
use std::env;

use anyhow::{Context, Result};
use hadoop_native::config::Configuration;
use hadoop_native::security::user::User;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

/// How deep `${name}` references are followed, as in Hadoop.
const MAX_EXPANSIONS: usize = 20;

/// The `*-site.xml` files in `HADOOP_CONF_DIR` or `HADOOP_HOME/etc/hadoop`, and the user.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    properties: HashMap<String, String>,
    /// Whom Hadoop takes this process for.
    pub user: String,
}

impl Site {
    /// Reads the files and expands the references in their values.
    pub fn load() -> Result<Self> {
        let files = Configuration::new(None, None).context("the files in HADOOP_CONF_DIR")?;
        let known = User::get_user_info(None, files.security_enabled());
        let user = known.effective_user.or(known.real_user).context("the user has no name")?;
        let written = files.iter().map(|(name, value)| (name.trim(), value.trim())).collect();
        Ok(Self { properties: expand(&written, &user), user })
    }

    /// A property's value, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The items of a property that lists them between commas.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.get(name).into_iter().flat_map(|items| items.split(',').map(str::trim))
    }

    /// Whether the cluster uses Kerberos.
    pub fn is_secure(&self) -> bool {
        self.get("hadoop.security.authentication").is_some_and(|mode| mode != "simple")
    }

    /// The name to claim. Under Kerberos the ticket or token says it instead.
    pub(super) fn claimed_user(&self) -> Option<String> {
        (!self.is_secure()).then(|| self.user.clone())
    }

    pub(super) fn properties(&self) -> HashMap<String, String> {
        self.properties.clone()
    }
}

fn expand(written: &HashMap<&str, &str>, user: &str) -> HashMap<String, String> {
    let reference = Regex::new(r"\$\{([^${}\s]+)\}").expect("the pattern is valid");
    let resolve = |found: &Captures| {
        let value = match (&found[1], found[1].strip_prefix("env.")) {
            (_, Some(variable)) => env::var(variable).ok(),
            ("user.name", _) => Some(user.to_owned()),
            (name, _) => written.get(name).map(|&value| value.to_owned()),
        };
        // A value that names itself would grow with every round.
        value.filter(|value| !value.contains(&found[0])).unwrap_or_else(|| found[0].to_owned())
    };
    let expanded = |value: &str| {
        let round = |text: String, _| reference.replace(&text, &resolve).into_owned();
        (0..MAX_EXPANSIONS).fold(value.to_owned(), round)
    };
    written.iter().map(|(&name, value)| (name.to_owned(), expanded(value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_expanded_and_unknown_ones_kept() {
        let written = [("host", "rm"), ("url", "${host}:1/${user.name}"), ("x", "${url}${no}${x}")];
        assert_eq!(expand(&written.into(), "ann")["x"], "rm:1/ann${no}${x}");
    }
}
