//! The server's own URLs.

use mcp_axum_outbound::Reach;
use url::Url;

use crate::SetupError;
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;

#[derive(Debug)]
pub(crate) struct PublicSite {
    /// An origin, with no slash at its end.
    pub(crate) issuer: String,
    pub(crate) resource: String,
    /// What the pages call the app.
    pub(crate) name: String,
    prefix: String,
}

impl PublicSite {
    pub(crate) fn new(
        origin: &str,
        resource: Option<String>,
        name: Option<String>,
        prefix: &str,
    ) -> Result<Self, SetupError> {
        let url = secure_url("origin", origin)?;
        let issuer = url.origin().ascii_serialization();
        SetupError::unless(
            url.path() == "/" && url.query().is_none() && url.fragment().is_none(),
            "origin",
            format_args!("give only {issuer}, and the endpoint's URL to `resource`"),
        )?;
        let resource = resource.unwrap_or_else(|| format!("{issuer}/mcp"));
        secure_url("resource", &resource)?;
        let prefix = prefix.trim_end_matches('/').to_owned();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-_".contains(c);
        SetupError::unless(
            (prefix.is_empty() || prefix.starts_with('/'))
                && !prefix.contains("//")
                && prefix.chars().all(is_plain),
            "path",
            "it must be a plain path, such as /oauth",
        )?;
        Ok(Self {
            issuer,
            resource,
            name: name.unwrap_or_else(|| url.authority().to_owned()),
            prefix,
        })
    }

    pub(crate) fn path(&self, endpoint: &str) -> String {
        format!("{}/{endpoint}", self.prefix)
    }

    pub(crate) fn url(&self, endpoint: &str) -> String {
        format!("{}{}", self.issuer, self.path(endpoint))
    }

    /// Refuses a request for a token for any other server (RFC 8707). A query names no other:
    /// clients repeat the URL that they were given, such as `/mcp?read_only=true`.
    pub(crate) fn check_resource(&self, params: &OAuthParams) -> Result<(), OAuthError> {
        if params.all("resource").all(|named| self.is_resource(named)) {
            return Ok(());
        }
        let description = format!("The resource must be {}.", self.resource);
        Err(OAuthError::new("invalid_target", description))
    }

    pub(crate) fn is_resource(&self, named: &str) -> bool {
        let canonical = |text: &str| {
            let mut url = Url::parse(text).ok()?;
            url.set_query(None);
            Some(url.as_str().trim_end_matches('/').to_owned())
        };
        canonical(named) == canonical(&self.resource)
    }

    /// Whether a path or a URL is on the issuer's origin.
    pub(crate) fn is_own(&self, page: &str) -> bool {
        let path = page.strip_prefix(&self.issuer).unwrap_or(page);
        path.starts_with('/')
    }
}

/// A URL with https, or with http on loopback.
pub(crate) fn secure_url(setting: &'static str, text: &str) -> Result<Url, SetupError> {
    Reach::Anywhere
        .check(text)
        .map_err(|problem| SetupError::new(setting, problem))
}
