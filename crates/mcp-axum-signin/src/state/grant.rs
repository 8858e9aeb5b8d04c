//! What a user has granted to a client. A token is good only while its grant's record exists.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::RefreshTokens;
use crate::scopes::GrantedScopes;
use crate::user::Identity;
use crate::{clock, secret};

/// What the id of a client that registered itself starts with.
pub(crate) const REGISTERED: &str = "r1.";

/// A client's id, and what the pages show of it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ClientLabel {
    pub(crate) id: String,
    pub(crate) name: String,
    /// The host of its metadata document.
    pub(crate) publisher: Option<String>,
}

impl ClientLabel {
    pub(super) fn digest(&self) -> String {
        secret::short_digest(&[&self.id])
    }

    /// What a person takes for one app. Many clients register anew at each sign-in, so those with
    /// one name whose replies go to one place are the same app.
    pub(crate) fn app_id(&self, destination: &str) -> String {
        match self.id.starts_with(REGISTERED) {
            true => secret::short_digest(&[&self.name, destination]),
            false => self.digest(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub(crate) person: Identity,
    pub(crate) client: ClientLabel,
    /// Empty if no browser took part.
    pub(crate) destination: String,
    pub(crate) access: GrantedScopes,
    /// The PKCE challenge. A replayed code ends the grant only with the matching verifier.
    pub(crate) challenge: String,
    /// Whether the client signed for the code, and so must sign for each refresh.
    pub(crate) is_signed: bool,
    /// The key set that the client last signed with, for when its host is down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) client_keys: Option<String>,
    /// The thumbprint of the DPoP key that its tokens are bound to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) dpop_key: Option<String>,
    /// Whether it gave tokens before it had that key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) was_bound_late: bool,
    pub(crate) chain: RefreshTokens,
    pub(crate) made_at: u64,
    /// When it last gave a token.
    pub(crate) used_at: u64,
    /// When one of its access tokens was last seen, to the minute.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) called_at: Option<u64>,
    pub(crate) ends_at: u64,
}

impl Grant {
    /// A grant that begins now, and its first refresh token.
    pub(crate) fn new(
        id: &str,
        person: Identity,
        client: ClientLabel,
        access: GrantedScopes,
        lifetime: Duration,
    ) -> (Self, String) {
        let (now, (chain, refresh_token)) = (clock::now(), RefreshTokens::start(id));
        let grant = Self {
            person,
            client,
            destination: String::new(),
            access,
            challenge: String::new(),
            is_signed: false,
            client_keys: None,
            dpop_key: None,
            was_bound_late: false,
            chain,
            made_at: now,
            used_at: now,
            called_at: None,
            ends_at: clock::after(now, lifetime),
        };
        (grant, refresh_token)
    }

    /// Whether it began with a code, and so with a person in a browser.
    pub(crate) fn came_from_code(&self) -> bool {
        !self.challenge.is_empty()
    }

    pub(crate) fn app_id(&self) -> String {
        self.client.app_id(&self.destination)
    }

    pub(crate) fn active_at(&self) -> u64 {
        self.used_at.max(self.called_at.unwrap_or_default())
    }
}
