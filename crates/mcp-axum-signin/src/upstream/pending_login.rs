//! A login that is under way at the provider. It is kept in a cookie, so that a stranger costs
//! no storage and no other browser can finish it.

use std::time::Duration;

use http::HeaderMap;

use super::Choice;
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
    pub(crate) choice: Choice,
}

impl PendingLogin {
    pub(crate) fn start(query: &str, choice: Choice) -> Result<Self, OAuthError> {
        if query.len() + choice_text(&choice).len() > MAX_QUERY_BYTES {
            return Err(OAuthError::request(
                "The request is longer than 2,900 bytes.",
            ));
        }
        Ok(Self {
            secret: secret::random(),
            query: query.to_owned(),
            choice,
        })
    }

    /// The login that this browser began with `state`.
    pub(crate) fn resume(site: &PublicSite, headers: &HeaderMap, state: &str) -> Option<Self> {
        let value = Cookie::new(site, COOKIE, state).read(headers)?;
        let (secret, rest) = value.split_once('.')?;
        let (query, choice) = rest.split_once('.').unwrap_or((rest, ""));
        let text = |part| String::from_utf8(secret::decode(part)?).ok();
        let choice = text(choice)?;
        let pending = Self {
            secret: secret.to_owned(),
            query: text(query)?,
            choice: match choice.strip_prefix('@') {
                Some(name) => Choice::Company(name.to_owned()),
                None => Choice::Fixed(choice),
            },
        };
        secret::same(&pending.state(), state).then_some(pending)
    }

    pub(super) fn state(&self) -> String {
        secret::derive(
            &self.secret,
            &format!(
                "state{} {}",
                secret::encode(choice_text(&self.choice)),
                self.query
            ),
        )
    }

    pub(super) fn verifier(&self) -> String {
        secret::derive(&self.secret, "verifier")
    }

    pub(super) fn nonce(&self) -> String {
        secret::derive(&self.secret, "nonce")
    }

    pub(crate) fn cookie(&self, site: &PublicSite) -> String {
        let [query, choice] = [&self.query, &choice_text(&self.choice)].map(secret::encode);
        let value = format!("{}.{query}.{choice}", self.secret);
        Cookie::new(site, COOKIE, &self.state()).write(&value, LIFETIME)
    }

    pub(crate) fn spent_cookie(&self, site: &PublicSite) -> String {
        Cookie::new(site, COOKIE, &self.state()).write("", Duration::ZERO)
    }
}

fn choice_text(choice: &Choice) -> String {
    match choice {
        Choice::Fixed(id) => id.clone(),
        Choice::Company(name) => format!("@{name}"),
    }
}
