//! The OAuth metadata that tells clients where to get a token.

use axum::Json;
use axum::routing::{MethodRouter, get};
use http::Uri;
use http::header::VARY;
use serde::Serialize;

use super::Dpop;
use crate::error::{BuildError, Challenge};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// The metadata of a protected resource (RFC 9728).
#[derive(Debug, Clone, Serialize)]
pub struct ProtectedResource {
    resource: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    authorization_servers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scopes_supported: Vec<String>,
    bearer_methods_supported: [&'static str; 1],
    #[serde(flatten)]
    pub(crate) dpop: Option<Dpop>,
    #[serde(skip)]
    grantable: Option<Vec<String>>,
    #[serde(skip)]
    url: Uri,
}

impl ProtectedResource {
    pub(crate) const ROOT_ROUTE: &str = WELL_KNOWN;

    /// Metadata for the URL that clients call, which is published exactly as given.
    pub fn new(resource: impl Into<String>) -> Result<Self, BuildError> {
        let resource = resource.into();
        let is_plain = |url: &Uri| {
            matches!(url.scheme_str(), Some("https" | "http"))
                && url
                    .authority()
                    .is_some_and(|authority| !authority.as_str().contains('@'))
                && !resource.contains(['#', '?', '{', '}'])
        };
        let url = resource.parse().ok().filter(is_plain).ok_or_else(|| {
            let problem = format!(
                "`{resource}` must be an http or https URL with no user, query or fragment"
            );
            BuildError::setting("resource", problem)
        })?;
        Ok(Self {
            resource,
            authorization_servers: Vec::new(),
            scopes_supported: Vec::new(),
            bearer_methods_supported: ["header"],
            dpop: None,
            grantable: None,
            url,
        })
    }

    /// Adds the issuer of an authorization server, which is published exactly as given.
    #[must_use]
    pub fn authorization_server(mut self, issuer: impl Into<String>) -> Self {
        self.authorization_servers.push(issuer.into());
        self
    }

    /// Adds scopes that a client should ask for at first. They also go into the 401 challenge.
    #[must_use]
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes_supported
            .extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Names every scope that a token can have, for a verifier that knows them all. An entry that
    /// needs any other is then a build error. The list is not published.
    #[must_use]
    pub fn grantable_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let all = self.grantable.get_or_insert_default();
        all.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Takes tokens with DPoP proofs, through [`Verifier::verify_bound`](super::Verifier::verify_bound).
    #[must_use]
    pub fn dpop(mut self, dpop: Dpop) -> Self {
        self.dpop = Some(dpop);
        self
    }

    pub(super) fn grantable(&self) -> Option<&[String]> {
        self.grantable.as_deref()
    }

    pub(super) fn declares_scopes(&self) -> bool {
        !self.scopes_supported.is_empty() || self.grantable().is_some_and(|all| !all.is_empty())
    }

    pub(crate) fn url(&self) -> &str {
        &self.resource
    }

    pub(crate) fn host(&self) -> &str {
        self.url.host().unwrap_or_default()
    }

    pub(crate) fn first_scopes(&self) -> String {
        Challenge::scope_list(&self.scopes_supported)
    }

    pub(crate) fn path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    /// Where RFC 9728 puts the document.
    pub(crate) fn standard_route(&self) -> String {
        format!("{WELL_KNOWN}{}", self.path())
    }

    /// The route and the public URL of the document, for an endpoint routed at `mount`.
    ///
    /// What the resource's path has in front of `mount` was added by `Router::nest` or a proxy,
    /// and every route of the endpoint is behind that prefix, this one too.
    pub(crate) fn location(&self, mount: Option<&str>) -> (String, String) {
        let prefix = self.prefix(mount);
        let route = format!("{WELL_KNOWN}{}", &self.path()[prefix.len()..]);
        let url = self.at(prefix, &route);
        (route, url)
    }

    /// The URLs that a client may have called, for a request that came to the app with the path
    /// `original` and to its route with `path`. No header has a say in them.
    pub(crate) fn public_urls(
        &self,
        mount: Option<&str>,
        original: &str,
        path: &str,
    ) -> Vec<String> {
        let is_endpoint = |mount: &str| mount.trim_end_matches('/') == path.trim_end_matches('/');
        let routed = match mount.is_some_and(is_endpoint) {
            true => self.resource.clone(),
            false => self.at(self.prefix(mount), path),
        };
        vec![routed, self.at("", original)]
    }

    fn prefix(&self, mount: Option<&str>) -> &str {
        mount
            .and_then(|mount| self.path().strip_suffix(mount.trim_end_matches('/')))
            .unwrap_or_default()
    }

    fn at(&self, prefix: &str, path: &str) -> String {
        let scheme = self.url.scheme_str().unwrap_or_default();
        let authority = self
            .url
            .authority()
            .map_or("", |authority| authority.as_str());
        format!("{scheme}://{authority}{prefix}{path}")
    }

    pub(crate) fn document<S: Clone + Send + Sync + 'static>(&self) -> MethodRouter<S> {
        let document = Json(self.clone());
        get(move || std::future::ready(([(VARY, "origin")], document.clone())))
    }
}
