//! Sends signed requests to one bucket, and repeats those that fail for passing reasons.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use ureq::http::{self, Method, Response, StatusCode, Uri};
use ureq::tls::{self, PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::settings::{Keys, Settings};
use super::sign::{Signable, encode_path, encode_query};
use super::xml::Element;

/// How many requests are worth having under way at once.
pub const CONCURRENCY: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// A server that has never answered is probably not there, and the user should hear so soon.
const TRIES_UNTIL_FIRST_ANSWER: u32 = 3;
/// The pauses between these add up to 25 s.
const TRIES: u32 = 10;

/// A request about an object or, if the key is empty, about the bucket.
pub struct Request<'a> {
    pub method: Method,
    pub key: &'a str,
    pub query: &'a [(&'a str, &'a str)],
    pub range: Option<String>,
    pub body: &'a [u8],
}

impl<'a> Request<'a> {
    pub fn new(method: Method, key: &'a str, query: &'a [(&'a str, &'a str)]) -> Self {
        Self { method, key, query, range: None, body: &[] }
    }
}

/// Why one try failed.
pub enum Fault {
    /// Another try may succeed.
    Passing(io::Error),
    /// It would not.
    Lasting(io::Error),
}

impl From<ureq::Error> for Fault {
    fn from(error: ureq::Error) -> Self {
        Self::Passing(error.into_io())
    }
}

pub struct Client {
    agent: Agent,
    pub bucket: String,
    endpoint: Option<Uri>,
    keys: Mutex<Option<Keys>>,
    region: Mutex<String>,
    has_answered: AtomicBool,
}

