//! The settings of one issuer.

use std::time::Duration;

use serde_json::Value;

use crate::claims::ClaimRules;
use crate::issuer_http::{DEFAULT_TIMEOUT, IssuerClient};
use crate::jwt::HeaderRules;
use crate::keys::RefreshTiming;
use crate::{Algorithm, Introspection, audience};

/// An authorization server whose tokens are accepted, and how to read them.
///
/// A claim name that starts with `/` is a JSON pointer, such as `/realm_access/roles`.
///
/// ```
/// use mcp_axum_oauth::Issuer;
///
/// let issuer = Issuer::new("https://example.eu.auth0.com/").tenant_claim("org_id");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Issuer {
    pub(crate) claims: ClaimRules,
    pub(crate) header: HeaderRules,
    pub(crate) advertised: Option<String>,
    pub(crate) jwks_url: Option<String>,
    pub(crate) key_sets: Vec<String>,
    pub(crate) pem_keys: Vec<String>,
    pub(crate) timing: RefreshTiming,
    pub(crate) timeout: Duration,
    pub(crate) client: Option<IssuerClient>,
    pub(crate) introspection: Option<Introspection>,
    /// The calls of setters whose second call would undo the first.
    pub(crate) given: Vec<&'static str>,
}

pub(crate) fn strings(
    items: impl IntoIterator<Item = impl Into<String>>,
) -> impl Iterator<Item = String> {
    items.into_iter().map(Into::into)
}

impl Issuer {
    /// An issuer whose keys are found by discovery. `issuer` must equal the `iss` of its tokens
    /// exactly, a trailing slash included.
    pub fn new(issuer: impl Into<String>) -> Self {
        Self {
            claims: ClaimRules::new(issuer.into()),
            header: HeaderRules {
                algorithms: Algorithm::ALL.into(),
                required_type: None,
            },
            advertised: None,
            jwks_url: None,
            key_sets: Vec::new(),
            pem_keys: Vec::new(),
            timing: RefreshTiming::default(),
            timeout: DEFAULT_TIMEOUT,
            client: None,
            introspection: None,
            given: Vec::new(),
        }
    }

    /// Sends clients to another authorization server URL than the one in `iss`. Clients may refuse
    /// it unless the metadata there has exactly this URL as its `issuer`.
    pub fn advertise_as(mut self, url: impl Into<String>) -> Self {
        self.given.push("advertise_as");
        self.advertised = Some(url.into());
        self
    }

    /// Fetches the keys from this URL in place of discovery.
    pub fn jwks_url(mut self, url: impl Into<String>) -> Self {
        self.given.push("jwks_url");
        self.jwks_url = Some(url.into());
        self
    }

    /// Adds fixed keys, from the JSON of a key set, in place of discovery.
    pub fn jwks(mut self, json: impl Into<String>) -> Self {
        self.key_sets.push(json.into());
        self
    }

    /// Adds a fixed public key in PEM form, in place of discovery.
    pub fn public_key_pem(mut self, pem: impl Into<String>) -> Self {
        self.pem_keys.push(pem.into());
        self
    }

    /// Accepts only these algorithms. The default is every [`Algorithm`].
    pub fn algorithms(mut self, algorithms: impl IntoIterator<Item = Algorithm>) -> Self {
        self.given.push("algorithms");
        self.header.algorithms = algorithms.into_iter().collect();
        self
    }

    /// Requires this `typ` in a JWT's header, usually `at+jwt`. Many issuers do not set it, so
    /// the default refuses only a type that is not one of an access token, such as `logout+jwt`.
    pub fn require_type(mut self, typ: impl Into<String>) -> Self {
        self.given.push("require_type");
        self.header.required_type = Some(typ.into());
        self
    }

    /// How often the keys are fetched in the background, and so how long a key works after the
    /// issuer withdraws it. The default is 5 minutes.
    pub fn refresh_interval(mut self, interval: Duration) -> Self {
        self.timing.interval = interval;
        self
    }

