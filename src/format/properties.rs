//! Hadoop's configuration: named values, old names for them, and `${name}` within them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::RangeBounds;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use super::job_xml;
use crate::job::Usage;

/// Each line has an old name, a tab and the current name.
const OLD_NAMES: &str = include_str!("old_names.tsv");

/// Hadoop's limit on the references within one value, which is how it finds cycles.
const MAX_SUBSTITUTIONS: usize = 20;

/// Values under their current names.
#[derive(Clone, Debug, Default)]
pub struct Properties {
    values: BTreeMap<String, String>,
    /// Those that a file has closed to later files.
    finals: BTreeSet<String>,
}

impl From<BTreeMap<String, String>> for Properties {
    fn from(values: BTreeMap<String, String>) -> Self {
        Self { values, finals: BTreeSet::new() }
    }
}

impl Properties {
    /// Those of the site files in `$HADOOP_CONF_DIR` or under `$HADOOP_HOME`, and the user's name.
    pub fn of_site() -> Result<Self> {
        let mut properties = Self::default();
        let user = ["HADOOP_USER_NAME", "USER", "LOGNAME"].iter().find_map(|it| env::var(it).ok());
        user.into_iter().for_each(|user| properties.set("mapreduce.job.user.name", user));
        let folder = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let usual = || Some(folder("HADOOP_HOME")?.join("etc/hadoop"));
        if let Some(folder) = folder("HADOOP_CONF_DIR").or_else(usual) {
            let files = ["core-site.xml", "mapred-site.xml"].map(|it| folder.join(it));
            files.iter().filter(|file| file.exists()).try_for_each(|file| properties.load(file))?;
        }
        Ok(properties)
    }

    /// Removes those whose names start with `prefix`, and returns them expanded.
    pub fn take_prefixed(&mut self, prefix: &str) -> Result<Self> {
        let mut taken = self.expanded()?;
        taken.values.retain(|name, _| name.starts_with(prefix));
        self.values.retain(|name, _| !name.starts_with(prefix));
        Ok(taken)
    }

    /// Every name and value.
    pub fn all(&self) -> &BTreeMap<String, String> {
        &self.values
    }

