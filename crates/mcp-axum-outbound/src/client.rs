use std::fmt;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use http::{HeaderMap, Method, Response, StatusCode};

use crate::resolver::{self, CheckingResolver, Lookup};
use crate::{Error, Reach, is_loopback};

/// Gives any reply that arrives whole, a redirect too. Callers bound how many requests they make.
pub struct Client {
    reach: Reach,
    timeout: Duration,
    max_reply_bytes: usize,
    pub(crate) lookup: Lookup,
    // Made at first use, so that a machine with no root certificates can still start.
    clients: [OnceLock<reqwest::Client>; 3],
}

/// How a URL is reached. Each variant has a client of its own.
#[derive(Clone, Copy, PartialEq)]
enum Transport {
    Plain,
    Tls,
    /// Through the proxy that the environment names, if it names one.
    Proxied,
}

impl Client {
    /// `timeout` covers a whole request, from the lookup to the last byte.
    pub fn new(reach: Reach, timeout: Duration, max_reply_bytes: usize) -> Self {
        Self {
            reach,
            timeout,
            max_reply_bytes,
            lookup: resolver::system(),
            clients: Default::default(),
        }
    }

    /// Where it may connect.
    pub fn reach(&self) -> Reach {
        self.reach
    }

    /// Sends a GET, and reads the whole reply.
    pub async fn get(&self, url: &str, headers: HeaderMap) -> Result<Response<Vec<u8>>, Error> {
        self.send(self.request(Method::GET, url)?.headers(headers))
            .await
    }

    /// Sends a POST, and reads the whole reply.
    pub async fn post(
        &self,
        url: &str,
        headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Response<Vec<u8>>, Error> {
        self.send(self.request(Method::POST, url)?.headers(headers).body(body))
            .await
    }

    /// Posts, and reads no more of the reply than its head.
    pub async fn deliver(
        &self,
        url: &str,
        headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<(StatusCode, HeaderMap), Error> {
        let request = self.request(Method::POST, url)?.headers(headers).body(body);
        let mut reply = request.send().await?;
        Ok((reply.status(), std::mem::take(reply.headers_mut())))
    }

    fn request(&self, method: Method, url: &str) -> Result<reqwest::RequestBuilder, Error> {
        let url = self.reach.check(url)?;
        let transport = match url.scheme() {
            "http" => Transport::Plain,
            _ if self.reach == Reach::Anywhere && !is_loopback(&url) => Transport::Proxied,
            _ => Transport::Tls,
        };
        let slot = &self.clients[transport as usize];
        let client = match slot.get() {
            Some(client) => client,
            None => {
                let client = self.build(transport)?;
                slot.get_or_init(|| client)
            }
        };
        Ok(client.request(method, url))
    }

    fn build(&self, transport: Transport) -> reqwest::Result<reqwest::Client> {
        let (reach, is_plain) = (self.reach, transport == Transport::Plain);
        let resolver = CheckingResolver {
            lookup: self.lookup.clone(),
            permits: move |address: IpAddr| {
                reach.permits(address) && (address.is_loopback() || !is_plain)
            },
        };
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("mcp-axum/", env!("CARGO_PKG_VERSION")))
            .dns_resolver(resolver)
            .redirect(reqwest::redirect::Policy::none())
            .timeout(self.timeout);
        // A proxy would resolve the name itself.
        if transport != Transport::Proxied {
            builder = builder.no_proxy();
        }
        // Strangers choose the hosts, and so would choose how many connections stay open.
        if reach != Reach::Anywhere {
            builder = builder.pool_max_idle_per_host(0).http1_only();
        }
        if is_plain {
            builder = builder.tls_certs_only([]);
        }
        builder.build()
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<Response<Vec<u8>>, Error> {
        let mut received = request.send().await?;
        let mut reply = Response::new(Vec::new());
        *reply.status_mut() = received.status();
        *reply.headers_mut() = std::mem::take(received.headers_mut());
        while let Some(chunk) = received.chunk().await? {
            if reply.body().len() + chunk.len() > self.max_reply_bytes {
                return Err(Error::TooLarge(self.max_reply_bytes));
            }
            reply.body_mut().extend_from_slice(&chunk);
        }
        Ok(reply)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("reach", &self.reach)
            .finish_non_exhaustive()
    }
}
