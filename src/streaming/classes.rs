//! The Java classes that mrkit has an equal for.

use anyhow::{Result, bail};

use crate::format::properties::Properties;
use crate::format::writable::Writable;
use crate::job::{Codec, Usage};

const PACKAGE: &str = "org.apache.hadoop.";

/// Classes within Hadoop's package, each with what stands for it here.
pub type Known<T> = &'static [(&'static str, T)];

/// What stands for `class`. Its package may be left out.
pub fn find<T: Copy>(class: &str, known: Known<T>) -> Option<T> {
    let is_it = |name: &str| {
        class.strip_prefix(PACKAGE) == Some(name) || name.rsplit('.').next() == Some(class)
    };
    known.iter().find(|(name, _)| is_it(name)).map(|&(_, equal)| equal)
}

/// What stands for the class that `property` names, if it is set.
pub fn chosen<T: Copy>(
    properties: &Properties,
    property: &str,
    known: Known<T>,
) -> Result<Option<T>> {
    let Some(class) = properties.word(property) else {
        return Ok(None);
    };
    let mut names: Vec<_> = known.iter().filter_map(|(name, _)| name.rsplit('.').next()).collect();
    names.dedup();
    let advice = if names.is_empty() {
        "leave it unset".into()
    } else {
        format!("it has {}", names.join(", "))
    };
    find(class, known).map(Some).ok_or_else(|| refusal(class, property, &advice))
}

/// The Writable that `property` names, if it is set.
pub fn writable(properties: &Properties, property: &str) -> Result<Option<Writable>> {
    let advice = "it has Text, BytesWritable, NullWritable and the numbers, by their full names";
    let find = |class| Writable::from_class(class).ok_or_else(|| refusal(class, property, advice));
    properties.word(property).map(find).transpose()
}

/// The compression that the flag `switch` turns on, which `SWITCH.codec` chooses.
pub fn codec(properties: &Properties, switch: &str) -> Result<Option<Codec>> {
    if properties.flag(switch)? != Some(true) {
        return Ok(None);
    }
    let property = format!("{switch}.codec");
    let class = properties.word(&property).unwrap_or("DefaultCodec");
    let Some(codec) = Codec::from_hadoop_class(class) else {
        let advice =
            "it has DefaultCodec, GzipCodec, BZip2Codec, SnappyCodec, Lz4Codec, ZStandardCodec";
        bail!(refusal(class, &property, advice));
    };
    Ok(Some(codec))
}

/// Whether `text` is spelt like `com.example.Mapper`.
pub fn looks_like_class(text: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|it: char| it.is_ascii_alphabetic())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "_$".contains(it))
    };
    let last = text.rsplit_once('.').map(|(_, last)| last);
    // A script may be called `fit.R`.
    text.split('.').all(is_name)
        && last.is_some_and(|last| last.starts_with(char::is_uppercase) && last.len() > 1)
}

fn refusal(class: &str, property: &str, advice: &str) -> anyhow::Error {
    Usage(format!("mrkit has no equal for the Java class {class:?} ({property}); {advice}")).into()
}
