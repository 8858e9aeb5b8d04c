//! Checks the settings, and turns them into a verifier.

use std::sync::Arc;
use std::time::Duration;

use mcp_axum::auth::{Dpop, ProtectedResource};

use crate::cache::TokenCache;
use crate::dpop::dpop;
use crate::introspection::Introspector;
use crate::issuer::strings;
use crate::issuer_http::{EndpointSource, IssuerClient};
use crate::keys::{self, IssuerKeys, RemoteKeys, USABLE, VerifyingKey};
use crate::oauth::TrustedIssuer;
use crate::scopes::{self, Implications};
use crate::{Issuer, OAuth, SetupError, audience};

const MAX_CACHE_SIZE: usize = 1 << 24;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// The settings of an [`OAuth`] verifier.
///
/// ```no_run
/// # async fn run() -> Result<(), mcp_axum_oauth::SetupError> {
/// use mcp_axum_oauth::{Issuer, OAuth};
///
/// let oauth = OAuth::builder("https://api.example.com/mcp")
///     .issuer(Issuer::new("https://auth.example.com").tenant_claim("org_id"))
///     .scopes(["orders:read"])
///     .implies("orders:write", ["orders:read"])
///     .build()
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct OAuthBuilder {
    resource: String,
    issuers: Vec<Issuer>,
    scopes: Vec<String>,
    implications: Implications,
    cache_size: usize,
    dpop: Option<Dpop>,
}

impl OAuthBuilder {
    pub(crate) fn new(resource: String) -> Self {
        Self {
            resource,
            issuers: Vec::new(),
            scopes: Vec::new(),
            implications: Implications::default(),
            cache_size: 16_384,
            dpop: Some(dpop()),
        }
    }

    /// Adds an issuer. A JWT's `iss` chooses among them, and each has its own keys and rules.
    pub fn issuer(mut self, issuer: Issuer) -> Self {
        self.issuers.push(issuer);
        self
    }

    /// Adds scopes that clients should ask for at first. They go into the metadata and the 401
    /// challenge, and are not enforced. Leave out those that a client can step up to.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes.extend(strings(scopes));
        self
    }

    /// Gives whoever has `scope` the `implied` scopes too, and those that they imply.
    pub fn implies(
        mut self,
        scope: impl Into<String>,
        implied: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.implications.add(scope.into(), strings(implied));
        self
    }

    /// How many verified tokens are kept at most. The default is 16,384, and 0 keeps none.
    pub fn cache_size(mut self, tokens: usize) -> Self {
        self.cache_size = tokens;
        self
    }

    /// Has the endpoint refuse every token that does not come with a DPoP proof.
    pub fn require_dpop(mut self) -> Self {
        self.dpop = Some(dpop().required());
        self
    }

    /// Turns DPoP off. It is then not advertised, and bound tokens are refused.
    pub fn without_dpop(mut self) -> Self {
        self.dpop = None;
        self
    }

    /// Checks the settings, and fetches each issuer's metadata and keys.
    pub async fn build(self) -> Result<OAuth, SetupError> {
        let oauth = self.build_lazy()?;
        for issuer in oauth.trusted() {
            issuer.connect().await.map_err(|failure| {
                SetupError::new(format_args!("issuer {}: {failure}", issuer.claims.issuer))
            })?;
        }
        Ok(oauth)
    }

    /// Checks the settings, and leaves each issuer alone until its first token comes. The server
    /// can then start during an outage, but a mistyped issuer shows only as 503s and in the log.
    pub fn build_lazy(self) -> Result<OAuth, SetupError> {
        self.check()?;
        let mut metadata = ProtectedResource::new(&self.resource)
            .map_err(SetupError::new)?
            .scopes(self.scopes);
        metadata = self
            .dpop
            .into_iter()
            .fold(metadata, ProtectedResource::dpop);
        let mut advertised = Vec::new();
        for issuer in &self.issuers {
            let url = issuer.advertised.as_ref().unwrap_or(&issuer.claims.issuer);
            if !advertised.contains(&url) {
                advertised.push(url);
                metadata = metadata.authorization_server(url);
            }
        }
        let issuers = self.issuers.into_iter().map(|mut issuer| {
            issuer
                .claims
                .audiences
                .push(audience::canonical(&self.resource));
            issuer.claims.implications = self.implications.clone();
            trust(issuer)
        });
        Ok(OAuth::new(
            metadata,
            issuers.collect::<Result<_, _>>()?,
            TokenCache::new(self.cache_size),
        ))
    }

    fn check(&self) -> Result<(), SetupError> {
        scopes::check_names("scopes", &self.scopes)?;
        self.implications.check()?;
        refuse(
            self.cache_size > MAX_CACHE_SIZE,
            "cache_size",
            &format!("the most is {MAX_CACHE_SIZE}"),
        )?;
        refuse(self.issuers.is_empty(), "issuer", "add at least one")?;
        for (position, issuer) in self.issuers.iter().enumerate() {
            let name = &issuer.claims.issuer;
            let is_repeat = self.issuers[..position]
                .iter()
                .any(|earlier| earlier.claims.issuer == *name);
            refuse(is_repeat, "issuer", &format!("{name} is given twice"))?;
        }
        let introspecting = self
            .issuers
            .iter()
            .filter(|issuer| issuer.introspection.is_some());
        refuse(
            introspecting.count() > 1,
            "introspection",
            "only one issuer can have it, or each would be sent the other's tokens",
        )
    }
}

