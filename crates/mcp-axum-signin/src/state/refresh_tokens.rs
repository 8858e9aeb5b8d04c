//! A grant's refresh tokens, each of which replaces the one before.
//!
//! A token follows from the one before it and a stored salt. Processes that present one token at
//! about the same time therefore all get the same next token, although only its digest is stored,
//! and a thief never gets a separate chain.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{clock, secret};

const MAX_RECENT: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RefreshTokens {
    /// Tags the tokens, so that a made-up one is not taken for an old one and cannot end the grant.
    tag_key: String,
    current_digest: String,
    /// The last rotations, in order.
    recent: Vec<Rotation>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Rotation {
    spent_digest: String,
    salt: String,
    at: u64,
}

/// `GRANT.SECRET.TAG`
pub(crate) struct RefreshToken<'a> {
    pub(crate) grant: &'a str,
    secret: &'a str,
    tag: &'a str,
}

/// What a token that the chain once issued leads to.
pub(crate) enum RefreshOutcome {
    /// The next token. The chain has changed, and must be saved.
    Rotated(String),
    /// The current token, for the one before it or one that was spent within the grace period.
    Repeated(String),
    Reused,
}

impl<'a> RefreshToken<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let (grant, rest) = text.split_once('.')?;
        let (secret, tag) = rest.split_once('.')?;
        secret::is_short_digest(grant).then_some(Self { grant, secret, tag })
    }
}

impl RefreshTokens {
    /// A chain, and its first token.
    pub(crate) fn start(grant: &str) -> (Self, String) {
        let first = secret::random();
        let chain = Self {
            tag_key: secret::random(),
            current_digest: secret::digest(&first),
            recent: Vec::new(),
        };
        let token = chain.token(grant, &first);
        (chain, token)
    }

    /// A secret for the form that ends the grant. Only its user's page shows it.
    pub(crate) fn form_secret(&self) -> String {
        secret::derive(&format!("form {}", self.tag_key), "disconnect")
    }

    pub(crate) fn issued(&self, token: &RefreshToken<'_>) -> bool {
        secret::same(token.tag, &secret::derive(&self.tag_key, token.secret))
    }

    pub(crate) fn spend(&mut self, token: &RefreshToken<'_>, grace: Duration) -> RefreshOutcome {
        let (now, digest) = (clock::now(), secret::digest(token.secret));
        let is_over = |rotation: &Rotation| clock::after(rotation.at, grace) <= now;
        // Only from the front: the instances' clocks differ, and a gap would break the walk below.
        let over = self.recent.iter().take_while(|old| is_over(old)).count();
        // The last one stays. Until its new token is used, the reply with it may have been lost, or
        // may have reached only one of the client's processes.
        let kept = usize::from(!grace.is_zero() && !secret::same(&digest, &self.current_digest));
        self.recent
            .drain(..over.min(self.recent.len().saturating_sub(kept)));

        if secret::same(&digest, &self.current_digest) {
            let salt = secret::random();
            let next = secret::derive(token.secret, &salt);
            self.current_digest = secret::digest(&next);
            if self.recent.len() == MAX_RECENT {
                self.recent.remove(0);
            }
            self.recent.push(Rotation {
                spent_digest: digest,
                salt,
                at: now,
            });
            return RefreshOutcome::Rotated(self.token(token.grant, &next));
        }
        let spent = |rotation: &Rotation| secret::same(&rotation.spent_digest, &digest);
        let Some(position) = self.recent.iter().position(spent) else {
            return RefreshOutcome::Reused;
        };
        let next = |before: String, rotation: &Rotation| secret::derive(&before, &rotation.salt);
        let since = self.recent[position..].iter();
        RefreshOutcome::Repeated(
            self.token(token.grant, &since.fold(token.secret.to_owned(), next)),
        )
    }

    fn token(&self, grant: &str, secret: &str) -> String {
        format!("{grant}.{secret}.{}", secret::derive(&self.tag_key, secret))
    }
}
