//! What the grants with no browser have in common. They give no refresh token, so a client comes
//! back for each access token, and all its tokens share one grant. A grant for each would have the
//! processes of one client push each other out of their user's list.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::Mutex;

use super::token_response;
use crate::binding::Binding;
use crate::oauth_error::OAuthError;
use crate::scopes::GrantedScopes;
use crate::server::AuthServer;
use crate::state::{ClientLabel, Grant};
use crate::user::Identity;
use crate::{Unavailable, clock, secret};

/// Locks, shared out by user, so that concurrent requests that find no grant make only one.
pub(crate) struct FirstTokens([Mutex<()>; 128]);

impl Default for FirstTokens {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Mutex::new(())))
    }
}

/// What a client has been found to be entitled to.
pub(super) struct DirectGrant {
    pub(super) person: Identity,
    pub(super) client: ClientLabel,
    /// All the scopes that it may have.
    pub(super) allowed: GrantedScopes,
    pub(super) lifetime: Duration,
    /// For the audit log.
    pub(super) cause: &'static str,
}

impl DirectGrant {
    /// The scopes for a request's `scope`. Clients ask for all the first scopes, whatever they may
    /// have, so it is an error only if it names others and gets nothing.
    pub(super) fn narrow(
        &self,
        server: &AuthServer,
        scope: Option<&str>,
    ) -> Result<GrantedScopes, OAuthError> {
        let mut access = self.allowed.clone();
        access.was_named = true;
        if let Some(named) = server.scopes.named_in(scope) {
            access.granted.retain(|name| named.contains(name));
            if access.granted.is_empty()
                && named
                    .iter()
                    .any(|name| !server.scopes.defaults.contains(name))
            {
                return Err(OAuthError::new(
                    "invalid_scope",
                    "The client may have none of those scopes.",
                ));
            }
        }
        Ok(access)
    }

    pub(super) async fn tokens(
        self,
        server: &AuthServer,
        binding: &Binding,
        access: &GrantedScopes,
    ) -> Result<Value, Unavailable> {
        let signer = server.keys.signer().await?;
        let (id, mut grant) = match self.current(server).await? {
            Some(found) => found,
            None => self.begin(server).await?,
        };
        grant.dpop_key = binding.key();
        token_response::tokens(server, &signer, (&id, &grant), access, None)
    }

    /// A grant of the same scopes that no browser made, and that outlasts a new token.
    async fn current(&self, server: &AuthServer) -> Result<Option<(String, Grant)>, Unavailable> {
        let fits = |(_, grant): &(String, Grant)| {
            !grant.came_from_code()
                && grant.access.granted == self.allowed.granted
                && clock::until(grant.ends_at) > server.times.token
        };
        let latest = server.grants.latest(&self.person, &self.client).await?;
        let Some((id, grant)) = latest.into_iter().find(fits) else {
            return Ok(None);
        };
        // Its record lasts for the idle time from `used_at`, which must cover the new token.
        let note_use = |grant: &mut Grant| {
            let slack = (server.times.idle - server.times.token).min(Duration::from_secs(60));
            let is_due = clock::after(grant.used_at, slack) <= clock::now();
            grant.used_at = clock::now();
            (is_due, ())
        };
        Ok(server
            .grants
            .update(&id, note_use)
            .await?
            .map(|()| (id, grant)))
    }

    async fn begin(self, server: &AuthServer) -> Result<(String, Grant), Unavailable> {
        let locks = &server.first_tokens.0;
        let _lock = locks[self.person.shard(locks.len())].lock().await;
        if let Some(found) = self.current(server).await? {
            return Ok(found);
        }
        let id = secret::short_digest(&[&secret::random()]);
        let (grant, _) = Grant::new(&id, self.person, self.client, self.allowed, self.lifetime);
        server.begin_grant(&id, &grant, self.cause).await?;
        Ok((id, grant))
    }
}