    /// Sets a property, by its current name or an old one.
    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.values.insert(current_name(name.trim()).to_owned(), value.into());
    }

    /// Sets a property that has no value yet.
    pub fn set_default(&mut self, name: &str, value: impl Into<String>) {
        self.values.entry(name.to_owned()).or_insert_with(|| value.into());
    }

    /// Takes the settings of a configuration file, except those that an earlier one made final.
    pub fn load(&mut self, file: &Path) -> Result<()> {
        let bytes = fs::read(file).with_context(|| format!("cannot read {file:?}"))?;
        for property in job_xml::decode(&bytes).with_context(|| format!("{file:?}"))? {
            let name = current_name(&property.name).to_owned();
            // Hadoop's own files write `<value></value>` for a property that is not set.
            if !self.finals.contains(&name) && !property.value.is_empty() {
                self.values.insert(name.clone(), property.value);
            }
            self.finals.extend(property.is_final.then_some(name));
        }
        Ok(())
    }

    /// Expands the references in every value.
    pub fn expanded(&self) -> Result<Self> {
        let expand = |(name, value): (&String, &String)| {
            Ok((name.clone(), self.expand(value).with_context(|| name.clone())?))
        };
        self.values.iter().map(expand).collect::<Result<BTreeMap<_, _>>>().map(Self::from)
    }

    /// Replaces each `${name}`, innermost first. One that names nothing stays as it is.
    pub fn expand(&self, value: &str) -> Result<String> {
        let mut value = value.to_owned();
        for _ in 0..=MAX_SUBSTITUTIONS {
            let known = value.match_indices("${").find_map(|(start, _)| {
                let (name, _) = value[start + 2..].split_once('}')?;
                Some((start..start + name.len() + 3, self.referent(name)?))
            });
            let Some((reference, referent)) = known else {
                return Ok(value);
            };
            value.replace_range(reference, &referent);
        }
        bail!(Usage(format!("more than {MAX_SUBSTITUTIONS} ${{...}} deep; is it circular?")))
    }

    fn referent(&self, name: &str) -> Option<String> {
        if let Some(variable) = name.strip_prefix("env.").filter(|name| !name.contains('$')) {
            return match variable.split_once('-') {
                None => env::var(variable).ok(),
                Some((variable, fallback)) => {
                    let must_have_text = variable.ends_with(':');
                    let value = env::var(variable.trim_end_matches(':')).ok();
                    let value = value.filter(|value| !(must_have_text && value.is_empty()));
                    value.or_else(|| Some(fallback.to_owned()))
                }
            };
        }
        // In Hadoop these two are the JVM's.
        match name {
            "user.home" => env::var("HOME").ok(),
            "user.dir" => env::current_dir().ok()?.into_os_string().into_string().ok(),
            _ => self.get(current_name(name)).map(str::to_owned),
        }
    }

    /// A value exactly as it was given.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// A value without surrounding white space, unless nothing else is left.
    pub fn word(&self, name: &str) -> Option<&str> {
        self.get(name).map(str::trim).filter(|word| !word.is_empty())
    }

    /// The items of a list with commas.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        let items = self.get(name).unwrap_or_default().split(',');
        items.map(str::trim).filter(|item| !item.is_empty())
    }

    /// `true` or `false`, in any case.
    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.parsed(name, "true or false", |word| word.to_ascii_lowercase().parse().ok())
    }

    /// A number within `range`.
    pub fn number<T>(&self, name: &str, range: impl RangeBounds<T>) -> Result<Option<T>>
    where
        T: FromStr + PartialOrd + Display,
    {
        use std::ops::Bound::Included;
        let wanted = match (range.start_bound(), range.end_bound()) {
            (Included(least), Included(most)) => format!("a number from {least} to {most}"),
            (Included(least), _) => format!("a number, at least {least}"),
            _ => "a number".to_owned(),
        };
        self.parsed(name, &wanted, |word| word.parse().ok().filter(|it| range.contains(it)))
    }

    /// A number of bytes, which may end in `k`, `m`, `g` or `t` for powers of 1024.
    pub fn size(&self, name: &str) -> Result<Option<u64>> {
        self.parsed(name, "a number of bytes", |word| {
            let digits = word.trim_end_matches(char::is_alphabetic);
            let unit = word[digits.len()..].to_ascii_lowercase();
            let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit)?;
            digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
        })
    }

    /// What `parse` makes of a value; if nothing, an error that says what was `wanted`.
    pub fn parsed<T>(
        &self,
        name: &str,
        wanted: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let refusal = |word| Usage(format!("{name} is {word:?}, but must be {wanted}")).into();
        self.word(name).map(|word| parse(word).ok_or_else(|| refusal(word))).transpose()
    }

    /// What joins fields: a tab unless it is set, and possibly nothing.
    pub fn joiner(&self, name: &str) -> Vec<u8> {
        self.get(name).unwrap_or("\t").into()
    }

    /// What text is cut at: a tab unless it is set, and never nothing.
    pub fn separator(&self, name: &str) -> Result<Vec<u8>> {
        let separator = self.joiner(name);
        ensure!(!separator.is_empty(), Usage(format!("{name} is empty, so nothing can be cut")));
        Ok(separator)
    }
}

fn current_name(name: &str) -> &str {
    let mut renamings = OLD_NAMES.lines().filter_map(|line| line.split_once('\t'));
    renamings.find(|&(old, _)| old == name).map_or(name, |(_, current)| current)
}

#[cfg(test)]
impl Properties {
    /// The properties of a test.
    pub fn of(settings: &[(&str, &str)]) -> Self {
        let mut properties = Self::default();
        settings.iter().for_each(|(name, value)| properties.set(name, *value));
        properties
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_nest_and_may_use_old_names() {
        let properties = Properties::of(&[
            ("mapreduce.job.name", "b"),
            ("a.b", "found"),
            ("x", "${unset} ${a.${mapred.job.name}} ${env.MRKIT_UNSET:-else} $y"),
        ]);
        assert_eq!(properties.expanded().unwrap().get("x"), Some("${unset} found else $y"));
        assert!(Properties::of(&[("a", "${b}"), ("b", "${a}")]).expanded().is_err());
    }

    #[test]
    fn a_value_of_the_wrong_kind_is_named() {
        let properties = Properties::of(&[("a", " TRUE "), ("b", "yes"), ("c", "2k")]);
        assert_eq!(properties.flag("a").unwrap(), Some(true));
        assert_eq!(properties.size("c").unwrap(), Some(2048));
        let error = properties.flag("b").unwrap_err();
        assert_eq!(error.to_string(), r#"b is "yes", but must be true or false"#);
    }
}
