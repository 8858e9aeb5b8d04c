//! A login that is under way at the provider. It is kept in a cookie, so that a stranger costs
//! no storage and no other browser can finish it.

use std::time::Duration;

use http::HeaderMap;

use crate::cookie::Cookie;
use crate::oauth_error::OAuthError;
use crate::secret;
use crate::site::PublicSite;

const COOKIE: &str = "sign-in";
const LIFETIME: Duration = Duration::from_mins(15);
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
        let value = Cookie::new(site, COOKIE, state).read(headers)?;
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
        Cookie::new(site, COOKIE, &self.state()).write(&value, LIFETIME)
    }

    pub(crate) fn spent_cookie(&self, site: &PublicSite) -> String {
        Cookie::new(site, COOKIE, &self.state()).write("", Duration::ZERO)
    }
}
