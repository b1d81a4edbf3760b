//! AWS Signature Version 4.

use std::time::SystemTime;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use ring::{digest, hmac};

use super::settings::Keys;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_PATHS: &AsciiSet = &RESERVED.remove(b'/');

/// The parts of a request that a signature covers, spelt as they are sent.
pub struct Signable<'a> {
    pub method: &'a str,
    pub host: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub body: &'a [u8],
}

/// The one spelling of a path that signatures allow.
pub fn encode_path(path: &str) -> String {
    percent_encode(path.as_bytes(), RESERVED_IN_PATHS).to_string()
}

/// The one spelling of a query that signatures allow.
pub fn encode_query(query: &[(&str, &str)]) -> String {
    let mut query = query.to_vec();
    query.sort_unstable();
    let pair = |(name, value): (&str, &str)| {
        format!("{name}={}", percent_encode(value.as_bytes(), RESERVED))
    };
    query.into_iter().map(pair).collect::<Vec<_>>().join("&")
}

impl Signable<'_> {
    /// The headers that prove who sends the request, and let the server check its body.
    pub fn headers(
        &self,
        keys: &Keys,
        region: &str,
        now: SystemTime,
    ) -> Vec<(&'static str, String)> {
        let Self { method, host, path, query, body } = *self;
        let time = humantime::format_rfc3339_seconds(now).to_string().replace(['-', ':'], "");
        let body_hash = sha256(body);
        // In alphabetical order.
        let mut headers = vec![
            ("host", host.to_owned()),
            ("x-amz-content-sha256", body_hash.clone()),
            ("x-amz-date", time.clone()),
        ];
        headers.extend(keys.session.clone().map(|token| ("x-amz-security-token", token)));
        let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let lines: String =
            headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
        let request = format!("{method}\n{path}\n{query}\n{lines}\n{names}\n{body_hash}");

        let steps = [&time[..8], region, "s3", "aws4_request"];
        let scope = steps.join("/");
        let text = format!("{ALGORITHM}\n{time}\n{scope}\n{}", sha256(request.as_bytes()));
        let key = steps.into_iter().fold(format!("AWS4{}", keys.secret).into_bytes(), keyed_hash);
        let signature = hex::encode(keyed_hash(key, &text));
        let credential = format!("{}/{scope}", keys.id);
        headers.push((
            "authorization",
            format!(
                "{ALGORITHM} Credential={credential},SignedHeaders={names},Signature={signature}"
            ),
        ));
        headers
    }
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

fn keyed_hash(key: Vec<u8>, text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
}
