mod cors;
mod forwarded;
mod site;

use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::response::{IntoResponse, Response};
use futures_util::TryFutureExt;
use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Uri};
use mcp_axum_protocol::code;
use tower::{Layer, Service};

use self::forwarded::Proxies;
use self::site::{Authority, Site};
use super::ResponseFuture;
use crate::error::{BuildError, Error};
use crate::telemetry::Caller;
use crate::wire::ClientAddress;

/// Checks `Host` and `Origin` against allowlists on every method, and answers CORS for the
/// allowed origins. Anything else gets a 403.
///
/// - Loopback hosts are always allowed. The list of hosts is what stops DNS rebinding, since a
///   rebound page is same-origin.
/// - A request with no `Origin` passes, as does one from the server's own origin.
/// - There are no wildcards, and `Origin: null` never passes.
///
/// ```
/// # fn main() -> Result<(), mcp_axum::BuildError> {
/// let layer = mcp_axum::layer::OriginLayer::new()
///     .allow_host("api.example.com")?
///     .allow_origin("https://app.example.com")?;
/// # Ok(()) }
/// ```
///
/// Another loopback port is another origin. A preflight needs no token. On HTTP/2 the host is
/// `:authority`, and a request that names several hosts passes only if all are allowed.
#[derive(Debug, Clone, Default)]
pub struct OriginLayer(Arc<Settings>);

#[derive(Debug, Clone, Default)]
struct Settings {
    hosts: Vec<(String, Option<u16>)>,
    origins: Vec<String>,
    proxies: Proxies,
}

impl OriginLayer {
    /// A layer that allows loopback hosts only.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allows a host: on any port as `api.example.com`, or on one as `api.example.com:8443`.
    pub fn allow_host(mut self, host: &str) -> Result<Self, BuildError> {
        let Authority { host, port } = Authority::parse(host.trim()).ok_or_else(|| {
            let problem = format!("`{host}` must be one host, such as `api.example.com` or `[::1]:8443`, with no scheme, path or wildcard");
            BuildError::setting("allow_host", problem)
        })?;
        Arc::make_mut(&mut self.0)
            .hosts
            .push((host.to_owned(), port));
        Ok(self)
    }

    /// Allows pages at an origin, such as `https://app.example.com`, and answers CORS for them.
    pub fn allow_origin(mut self, origin: &str) -> Result<Self, BuildError> {
        let site = Site::parse(origin.trim()).ok_or_else(|| {
            let problem = format!("`{origin}` must be one origin, such as `https://app.example.com`, with no path or wildcard");
            BuildError::setting("allow_origin", problem)
        })?;
        Arc::make_mut(&mut self.0).origins.push(site.canonical());
        Ok(self)
    }

    /// Believes `X-Forwarded-Host` and `X-Forwarded-For` from peers at an address, or in a
    /// network such as `10.0.0.0/8`. The forwarded host is then checked in place of `Host`. The
    /// server must supply `ConnectInfo<SocketAddr>`.
    pub fn trust_proxy(mut self, network: &str) -> Result<Self, BuildError> {
        let text = network.trim();
        let network = text
            .parse()
            .or_else(|_| text.parse::<IpAddr>().map(Into::into))
            .map_err(|_| {
                BuildError::setting(
                    "trust_proxy",
                    format!("`{text}` must be an IP address, or a network such as `10.0.0.0/8`"),
                )
            })?;
        Arc::make_mut(&mut self.0).proxies.0.push(network);
        Ok(self)
    }

    /// The address of a request's client, behind any proxies that this layer trusts.
    pub fn client_address(&self, request: &Parts) -> Option<ClientAddress> {
        let forwarded = self.0.proxies.client(&request.headers, &request.extensions);
        forwarded.or_else(|| ClientAddress::find(&request.extensions))
    }

    pub(crate) fn public_host(&self) -> Option<&str> {
        self.0
            .hosts
            .iter()
            .map(|(host, _)| host.as_str())
            .find(|host| !Authority { host, port: None }.is_loopback())
    }
}

