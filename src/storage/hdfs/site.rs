//! A Hadoop cluster's settings.

use std::collections::HashMap;

use anyhow::{Context, Result};
use hadoop_native::config::Configuration;
use hadoop_native::security::user::User;
use serde::{Deserialize, Serialize};

use crate::format::properties::Properties;

/// The `*-site.xml` files in `HADOOP_CONF_DIR` or `HADOOP_HOME/etc/hadoop`, and the user.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    properties: HashMap<String, String>,
    /// Whom Hadoop takes this process for.
    pub user: String,
}

impl Site {
    /// Reads the files, lets `overrides` win, and expands the references in the values.
    pub(in crate::storage) fn load(overrides: &Properties) -> Result<Self> {
        let overrides = overrides.all().clone().into_iter().collect();
        let files =
            Configuration::new(None, Some(overrides)).context("the files in HADOOP_CONF_DIR")?;
        let known = User::get_user_info(None, files.security_enabled());
        let user = known.effective_user.or(known.real_user).context("the user has no name")?;
        let mut written = Properties::default();
        files.iter().for_each(|(name, value)| written.set(name, value.trim()));
        written.set("user.name", &user);
        // Most are never used, so one that cannot be expanded is no reason to stop.
        let expand = |value: &String| written.expand(value).unwrap_or_else(|_| value.clone());
        let properties =
            written.all().iter().map(|(name, it)| (name.clone(), expand(it))).collect();
        Ok(Self { properties, user })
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