fn trust(issuer: Issuer) -> Result<TrustedIssuer, SetupError> {
    for (position, setter) in issuer.given.iter().enumerate() {
        refuse(
            issuer.given[..position].contains(setter),
            setter,
            "it is given twice for one issuer, and the second call would replace the first; make it one call",
        )?;
    }
    let claims = &issuer.claims;
    refuse(
        claims.issuer.is_empty() || claims.issuer.trim() != claims.issuer,
        "issuer",
        "it is empty, or has space around it",
    )?;
    refuse(
        claims.audiences.iter().any(String::is_empty),
        "audiences",
        "one is empty",
    )?;
    refuse(
        claims.clients.as_ref().is_some_and(Vec::is_empty),
        "clients",
        "give at least one",
    )?;
    refuse(
        claims.subject_claims.as_ref().is_some_and(Vec::is_empty),
        "subject_claims",
        "give at least one",
    )?;
    refuse(
        claims.audience_optional && claims.clients.is_none(),
        "allow_missing_audience",
        "set `clients` too, or tokens meant for any other service would be accepted",
    )?;
    refuse(
        issuer.header.algorithms.is_empty(),
        "algorithms",
        "give at least one",
    )?;
    refuse(
        issuer.timing.interval < SHORTEST_INTERVAL,
        "refresh_interval",
        "the least is 100 ms",
    )?;
    refuse(
        issuer.timeout.is_zero(),
        "timeout",
        "it must be more than zero",
    )?;
    let client = issuer
        .client
        .clone()
        .unwrap_or_else(|| IssuerClient::new(issuer.timeout));
    let keys = key_source(&issuer, client.clone())?;
    let introspector = issuer
        .introspection
        .map(|settings| Introspector::new(&claims.issuer, settings, client, issuer.timeout))
        .transpose()?;
    Ok(TrustedIssuer {
        claims: issuer.claims,
        header: issuer.header,
        keys,
        introspector,
    })
}

fn key_source(issuer: &Issuer, client: IssuerClient) -> Result<Option<IssuerKeys>, SetupError> {
    let fixed = fixed_keys(issuer)?;
    if issuer
        .introspection
        .as_ref()
        .is_some_and(|settings| settings.including_jwts)
    {
        refuse(
            !fixed.is_empty() || issuer.jwks_url.is_some(),
            "including_jwts",
            "it uses no keys, so give none",
        )?;
        return Ok(None);
    }
    if !fixed.is_empty() {
        refuse(
            issuer.jwks_url.is_some(),
            "jwks_url",
            "give either a URL or fixed keys",
        )?;
        return Ok(Some(IssuerKeys::Fixed(fixed)));
    }
    let location = EndpointSource::new(
        &issuer.claims.issuer,
        "jwks_uri",
        "jwks_url",
        issuer.jwks_url.as_deref(),
        client,
    )?;
    Ok(Some(IssuerKeys::Remote(RemoteKeys::new(
        location,
        issuer.timing,
    ))))
}

fn fixed_keys(issuer: &Issuer) -> Result<Vec<Arc<VerifyingKey>>, SetupError> {
    let mut fixed = Vec::new();
    for json in &issuer.key_sets {
        let keys = serde_json::from_str(json)
            .ok()
            .and_then(|set| keys::parse_set(&set))
            .unwrap_or_default();
        refuse(
            keys.is_empty(),
            "jwks",
            &format!("it must be a JSON object whose `keys` hold {USABLE}"),
        )?;
        fixed.extend(keys);
    }
    for pem in &issuer.pem_keys {
        refuse(
            pem.contains("PRIVATE KEY"),
            "public_key_pem",
            "this is a private key; give its public half",
        )?;
        refuse(
            pem.matches("-----BEGIN").count() > 1,
            "public_key_pem",
            "give one key in each call",
        )?;
        let key = VerifyingKey::from_pem(pem).ok_or_else(|| {
            SetupError::setting(
                "public_key_pem",
                format_args!("it must be the PEM of {USABLE}"),
            )
        })?;
        fixed.push(Arc::new(key));
    }
    Ok(fixed)
}

fn refuse(is_wrong: bool, setting: &str, problem: &str) -> Result<(), SetupError> {
    if is_wrong {
        Err(SetupError::setting(setting, problem))
    } else {
        Ok(())
    }
}