impl Settings {
    /// Notes the client behind a trusted proxy, and gives the request's `Origin` if that is another,
    /// allowed one.
    fn check<B>(&self, request: &mut Request<B>) -> Result<Option<HeaderValue>, Error> {
        let client = self.proxies.client(request.headers(), request.extensions());
        client.map(|client| request.extensions_mut().insert(client));
        let host = self.check_hosts(request.uri(), request.headers(), client.is_some())?;
        let mut cross_origin = None;
        for origin in request.headers().get_all(ORIGIN) {
            match Site::parse(text(origin)) {
                Some(site) if self.origins.contains(&site.canonical()) => {
                    cross_origin = request.headers().get(ORIGIN).cloned();
                }
                Some(site) if site.is_served_by(host) => {}
                _ => return Err(not_allowed("origin", text(origin))),
            }
        }
        Ok(cross_origin)
    }

    fn check_hosts<'a>(
        &self,
        uri: &'a Uri,
        headers: &'a HeaderMap,
        via_proxy: bool,
    ) -> Result<Authority<'a>, Error> {
        if via_proxy
            && let Some(host) = forwarded::last_to_first(headers, "x-forwarded-host").next()
        {
            return self.check_host(host);
        }
        // HTTP/2 has the host in the URI. Where a request names several, all must be allowed.
        let in_uri = uri.authority().map(|authority| authority.as_str());
        let mut in_header = headers.get_all(HOST).into_iter().map(text);
        let first = in_uri.or_else(|| in_header.next()).ok_or_else(|| {
            Error::refusal(
                "host",
                StatusCode::FORBIDDEN,
                code::FORBIDDEN,
                "the request has no Host header",
            )
        })?;
        for further in in_header {
            self.check_host(further)?;
        }
        self.check_host(first)
    }

    fn check_host<'a>(&self, text: &'a str) -> Result<Authority<'a>, Error> {
        let is_listed = |sent: &Authority<'_>| {
            self.hosts.iter().any(|(host, port)| {
                sent.has_host(host)
                    && (port.is_none()
                        || *port == sent.port
                        || (sent.port.is_none() && matches!(port, Some(80 | 443))))
            })
        };
        Authority::parse(text)
            .filter(|sent| is_listed(sent) || sent.is_loopback())
            .ok_or_else(|| not_allowed("host", text))
    }
}

fn text(value: &HeaderValue) -> &str {
    value.to_str().map_or("(not ASCII)", str::trim_ascii)
}

fn not_allowed(what: &'static str, value: &str) -> Error {
    let message = format!(
        "the {what} `{value}` is not allowed; the server can allow it with the `allow_{what}` setting"
    );
    Error::refusal(what, StatusCode::FORBIDDEN, code::FORBIDDEN, message)
}

impl<S> Layer<S> for OriginLayer {
    type Service = Origin<S>;

    fn layer(&self, inner: S) -> Origin<S> {
        Origin {
            inner,
            layer: self.clone(),
        }
    }
}

/// The service of [`OriginLayer`].
#[derive(Debug, Clone)]
pub struct Origin<S> {
    inner: S,
    layer: OriginLayer,
}

impl<S, B> Service<Request<B>> for Origin<S>
where
    S: Service<
            Request<B>,
            Response: IntoResponse + 'static,
            Error: 'static,
            Future: Send + 'static,
        >,
{
    type Response = Response;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future, S::Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        match self.layer.0.check(&mut request) {
            Ok(None) => ResponseFuture::passed(self.inner.call(request)),
            Ok(Some(origin)) if request.method() == Method::OPTIONS => {
                ResponseFuture::ready(cors::preflight(origin, request.headers()))
            }
            Ok(Some(origin)) => {
                let share = |reply: S::Response| cors::share(origin, reply.into_response());
                ResponseFuture::boxed(self.inner.call(request).map_ok(share))
            }
            Err(error) => {
                ResponseFuture::ready(Caller::of(request.extensions()).refuse(&error, None))
            }
        }
    }
}
