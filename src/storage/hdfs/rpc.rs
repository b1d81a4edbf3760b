//! Blocking calls to a Hadoop server, or to whichever of several is active.

use std::io::{self, ErrorKind};
use std::sync::LazyLock;

use hadoop_native::HadoopError;
use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use hadoop_native::security::KerberosServerPrincipal;
use hadoop_native::security::user::Token;
use prost::Message;
use tokio::runtime::{Builder, Runtime};

use super::{Site, io_error};

const CONNECT_TIMEOUT_MILLIS: &str = "5000";
const STANDBY: &str = "org.apache.hadoop.ipc.StandbyException";

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a thread can start")
});

/// Whom to call, and how to prove who calls.
#[derive(Clone)]
pub struct Server {
    /// The Java interface that it implements.
    pub protocol: &'static str,
    /// `host:port` of it and its standbys.
    pub addresses: Vec<String>,
    /// The property that names its Kerberos principal.
    pub principal: &'static str,
    /// The kind and the service of a token to look for in the user's token file.
    pub delegation: (&'static str, String),
    /// A token to use instead of the user's own credentials.
    pub token: Option<Token>,
}

/// A connection that is made when needed, and made again when it breaks.
pub struct Channel {
    server: Server,
    user: Option<String>,
    config: Configuration,
    connection: Option<RpcConnection<()>>,
}

impl Channel {
    /// Makes no connection yet.
    pub fn new(site: &Site, server: Server) -> io::Result<Self> {
        let mut properties = site.properties();
        properties
            .entry("ipc.client.connect.timeout".into())
            .or_insert(CONNECT_TIMEOUT_MILLIS.into());
        let config = Configuration::new(None, Some(properties)).map_err(io::Error::other)?;
        Ok(Self { server, user: site.claimed_user(), config, connection: None })
    }

    /// The address that is tried first: the one that answered last.
    #[cfg(feature = "yarn")]
    pub fn address(&self) -> &str {
        &self.server.addresses[0]
    }

    /// Uses another token for future connections.
    #[cfg(feature = "yarn")]
    pub fn set_token(&mut self, token: Token) {
        self.server.token = Some(token);
    }

    /// Calls a method that is safe to repeat, on one address after another until one is active.
    ///
    /// If none is, the error's kind is [`ErrorKind::NotConnected`].
    pub fn call<A: Message + Default>(
        &mut self,
        method: &str,
        request: &impl Message,
    ) -> io::Result<A> {
        let request = request.encode_length_delimited_to_vec();
        let mut faults = Vec::new();
        // The server may have closed an idle connection, which says nothing about the server.
        for _ in 0..self.server.addresses.len() + usize::from(self.connection.is_some()) {
            let fault = match RUNTIME.block_on(self.try_once(method, &request)) {
                Ok(answer) => return Ok(answer),
                Err(HadoopError::IOError(error)) => error.to_string(),
                Err(HadoopError::RPCError(class, _) | HadoopError::FatalRPCError(class, _))
                    if class == STANDBY =>
                {
                    "it is on standby".to_owned()
                }
                Err(error) => return Err(io_error(error.into())),
            };
            faults.push(format!("{}: {fault}", self.server.addresses[0]));
            self.connection = None;
            self.server.addresses.rotate_left(1);
        }
        faults.dedup();
        Err(io::Error::new(ErrorKind::NotConnected, faults.join("; ")))
    }

    async fn try_once<A: Message + Default>(
        &mut self,
        method: &str,
        request: &[u8],
    ) -> Result<A, HadoopError> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let answer = self.connection.insert(connection).call(method, request).await;
        Ok(A::decode_length_delimited(answer.map_err(|error| error.into_error())?)?)
    }

    async fn connect(&self) -> Result<RpcConnection<()>, HadoopError> {
        let Server { protocol, addresses, principal, delegation, token } = &self.server;
        let principal = self.config.get(principal).map(str::to_owned);
        let settings = RpcConnectionSettings {
            protocol,
            token_kind: delegation.0,
            token_service: &delegation.1,
            token_service_aliases: &[self.config.token_service(&addresses[0])],
            token: token.clone(),
            effective_user: self.user.clone().filter(|_| token.is_none()),
            auth: None,
            server_principal: principal.map(KerberosServerPrincipal::Configured),
        };
        RpcConnection::connect(&addresses[0], settings, None, &self.config, RUNTIME.handle()).await
    }
}

/// What a server threw.
#[derive(Debug, thiserror::Error)]
#[error("{class}: {message}")]
pub struct Exception {
    /// The Java class, without its package.
    pub class: String,
    message: String,
}

impl Exception {
    /// Keeps the first line of `text`, since a stack trace follows it.
    pub fn new(class: &str, text: &str) -> Self {
        Self {
            class: class.rsplit(['.', '$']).next().unwrap_or_default().to_owned(),
            message: text.lines().next().unwrap_or_default().replace(char::is_control, " "),
        }
    }
}
