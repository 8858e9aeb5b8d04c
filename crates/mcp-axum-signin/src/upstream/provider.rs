//! The app as the provider's client: the code grant with PKCE, and then who logged in.

use std::time::Duration;

use mcp_axum::host::warn_repeated;
use mcp_axum_oauth::ClientCredentials;
use mcp_axum_oauth::parts::{IssuerClient, IssuerError, IssuerReply};
use serde_json::{Map, Value};
use tokio::sync::Semaphore;

use super::endpoints::ProviderEndpoints;
use super::{Account, PendingLogin, Upstream};
use crate::oauth_error::OAuthError;
use crate::params::{self, OAuthParams};
use crate::site::{PublicSite, secure_url};
use crate::{SetupError, clock, secret};

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
const LOGINS_AT_ONCE: usize = 64;

type Object = Map<String, Value>;

pub(crate) struct Provider {
    pub(crate) name: String,
    pub(super) settings: Upstream,
    /// The path of its redirect URI.
    callback_path: String,
    endpoints: ProviderEndpoints,
    callback: String,
    http: IssuerClient,
    logins: Semaphore,
}

impl Provider {
    /// `endpoint` is the route that its replies come to.
    pub(super) async fn connect(
        mut settings: Upstream,
        http: IssuerClient,
        site: &PublicSite,
        endpoint: &str,
    ) -> Result<Self, SetupError> {
        settings.given.sort_unstable();
        if let Some(pair) = settings.given.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(SetupError::given_twice(pair[0]));
        }
        SetupError::unless(
            !settings.client_id.is_empty() && !settings.client_secret.is_empty(),
            "upstream",
            "give the id and secret of the app's client to `Upstream::client`",
        )?;

