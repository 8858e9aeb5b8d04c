//! Requests to an issuer, and the rules that all of them follow.

mod credentials;
mod discovery;

use std::error::Error;
use std::time::Duration;

use http::header::ACCEPT;
use http::{HeaderMap, StatusCode};
use serde_json::{Map, Value};
use url::{Host, Url};

pub use credentials::ClientCredentials;
pub(crate) use discovery::EndpointSource;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 1024 * 1024;

pub(crate) type Object = Map<String, Value>;

/// Why an issuer gave no usable answer. It never quotes a reply, which could echo a token.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub(crate) struct IssuerError(pub(crate) String);

/// A URL that is safe to call, with a client that is set up for it.
#[derive(Clone)]
pub(crate) struct IssuerEndpoint {
    url: Url,
    client: reqwest::Client,
}

pub(crate) struct IssuerReply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    /// The body, if it is a JSON object. Issuers label JSON with many content types.
    pub(crate) object: Option<Object>,
    url: Url,
}

impl IssuerEndpoint {
    pub(crate) fn new(text: &str, timeout: Duration) -> Result<Self, IssuerError> {
        let url = Url::parse(text)
            .map_err(|error| IssuerError(format!("{text:?} is not a URL: {error}")))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(IssuerError(
                "the URL must not hold a user name or password".to_owned(),
            ));
        }
        let mut client = reqwest::Client::builder()
            .user_agent(concat!("mcp-axum-oauth/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .timeout(timeout);
        match url.scheme() {
            "https" => {}
            // Plain HTTP has to work on a machine with no root certificates.
            "http" if is_loopback(&url) => client = client.tls_certs_only([]),
            _ => {
                return Err(IssuerError(format!(
                    "{text:?} must use https, or http on loopback"
                )));
            }
        }
        if is_loopback(&url) {
            client = client.no_proxy();
        }
        let client = client.build().map_err(|error| failure(&url, error))?;
        Ok(Self { url, client })
    }

    pub(crate) async fn get(&self) -> Result<IssuerReply, IssuerError> {
        self.send(self.client.get(self.url.clone())).await
    }

    pub(crate) async fn post(
        &self,
        client: &ClientCredentials,
        form: Vec<(&str, &str)>,
    ) -> Result<IssuerReply, IssuerError> {
        self.send(client.submit(self.client.post(self.url.clone()), form))
            .await
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<IssuerReply, IssuerError> {
        let request = request.header(ACCEPT, "application/json, application/jwk-set+json");
        let mut response = request
            .send()
            .await
            .map_err(|error| failure(&self.url, error))?;
        let mut body = Vec::new();
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| failure(&self.url, error))?
        {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(IssuerError(format!(
                    "{} sent more than {MAX_REPLY_BYTES} bytes",
                    self.url
                )));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(IssuerReply {
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            object: serde_json::from_slice(&body).ok(),
            url: self.url.clone(),
        })
    }
}

impl IssuerReply {
    /// The body of a successful reply.
    pub(crate) fn success(self) -> Result<Object, IssuerError> {
        let Self { url, status, .. } = self;
        if status.is_redirection() {
            return Err(IssuerError(format!(
                "{url} answered {status}, and redirects are not followed"
            )));
        }
        if !status.is_success() {
            return Err(IssuerError(format!("{url} answered {status}")));
        }
        self.object
            .ok_or_else(|| IssuerError(format!("{url} did not answer with a JSON object")))
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// reqwest's own message leaves out the cause, such as a refused connection or a bad certificate.
fn failure(url: &Url, error: reqwest::Error) -> IssuerError {
    let outermost: &dyn Error = &error;
    let cause = std::iter::successors(Some(outermost), |&error| error.source()).last();
    IssuerError(format!("{url}: {}", cause.unwrap_or(outermost)))
}
