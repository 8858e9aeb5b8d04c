//! Requests to an issuer, and the rules that all of them follow.

mod credentials;
mod discovery;

use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use mcp_axum_outbound::{Client, Error, Reach};
use serde_json::{Map, Value};
use url::Url;

pub use credentials::ClientCredentials;
pub(crate) use discovery::EndpointSource;
pub use discovery::IssuerMetadata;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 1024 * 1024;

pub(crate) type Object = Map<String, Value>;

/// Why an issuer gave no usable answer. It is for the log, and never quotes a reply, which could
/// echo a token.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct IssuerError(pub(crate) String);

/// Asks issuers for JSON. Clones share their connections.
#[derive(Debug, Clone)]
pub struct IssuerClient(Arc<Client>);

/// An issuer's reply, of any status.
pub struct IssuerReply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    /// The body, if it is a JSON object. Issuers label JSON with many content types.
    object: Option<Object>,
    url: String,
}

impl IssuerClient {
    /// For URLs that the operator chose. `timeout` covers one whole request.
    pub fn new(timeout: Duration) -> Self {
        Self::with_reach(Reach::Anywhere, timeout)
    }

    /// For URLs that a customer supplied. It connects only to public addresses.
    pub fn guarded(timeout: Duration) -> Self {
        Self::with_reach(Reach::Public, timeout)
    }

    fn with_reach(reach: Reach, timeout: Duration) -> Self {
        Self(Arc::new(Client::new(reach, timeout, MAX_REPLY_BYTES)))
    }

    /// Refuses a URL that this client would not call.
    pub fn check(&self, url: &str) -> Result<Url, IssuerError> {
        self.0.reach().check(url).map_err(|problem| {
            IssuerError(match Url::parse(url) {
                Err(error) => format!("{url:?} is not a URL: {error}"),
                Ok(parsed) if parsed.authority().contains('@') => problem.to_string(),
                Ok(_) => format!("{url:?}: {problem}"),
            })
        })
    }

    /// Sends a GET, with a bearer token if there is one.
    pub async fn get(&self, url: &str, token: Option<&str>) -> Result<IssuerReply, IssuerError> {
        let mut headers = headers(token.map(|token| format!("Bearer {token}")))?;
        if token.is_none() {
            headers.insert(
                ACCEPT,
                HeaderValue::from_static("application/json, application/jwk-set+json"),
            );
        }
        IssuerReply::read(url, self.0.get(url, headers).await)
    }

    /// Posts a form as `client`.
    pub async fn post(
        &self,
        url: &str,
        client: &ClientCredentials,
        form: &[(&str, &str)],
    ) -> Result<IssuerReply, IssuerError> {
        let (authorization, body) = client.authenticate(form);
        let mut headers = headers(authorization)?;
        headers.insert(
            CONTENT_TYPE,
            HeaderValue::from_static("application/x-www-form-urlencoded"),
        );
        IssuerReply::read(url, self.0.post(url, headers, body.into()).await)
    }
}

fn headers(authorization: Option<String>) -> Result<HeaderMap, IssuerError> {
    let json = HeaderValue::from_static("application/json");
    let mut headers = HeaderMap::from_iter([(ACCEPT, json)]);
    if let Some(text) = authorization {
        let mut value = HeaderValue::try_from(text)
            .map_err(|_| IssuerError("the token does not fit in a header".to_owned()))?;
        value.set_sensitive(true);
        headers.insert(AUTHORIZATION, value);
    }
    Ok(headers)
}

impl IssuerReply {
    fn read(url: &str, reply: Result<Response<Vec<u8>>, Error>) -> Result<Self, IssuerError> {
        let (head, body) = reply
            .map_err(|error| IssuerError(format!("{url}: {error}")))?
            .into_parts();
        Ok(Self {
            status: head.status,
            headers: head.headers,
            object: serde_json::from_slice(&body).ok(),
            url: url.to_owned(),
        })
    }

    /// The body's OAuth error code, whatever the status.
    pub fn error_code(&self) -> Option<&str> {
        self.object.as_ref()?.get("error")?.as_str()
    }

    /// The body of a successful reply.
    pub fn success(self) -> Result<Object, IssuerError> {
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

impl std::fmt::Debug for IssuerReply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("IssuerReply")
            .field("status", &self.status)
            .finish_non_exhaustive()
    }
}
