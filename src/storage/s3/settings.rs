//! Keys, region and endpoint, from where the AWS tools keep them.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use crate::format::properties::Properties;

/// Temporary keys are renewed this long before they expire.
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);

/// How to reach S3.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    /// With none, requests are anonymous.
    pub(super) keys: Option<Keys>,
    pub(super) region: String,
    /// The URL of a server other than Amazon's.
    pub(super) endpoint: Option<String>,
    /// The authorities to trust instead of the public ones, in PEM.
    pub(super) authorities: Option<Vec<u8>>,
}

/// What requests are signed with.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Keys {
    pub id: String,
    pub secret: String,
    pub session: Option<String>,
    /// When they expire, and the command that prints new ones.
    pub renewal: Option<(SystemTime, String)>,
}

type Profile = HashMap<String, String>;
/// What some source calls the key's id, its secret and its session token.
type KeyNames = [&'static str; 3];

impl Settings {
    /// Each setting is the first found in `hadoop`, the environment and the chosen profile.
    pub fn load(hadoop: &Properties) -> Result<Self> {
        let profile = read_profile()?;
        let setting = |variables: &[&str], key: &str| {
            variables.iter().find_map(|name| variable(name)).or_else(|| profile.get(key).cloned())
        };
        let authorities = setting(&["AWS_CA_BUNDLE"], "ca_bundle")
            .map(|path| fs::read(&path).with_context(|| format!("the CA bundle {path}")));
        Ok(Self {
            keys: Keys::find(hadoop, &profile)?,
            region: (hadoop.word("fs.s3a.endpoint.region").map(str::to_owned))
                .or_else(|| setting(&["AWS_REGION", "AWS_DEFAULT_REGION"], "region"))
                .unwrap_or_else(|| "us-east-1".into()),
            endpoint: hadoop_endpoint(hadoop)?
                .or_else(|| setting(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"], "endpoint_url")),
            authorities: authorities.transpose()?,
        })
    }
}

impl Keys {
    fn find(hadoop: &Properties, profile: &Profile) -> Result<Option<Self>> {
        const IN_HADOOP: KeyNames =
            ["fs.s3a.access.key", "fs.s3a.secret.key", "fs.s3a.session.token"];
        const VARIABLES: KeyNames =
            ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        const IN_PROFILE: KeyNames =
            ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
        let sources = [
            Self::named(IN_HADOOP, |name| hadoop.word(name).map(str::to_owned)),
            Self::named(VARIABLES, variable),
            Self::named(IN_PROFILE, |name| profile.get(name).cloned()),
        ];
        let from_command = || Some(Self::from_command(profile.get("credential_process")?));
        sources.into_iter().flatten().next().or_else(from_command).transpose()
    }

    fn named(names: KeyNames, get: impl Fn(&str) -> Option<String>) -> Option<Result<Self>> {
        match names.map(get) {
            [Some(id), Some(secret), session] => {
                Some(Ok(Self { id, secret, session, renewal: None }))
            }
            [None, None, _] => None,
            _ => Some(Err(anyhow!("only one of {} and {} is set", names[0], names[1]))),
        }
    }

    fn from_command(command: &str) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Printed {
            access_key_id: String,
            secret_access_key: String,
            session_token: Option<String>,
            expiration: Option<String>,
        }

        let mut shell = Command::new("sh");
        let output = shell.args(["-c", command]).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "the profile's credential_process: {}", output.status);
        // The parser's own message may quote a key.
        let printed: Printed = serde_json::from_slice(&output.stdout)
            .map_err(|_| anyhow!("the profile's credential_process printed no keys"))?;
        let expiry = (printed.expiration.as_deref().map(humantime::parse_rfc3339).transpose())
            .context("the Expiration from the profile's credential_process")?;
        Ok(Self {
            id: printed.access_key_id,
            secret: printed.secret_access_key,
            session: printed.session_token,
            renewal: expiry.map(|time| (time, command.to_owned())),
        })
    }

    /// Replaces temporary keys that are about to expire.
    pub fn keep_fresh(&mut self) -> Result<()> {
        if let Some((expiry, command)) = &self.renewal
            && SystemTime::now() + RENEWAL_MARGIN > *expiry
        {
            *self = Self::from_command(command)?;
        }
        Ok(())
    }
}

/// Hadoop lets an endpoint go without a scheme.
fn hadoop_endpoint(hadoop: &Properties) -> Result<Option<String>> {
    let is_plain = hadoop.flag("fs.s3a.connection.ssl.enabled")? == Some(false);
    Ok(hadoop.word("fs.s3a.endpoint").map(|endpoint| match endpoint.contains("://") {
        true => endpoint.to_owned(),
        false => format!("{}://{endpoint}", if is_plain { "http" } else { "https" }),
    }))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The profile's settings in both files. Those in `credentials` win.
fn read_profile() -> Result<Profile> {
    let chosen = variable("AWS_PROFILE");
    let name = chosen.as_deref().unwrap_or("default");
    let mut profile = Profile::new();
    for (moved_by, file) in
        [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
    {
        let usual = || env::home_dir().map(|home| home.join(".aws").join(file));
        let Some(path) = variable(moved_by).map(PathBuf::from).or_else(usual) else { continue };
        match fs::read(&path) {
            Ok(bytes) => profile.extend(section(&String::from_utf8_lossy(&bytes), name)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error).context(path.display().to_string()),
        }
    }
    ensure!(chosen.is_none() || !profile.is_empty(), "AWS_PROFILE: there is no profile {name:?}");
    Ok(profile)
}

/// The `key = value` lines under `[name]` or `[profile name]`.
fn section(text: &str, name: &str) -> Profile {
    let mut inside = false;
    let mut profile = Profile::new();
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((title, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            inside = title.trim().trim_start_matches("profile ").trim() == name;
        } else if let Some((key, value)) = line.split_once('=')
            && inside
            && !key.starts_with(['#', ';'])
        {
            profile.insert(key.trim().to_lowercase(), value.trim().to_owned());
        }
    }
    profile
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_holds_only_its_own_settings() {
        let text = "\u{feff}[profile work] # mine\r\nRegion = eu-west-1\r\n# region = x\r\n\
                    token=a=b\r\n[default]\r\nregion = us-east-2\r\n";
        let expected = [("region", "eu-west-1"), ("token", "a=b")];
        assert_eq!(section(text, "work"), expected.map(|(k, v)| (k.into(), v.into())).into());
        assert_eq!(section(text, "default")["region"], "us-east-2");
        assert!(section(text, "other").is_empty());
    }
}
