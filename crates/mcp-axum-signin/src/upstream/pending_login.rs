//! A login that is under way at the provider. It is kept in a cookie, so that a stranger costs
//! no storage and no other browser can finish it.

use http::HeaderMap;
use http::header::COOKIE;

use crate::oauth_error::OAuthError;
use crate::secret;
use crate::site::PublicSite;

const SECONDS: u32 = 15 * 60;
/// Browsers drop a cookie of more than 4,096 bytes.
const MAX_QUERY_BYTES: usize = 2900;

pub(crate) struct PendingLogin {
    secret: String,
    /// The client's authorization request, which is checked again on the way back.
    pub(crate) query: String,
}

impl PendingLogin {
    pub(crate) fn start(query: &str) -> Result<Self, OAuthError> {
        if query.len() > MAX_QUERY_BYTES {
            return Err(OAuthError::request(
                "The request is longer than 2,900 bytes.",
            ));
        }
        Ok(Self {
            secret: secret::random(),
            query: query.to_owned(),
        })
    }

    /// The visit that this browser began with `state`.
    pub(crate) fn resume(site: &PublicSite, headers: &HeaderMap, state: &str) -> Option<Self> {
        let name = cookie_name(site, state);
        let lines = headers.get_all(COOKIE).iter();
        let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
        let (_, value) = pairs.find(|(found, _)| *found == name)?;
        let (secret, query) = value.split_once('.')?;
        let visit = Self {
            secret: secret.to_owned(),
            query: String::from_utf8(secret::decode(query)?).ok()?,
        };
        secret::same(&visit.state(), state).then_some(visit)
    }

    pub(super) fn state(&self) -> String {
        secret::derive(&self.secret, &format!("state {}", self.query))
    }

    pub(super) fn verifier(&self) -> String {
        secret::derive(&self.secret, "verifier")
    }

    pub(super) fn nonce(&self) -> String {
        secret::derive(&self.secret, "nonce")
    }

    pub(crate) fn cookie(&self, site: &PublicSite) -> String {
        let value = format!("{}.{}", self.secret, secret::encode(&self.query));
        self.set_cookie(site, &value, SECONDS)
    }

    pub(crate) fn spent_cookie(&self, site: &PublicSite) -> String {
        self.set_cookie(site, "", 0)
    }

    fn set_cookie(&self, site: &PublicSite, value: &str, seconds: u32) -> String {
        let name = cookie_name(site, &self.state());
        let secure = if is_secure(site) { "; Secure" } else { "" };
        format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}")
    }
}

fn is_secure(site: &PublicSite) -> bool {
    site.issuer.starts_with("https:")
}

/// One for each visit, so that two tabs work. `__Host-` keeps a sibling domain from setting it.
fn cookie_name(site: &PublicSite, state: &str) -> String {
    let prefix = if is_secure(site) { "__Host-" } else { "" };
    format!(
        "{prefix}mcp-sign-in-{}",
        &secret::short_digest(&[state])[..8]
    )
}
