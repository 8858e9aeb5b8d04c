//! Trading the caller's token for one that another service accepts (RFC 8693).

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderValue, StatusCode};
use mcp_axum::Error;
use mcp_axum::auth::Principal;
use moka::future::Cache;
use serde_json::Value;

use crate::issuer::strings;
use crate::issuer_http::{DEFAULT_TIMEOUT, EndpointSource, IssuerClient, IssuerReply, Object};
use crate::verified::time_left;
use crate::{ClientCredentials, SetupError, SubjectToken, scopes};

const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
const SERVICE: &str = "the authorization server";
const CACHE_SIZE: u64 = 10_000;
/// A token leaves the cache this long before it expires, so that it is still good on arrival.
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);
const LONGEST_KEPT: Duration = Duration::from_secs(3600);
/// The codes of RFC 6749 and RFC 8693 that blame the caller, and those that blame the settings.
const CALLER_ERRORS: [&str; 3] = ["invalid_grant", "invalid_request", "access_denied"];
const SETUP_ERRORS: [&str; 5] = [
    "invalid_client",
    "invalid_scope",
    "invalid_target",
    "unauthorized_client",
    "unsupported_grant_type",
];

/// Gets tokens for one downstream service, each in the name of the caller. Clones share a cache.
///
/// ```no_run
/// use axum::extract::State;
/// use mcp_axum::Error;
/// use mcp_axum_oauth::{ClientCredentials, SubjectToken, TokenExchange};
///
/// async fn invoices(State(billing): State<TokenExchange>, caller: SubjectToken) -> Result<(), Error> {
///     let authorization = billing.token(&caller).await?.header_value();
///     // Call the billing service with it.
///     Ok(())
/// }
///
/// # async fn run(secret: String) -> Result<(), mcp_axum_oauth::SetupError> {
/// let client = ClientCredentials::basic("orders", secret);
/// let billing = TokenExchange::builder("https://auth.example.com", client).audience("billing").build()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct TokenExchange(Arc<ExchangeState>);

struct ExchangeState {
    settings: TokenExchangeBuilder,
    location: EndpointSource,
    tokens: Cache<CacheKey, DownstreamToken>,
}

/// The settings of a [`TokenExchange`].
#[derive(Debug, Clone)]
#[must_use]
pub struct TokenExchangeBuilder {
    issuer: String,
    client: ClientCredentials,
    url: Option<String>,
    targets: Vec<(&'static str, String)>,
    scopes: Vec<String>,
    timeout: Duration,
}

/// A token for a downstream service. `Debug` does not show it.
#[derive(Debug, Clone)]
pub struct DownstreamToken {
    header: HeaderValue,
    keep_for: Duration,
}

/// Client and scopes count too, or a weak token would get what a strong one was given.
#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    subject: String,
    tenant: Option<String>,
    is_machine: bool,
    client: Option<String>,
    scopes: Vec<String>,
}

impl TokenExchange {
    /// Starts the settings for exchanging the tokens of `issuer`, which knows this server as
    /// `client`.
    pub fn builder(issuer: impl Into<String>, client: ClientCredentials) -> TokenExchangeBuilder {
        TokenExchangeBuilder {
            issuer: issuer.into(),
            client,
            url: None,
            targets: Vec::new(),
            scopes: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
        }
    }

    /// A token in the caller's name, from the cache or the issuer.
    ///
    /// The issuer's refusal of this caller is a tool error, and an outage is one that says to
    /// retry. A caller of another issuer is refused, and that caller's token is sent nowhere.
    pub async fn token(&self, caller: &SubjectToken) -> Result<DownstreamToken, Error> {
        let ExchangeState {
            settings, tokens, ..
        } = &*self.0;
        let who = &caller.principal;
        if who.issuer() != settings.issuer {
            return Err(Error::invalid(
                "this operation is not available with a token from your issuer",
            ));
        }
        let key = CacheKey {
            subject: who.subject().to_owned(),
            tenant: who.tenant().map(str::to_owned),
            is_machine: who.is_machine(),
            client: who.client().map(str::to_owned),
            scopes: strings(who.scopes()).collect(),
        };
        tokens
            .try_get_with(key, self.exchange(who, caller.secret()?))
            .await
            .map_err(Arc::unwrap_or_clone)
    }

    async fn exchange(
        &self,
        who: &Principal,
        subject_token: &str,
    ) -> Result<DownstreamToken, Error> {
        let ExchangeState {
            settings, location, ..
        } = &*self.0;
        let scope = settings.scopes.join(" ");
        let mut form = vec![
            ("grant_type", GRANT_TYPE),
            ("subject_token", subject_token),
            ("subject_token_type", ACCESS_TOKEN),
            ("requested_token_type", ACCESS_TOKEN),
        ];
        form.extend(
            settings
                .targets
                .iter()
                .map(|(name, value)| (*name, value.as_str())),
        );
        form.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
        let request = location.post(&settings.client, &form);
        let outage = |cause: &dyn fmt::Display| {
            let issuer = settings.issuer.as_str();
            mcp_axum::host::warn_repeated(
                "token exchange failed",
                &format_args!("{issuer}: {cause}"),
            );
            Error::unavailable(SERVICE, None)
        };
        let reply = tokio::time::timeout(settings.timeout, request)
            .await
            .map_err(|late| outage(&late))?
            .map_err(|failure| outage(&failure))?;
        if reply.status.is_server_error() && reply.status != StatusCode::SERVICE_UNAVAILABLE {
            return Err(outage(&reply.status));
        }
        if !reply.status.is_success() {
            return Err(refusal(&reply));
        }
        DownstreamToken::read(
            &reply.success().map_err(Error::internal)?,
            who,
            subject_token,
        )
    }
}