impl Client {
    pub fn new(settings: &Settings, bucket: &str) -> Result<Self> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
        ensure!(!bucket.is_empty() && bucket.chars().all(allowed), "that is no bucket's name");
        let agent = Agent::config_builder()
            .tls_config(tls_config(settings.authorities.as_deref())?)
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(CONCURRENCY)
            .max_idle_connections_per_host(CONCURRENCY)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(STALL_TIMEOUT))
            .timeout_per_write(Some(STALL_TIMEOUT));
        Ok(Self {
            agent: agent.build().new_agent(),
            bucket: bucket.to_owned(),
            endpoint: settings.endpoint.as_deref().map(parse_endpoint).transpose()?,
            keys: Mutex::new(settings.keys.clone()),
            region: Mutex::new(settings.region.clone()),
            has_answered: AtomicBool::new(false),
        })
    }

    /// Sends a request whose answer is in the headers.
    pub fn send(&self, request: &Request) -> io::Result<Response<Body>> {
        self.persist(|| self.try_once(request))
    }

    /// Sends a request whose answer is a document.
    pub fn query(&self, request: &Request) -> io::Result<Element> {
        self.persist(|| {
            let text = self.try_once(request)?.body_mut().read_to_string()?;
            match Element::parse(&text).map_err(Fault::Lasting)? {
                // A slow operation sends its status before it knows the outcome.
                error if error.name == "Error" => Err(self.refusal(StatusCode::OK, &error)),
                answer => Ok(answer),
            }
        })
    }

    /// Runs `attempt` until it succeeds, fails for good or has had all its tries.
    pub fn persist<T>(&self, mut attempt: impl FnMut() -> Result<T, Fault>) -> io::Result<T> {
        let mut tries = 0;
        loop {
            let error = match attempt() {
                Ok(value) => return Ok(value),
                Err(Fault::Lasting(error)) => return Err(error),
                Err(Fault::Passing(error)) => error,
            };
            tries += 1;
            let has_answered = self.has_answered.load(Ordering::Relaxed);
            if tries >= if has_answered { TRIES } else { TRIES_UNTIL_FIRST_ANSWER } {
                let (_, host, _) = self.address(&self.region());
                return Err(io::Error::other(format!("{host} failed {tries} times: {error}")));
            }
            thread::sleep(FIRST_PAUSE * (1 << (tries - 1)));
        }
    }

    /// Sends a request once. Any status but success is a fault.
    pub fn try_once(&self, request: &Request) -> Result<Response<Body>, Fault> {
        let region = self.region();
        let mut response =
            self.agent.run(self.signed(request, &region).map_err(Fault::Lasting)?)?;
        self.has_answered.store(true, Ordering::Relaxed);
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let text = response.body_mut().read_to_string()?;
        let fault = self.refusal(status, &Element::parse(&text).unwrap_or_default());
        let is_region = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        match (header(&response, "x-amz-bucket-region").filter(is_region), fault) {
            (Some(actual), Fault::Lasting(error)) if actual != region => {
                *self.region.lock().expect("assigning does not panic") = actual.to_owned();
                Err(Fault::Passing(error))
            }
            (_, fault) => Err(fault),
        }
    }

    fn region(&self) -> String {
        self.region.lock().expect("assigning does not panic").clone()
    }

    /// The scheme, the host and the path of the bucket.
    fn address(&self, region: &str) -> (&str, String, String) {
        let bucket = &self.bucket;
        match &self.endpoint {
            Some(uri) => (
                uri.scheme_str().unwrap_or_default(),
                uri.authority().map(ToString::to_string).unwrap_or_default(),
                format!("{}/{bucket}", uri.path().trim_end_matches('/')),
            ),
            // Amazon's certificate covers only one label in front of its own name.
            None if bucket.contains('.') => {
                ("https", format!("s3.{region}.amazonaws.com"), format!("/{bucket}"))
            }
            None => ("https", format!("{bucket}.s3.{region}.amazonaws.com"), String::new()),
        }
    }

    fn signed<'a>(
        &self,
        request: &Request<'a>,
        region: &str,
    ) -> io::Result<http::Request<&'a [u8]>> {
        let (scheme, host, root) = self.address(region);
        let path = format!("{root}/{}", encode_path(request.key));
        let query = encode_query(request.query);
        let mut headers = Vec::from_iter(request.range.clone().map(|range| ("range", range)));
        if let Some(keys) = self.keys()? {
            let (method, body) = (request.method.as_str(), request.body);
            let signable = Signable { method, host: &host, path: &path, query: &query, body };
            headers.extend(signable.headers(&keys, region, SystemTime::now()));
        }
        let mark = if query.is_empty() { "" } else { "?" };
        let start = http::Request::builder()
            .method(&request.method)
            .uri(format!("{scheme}://{host}{path}{mark}{query}"));
        (headers.into_iter().fold(start, |builder, (name, value)| builder.header(name, value)))
            .body(request.body)
            .map_err(|error| io::Error::other(format!("the keys or the region: {error}")))
    }

    fn keys(&self) -> io::Result<Option<Keys>> {
        let mut keys = self.keys.lock().expect("renewing does not panic");
        keys.as_mut().map(Keys::keep_fresh).transpose().map_err(io::Error::other)?;
        Ok(keys.clone())
    }

    /// Only the code and the message are shown: the rest of the document may repeat the keys.
    fn refusal(&self, status: StatusCode, document: &Element) -> Fault {
        let code = document.text("Code");
        let mut message = match code {
            "" => format!("the server answered {status}"),
            _ => format!("{code}: {}", document.text("Message")).replace(char::is_control, " "),
        };
        let kind = match status {
            StatusCode::NOT_FOUND if code != "NoSuchBucket" => ErrorKind::NotFound,
            StatusCode::FORBIDDEN => ErrorKind::PermissionDenied,
            StatusCode::RANGE_NOT_SATISFIABLE => ErrorKind::UnexpectedEof,
            _ => ErrorKind::Other,
        };
        if status == StatusCode::FORBIDDEN && matches!(self.keys(), Ok(None)) {
            message += " (there are no keys in AWS_ACCESS_KEY_ID or the AWS profile)";
        }
        let error = io::Error::new(kind, message);
        if matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
            || matches!(code, "InternalError" | "RequestTimeout" | "SlowDown")
        {
            Fault::Passing(error)
        } else {
            Fault::Lasting(error)
        }
    }
}

/// A header's text.
pub fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn parse_endpoint(text: &str) -> Result<Uri> {
    let is_usable = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    (text.parse().ok().filter(is_usable).filter(|_| !text.contains('@')))
        .context("the S3 endpoint must look like https://host[:port]")
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
fn tls_config(authorities: Option<&[u8]>) -> Result<TlsConfig> {
    let mut roots = RootCerts::WebPki;
    if let Some(pem) = authorities {
        let mut certificates = Vec::new();
        for item in tls::parse_pem(pem) {
            if let PemItem::Certificate(certificate) = item.context("the CA bundle")? {
                certificates.push(certificate);
            }
        }
        ensure!(!certificates.is_empty(), "the CA bundle holds no certificate");
        roots = RootCerts::new_with_certs(&certificates);
    }
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    Ok(TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(provider).build())
}