    /// The least time between fetches that tokens with unknown keys cause. In between, such a
    /// token gets a 503, so that its client keeps it. The default is 5 seconds.
    pub fn refresh_cooldown(mut self, cooldown: Duration) -> Self {
        self.timing.cooldown = cooldown;
        self
    }

    /// Has a token with an unknown key wait for the end of the cooldown, in place of the 503.
    pub fn wait_out_cooldown(mut self) -> Self {
        self.timing.waits = true;
        self
    }

    /// How long known keys stay in use once a refresh is due and keeps failing. After that, the
    /// answer is 503. The default is 1 hour.
    pub fn outage_grace(mut self, grace: Duration) -> Self {
        self.timing.outage_grace = grace;
        self
    }

    /// The time limit of each request to the issuer. The default is 5 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sends the requests through this client, with its time limit. For an issuer that a customer
    /// named, give a [guarded](IssuerClient::guarded) one.
    pub fn through(mut self, client: IssuerClient) -> Self {
        self.client = Some(client);
        self
    }

    /// Sends tokens that are not JWTs to this issuer to be checked. Only one issuer can have this,
    /// since an opaque token does not say whose it is.
    pub fn introspection(mut self, introspection: Introspection) -> Self {
        self.given.push("introspection");
        self.introspection = Some(introspection);
        self
    }

    /// Accepts these audiences as well as the resource URL. Each must name this server alone.
    pub fn audiences(mut self, audiences: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.claims
            .audiences
            .extend(strings(audiences).map(|name| audience::canonical(&name)));
        self
    }

    /// Accepts only tokens of these clients.
    pub fn clients(mut self, clients: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.claims
            .clients
            .get_or_insert_default()
            .extend(strings(clients));
        self
    }

    /// Accepts tokens with no `aud`, for an issuer that cannot set one. It needs
    /// [`clients`](Self::clients), and those clients must get tokens for this server alone. A
    /// token with another audience is still refused.
    pub fn allow_missing_audience(mut self) -> Self {
        self.claims.audience_optional = true;
        self
    }

    /// Requires a claim to be `value`, or a list that holds it.
    pub fn require_claim(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.claims.required.push((name.into(), value.into()));
        self
    }

    /// Accepts tokens that are bound to a key (`cnf`) as bearer tokens, with no proof. Use this only
    /// behind a gateway that checks the proof or the client certificate.
    pub fn allow_bound_tokens(mut self) -> Self {
        self.claims.allow_bound = true;
        self
    }

    /// Reads the subject from the first of these claims that a token has.
    ///
    /// The default is `sub`, or the client when introspection gives neither `sub` nor `username`.
    pub fn subject_claims(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.given.push("subject_claims");
        self.claims.subject_claims = Some(strings(names).collect());
        self
    }

    /// Reads the client from the first of these claims that a token has. The default is
    /// `client_id`, `azp`, `appid` and `cid`.
    pub fn client_claims(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.given.push("client_claims");
        self.claims.client_claims = strings(names).collect();
        self
    }

    /// Reads scopes from all of these claims, each a list or a string with spaces between scopes.
    /// The default is `scope` and `scp`.
    pub fn scope_claims(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.given.push("scope_claims");
        self.claims.scope_claims = strings(names).collect();
        self
    }

    /// Puts `prefix` in front of each scope of a token, for an issuer such as Entra that is asked
    /// for `https://api.example.com/mcp/orders.read` and writes `orders.read`.
    pub fn scope_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.claims.scope_prefix = prefix.into();
        self
    }

    /// Reads the tenant from this claim. A token without the claim has no tenant.
    pub fn tenant_claim(mut self, name: impl Into<String>) -> Self {
        self.given.push("tenant_claim");
        self.claims.tenant_claim = Some(name.into());
        self
    }
}

// Leaves out the key texts, in case one is a private key given by mistake.
impl std::fmt::Debug for Issuer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Issuer")
            .field("claims", &self.claims)
            .field("header", &self.header)
            .finish_non_exhaustive()
    }
}