        let endpoints = ProviderEndpoints::find(&settings.location, &http)
            .await
            .map_err(|problem| SetupError::new("upstream", problem))?;
        if endpoints.issuer.is_some() && !settings.scopes.iter().any(|scope| scope == "openid") {
            settings.scopes.insert(0, "openid".to_owned());
        }
        let host = secure_url("upstream", &endpoints.authorize)?
            .authority()
            .to_owned();
        Ok(Self {
            name: settings.name.clone().unwrap_or(host),
            settings,
            endpoints,
            callback_path: site.path(endpoint),
            callback: site.url(endpoint),
            http,
            logins: Semaphore::new(LOGINS_AT_ONCE),
        })
    }

    pub(crate) fn login_url(&self, pending: &PendingLogin) -> String {
        let (state, challenge) = (pending.state(), secret::digest(&pending.verifier()));
        let nonce = self.endpoints.issuer.as_ref().map(|_| pending.nonce());
        let scope = self.settings.scopes.join(" ");
        let ours = [
            ("response_type", "code"),
            ("client_id", &self.settings.client_id),
            ("redirect_uri", &self.callback),
            ("scope", &scope),
            ("state", &state),
            ("nonce", nonce.as_deref().unwrap_or_default()),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ];
        let added = self.settings.parameters.iter();
        let all = ours
            .into_iter()
            .chain(added.map(|(name, value)| (&**name, &**value)));
        params::append(
            &self.endpoints.authorize,
            all.filter(|(_, value)| !value.is_empty()),
        )
    }

    /// Takes the authorization response that came to `path`.
    pub(super) async fn finish(
        &self,
        path: &str,
        pending: &PendingLogin,
        reply: &OAuthParams,
    ) -> Result<Account, OAuthError> {
        let is_from_provider = match (&self.endpoints.issuer, reply.get("iss")?) {
            (Some(issuer), Some(named)) => issuer == named,
            _ => !self.endpoints.sends_iss,
        };
        if path != self.callback_path || !is_from_provider {
            return Err(OAuthError::request(
                "The reply is not from the login provider.",
            ));
        }
        if let Some(error) = reply.get("error")? {
            tracing::info!(error, "the upstream provider logged nobody in");
            return Err(OAuthError::denied("The login was cancelled or refused."));
        }
        let code = reply.required("code")?;
        let login = async {
            let _turn = self.logins.acquire().await;
            self.account(pending, code).await
        };
        let outcome = tokio::time::timeout(2 * TIMEOUT, login).await;
        let outcome = outcome.unwrap_or_else(|_| Err("it took too long".to_owned()));
        outcome.map_err(|cause| {
            warn_repeated("a login at the upstream provider failed", &cause);
            OAuthError::temporary("The login could not be completed. Start again from the app.")
        })
    }

    async fn account(&self, pending: &PendingLogin, code: &str) -> Result<Account, String> {
        let tokens = self.redeem(pending, code).await?;
        let token = |name| {
            tokens
                .get(name)
                .and_then(Value::as_str)
                .ok_or(format!("the token reply has no {name}"))
        };
        let access_token = token("access_token")?.to_owned();
        let claims = match &self.endpoints.issuer {
            None => self.user_info(&access_token).await?,
            Some(issuer) => {
                let vouched = self.check_id_token(token("id_token")?, issuer, pending)?;
                // The ID token alone says who it is. Some providers put the rest only here.
                let more = self.user_info(&access_token).await;
                let more = more.inspect_err(|cause| warn_repeated("got no user info", cause));
                let mut claims = more.unwrap_or_default();
                if claims.get("sub") != vouched.get("sub") {
                    claims.clear();
                }
                claims.extend(vouched);
                claims
            }
        };
        let subject = match claims.get("sub").or(claims.get("id")) {
            Some(Value::String(id)) if !id.is_empty() => id.clone(),
            Some(Value::Number(id)) if !id.is_f64() => id.to_string(),
            _ => return Err("the user has no `sub` or `id`".to_owned()),
        };
        Ok(Account {
            subject,
            tenant: None,
            claims,
            access_token,
        })
    }

    async fn redeem(&self, pending: &PendingLogin, code: &str) -> Result<Object, String> {
        let Upstream {
            client_id,
            client_secret,
            secret_in_body,
            ..
        } = &self.settings;
        let verifier = pending.verifier();
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.callback),
            ("code_verifier", &verifier),
        ];
        let client = match secret_in_body.unwrap_or(self.endpoints.wants_secret_in_body) {
            true => ClientCredentials::post(client_id, client_secret),
            false => ClientCredentials::basic(client_id, client_secret),
        };
        json_body(self.http.post(&self.endpoints.token, &client, &form).await)
    }

    /// The token came straight from the provider over TLS, which stands in for its signature
    /// (OpenID Connect Core, section 3.1.3.7).
    fn check_id_token(
        &self,
        token: &str,
        issuer: &str,
        pending: &PendingLogin,
    ) -> Result<Object, String> {
        let claims: Value = jsonwebtoken::dangerous::insecure_decode_claims(token)
            .map_err(|_| "the ID token is not a JWT")?;
        let client = Value::from(&*self.settings.client_id);
        let is_ours = match &claims["aud"] {
            Value::Array(several) if several.len() > 1 => {
                several.contains(&client) && claims["azp"] == client
            }
            Value::Array(one) => one.contains(&client),
            one => *one == client,
        };
        let now = clock::now() as f64 / 1000.0;
        let checks = [
            ("iss", claims["iss"] == issuer),
            ("aud", is_ours),
            ("exp", claims["exp"].as_f64().is_some_and(|end| now < end)),
            ("nonce", claims["nonce"] == pending.nonce()),
            ("sub", claims["sub"].is_string()),
        ];
        match checks.into_iter().find(|(_, holds)| !holds) {
            Some((name, _)) => Err(format!("the ID token's {name} is wrong")),
            None => Ok(claims.as_object().cloned().unwrap_or_default()),
        }
    }

    async fn user_info(&self, access_token: &str) -> Result<Object, String> {
        let Some(url) = &self.endpoints.user else {
            return Ok(Object::new());
        };
        json_body(self.http.get(url, Some(access_token)).await)
    }
}

/// Of a failure only the error code is quoted, since the rest could echo a secret.
fn json_body(reply: Result<IssuerReply, IssuerError>) -> Result<Object, String> {
    let reply = reply.map_err(|failure| failure.to_string())?;
    // GitHub gives its errors the status 200.
    if let Some(code) = reply.error_code() {
        return Err(format!("the provider answered {code:.64}"));
    }
    reply.success().map_err(|failure| failure.to_string())
}