/// Quotes only known codes, since the rest of the reply could echo a token.
fn refusal(reply: &IssuerReply) -> Error {
    match reply.error_code() {
        Some(code) if CALLER_ERRORS.contains(&code) => Error::invalid(format!(
            "{SERVICE} does not let this server act for you ({code})"
        )),
        Some(code) if SETUP_ERRORS.contains(&code) => {
            Error::internal(format_args!("{SERVICE} refused a token exchange: {code}"))
        }
        _ => {
            let error = Error::from_downstream(SERVICE, reply.status, &reply.headers);
            // An exchange writes nothing, so it is safe to repeat wherever it broke off.
            match reply.status.as_u16() {
                408 | 503 | 504 => Error::unavailable(SERVICE, error.retry_after()),
                _ => error,
            }
        }
    }
}

impl TokenExchangeBuilder {
    /// Names the downstream service by the name that the issuer knows it by.
    pub fn audience(mut self, audience: impl Into<String>) -> Self {
        self.targets.push(("audience", audience.into()));
        self
    }

    /// Names the downstream service by its URL.
    pub fn resource(mut self, url: impl Into<String>) -> Self {
        self.targets.push(("resource", url.into()));
        self
    }

    /// Adds scopes to ask for.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes.extend(strings(scopes));
        self
    }

    /// Gives the token endpoint in place of discovery.
    pub fn url(mut self, url: impl Into<String>) -> Self {
        self.url = Some(url.into());
        self
    }

    /// The time limit of an exchange. The default is 5 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Checks the settings. The token endpoint is discovered at the first exchange.
    pub fn build(self) -> Result<TokenExchange, SetupError> {
        if self.targets.is_empty() || self.targets.iter().any(|(_, name)| name.is_empty()) {
            return Err(SetupError::setting(
                "audience",
                "name the downstream service with `audience` or `resource`",
            ));
        }
        if self.timeout.is_zero() {
            return Err(SetupError::setting("timeout", "it must be more than zero"));
        }
        scopes::check_names("scopes", &self.scopes)?;
        let location = EndpointSource::new(
            &self.issuer,
            "token_endpoint",
            "TokenExchangeBuilder::url",
            self.url.as_deref(),
            IssuerClient::new(self.timeout),
        )?;
        let tokens = Cache::builder()
            .max_capacity(CACHE_SIZE)
            .expire_after(OwnLifetime)
            .build();
        Ok(TokenExchange(Arc::new(ExchangeState {
            settings: self,
            location,
            tokens,
        })))
    }
}

impl DownstreamToken {
    /// The value for an `Authorization` header, marked sensitive.
    pub fn header_value(&self) -> HeaderValue {
        self.header.clone()
    }

    /// The bare token, for a client that adds `Bearer` itself.
    pub fn secret(&self) -> &str {
        self.header
            .to_str()
            .ok()
            .and_then(|header| header.strip_prefix("Bearer "))
            .unwrap_or_default()
    }

    fn read(reply: &Object, who: &Principal, subject_token: &str) -> Result<Self, Error> {
        let text = |name| reply.get(name).and_then(Value::as_str).unwrap_or_default();
        let token = text("access_token");
        if token == subject_token {
            return Err(Error::internal(
                "a token exchange gave back the caller's own token",
            ));
        }
        let is_bearer = text("token_type").eq_ignore_ascii_case("bearer")
            && !token.is_empty()
            && token.bytes().all(|byte| byte.is_ascii_graphic());
        let header = HeaderValue::try_from(format!("Bearer {token}"))
            .ok()
            .filter(|_| is_bearer);
        let mut header =
            header.ok_or_else(|| Error::internal("a token exchange gave no bearer token"))?;
        header.set_sensitive(true);

        // A token of unknown lifetime is not kept. Some issuers write the number as a string.
        let seconds = reply
            .get("expires_in")
            .and_then(Value::as_u64)
            .or_else(|| text("expires_in").parse().ok());
        let own = Duration::from_secs(seconds.unwrap_or_default()).saturating_sub(EXPIRY_MARGIN);
        Ok(Self {
            header,
            keep_for: own.min(time_left(who)).min(LONGEST_KEPT),
        })
    }
}

struct OwnLifetime;

impl moka::Expiry<CacheKey, DownstreamToken> for OwnLifetime {
    fn expire_after_create(
        &self,
        _: &CacheKey,
        token: &DownstreamToken,
        _: Instant,
    ) -> Option<Duration> {
        Some(token.keep_for)
    }

    fn expire_after_update(
        &self,
        _: &CacheKey,
        token: &DownstreamToken,
        _: Instant,
        _: Option<Duration>,
    ) -> Option<Duration> {
        Some(token.keep_for)
    }
}

impl fmt::Debug for TokenExchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TokenExchange")
            .field(&self.0.settings)
            .finish()
    }
}
