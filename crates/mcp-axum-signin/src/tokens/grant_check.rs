//! Tells the endpoint whether the grant of an open stream or webhook still exists.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use mcp_axum::auth::{GrantCheck, VerifyError};

use crate::clients::Clients;
use crate::state::{Grant, GrantStore};
use crate::user::OnRefresh;
use crate::{Unavailable, audit, clock};

#[derive(Clone)]
pub(crate) struct GrantChecker {
    pub(crate) grants: GrantStore,
    pub(crate) on_refresh: OnRefresh,
    pub(crate) clients: Arc<Clients>,
    pub(crate) token_lifetime: Duration,
}

impl GrantChecker {
    pub(super) fn check_of(&self, id: &str) -> GrantCheck {
        let shared = Arc::new((self.clone(), id.to_owned(), AtomicU64::new(0)));
        GrantCheck::new(id, move || {
            let shared = shared.clone();
            async move {
                let (checker, id, asked_at) = &*shared;
                let answer = checker.is_active(id, asked_at).await;
                answer.map_err(VerifyError::unavailable)
            }
        })
    }

    /// A webhook needs no refresh to go on. So when a grant has had none for a token's lifetime,
    /// this asks the app about the user, and notes the time in `asked_at`.
    async fn is_active(&self, id: &str, asked_at: &AtomicU64) -> Result<bool, Unavailable> {
        let Some(grant) = self.grants.get(id).await? else {
            return Ok(false);
        };
        let (now, last) = (clock::now(), grant.used_at.max(asked_at.load(Relaxed)));
        if now < clock::after(last, self.token_lifetime) {
            return Ok(true);
        }
        if !self.is_known(&grant).await? {
            self.grants.delete(id).await?;
            audit::ended(id, &grant, audit::USER_IS_GONE);
            return Ok(false);
        }
        asked_at.store(now, Relaxed);
        Ok(true)
    }

    async fn is_known(&self, Grant { person, client, .. }: &Grant) -> Result<bool, Unavailable> {
        let found = match person.is_machine {
            true => self
                .clients
                .named(&client.id)
                .await?
                .and_then(|client| client.machine),
            false => self.on_refresh.ask(person).await?,
        };
        Ok(found.is_some_and(|user| user.person.id() == person.id()))
    }
}
