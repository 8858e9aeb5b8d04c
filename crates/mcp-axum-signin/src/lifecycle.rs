//! Beginning and ending grants. Each takes several steps, which finish whoever hangs up.

use std::sync::Arc;

use mcp_axum::host::detach_on_drop;

use crate::clients::redirect;
use crate::server::AuthServer;
use crate::state::{Approval, Grant};
use crate::user::Identity;
use crate::{Unavailable, audit};

impl AuthServer {
    /// Stores a grant where its user can revoke it, or leaves nothing. No token may come before.
    pub(crate) async fn begin_grant(
        &self,
        id: &str,
        grant: &Grant,
        cause: &'static str,
    ) -> Result<(), Unavailable> {
        let (grants, verifier) = (self.grants.clone(), self.verifier.clone());
        let (id, grant) = (id.to_owned(), grant.clone());
        detach_on_drop(async move {
            let on_evicted = |id: &str, grant: &Grant| {
                verifier.forget(id);
                audit::ended(id, grant, "the user has too many");
            };
            if let Err(cause) = grants.add(&id, &grant, on_evicted).await {
                // If this fails too, the record expires by itself.
                let _ = grants.delete(&id).await;
                return Err(cause);
            }
            audit::began(&id, &grant, cause);
            Ok(())
        })
        .await
    }

    /// Ends a grant and all its tokens.
    pub(crate) async fn end_grant(
        &self,
        id: &str,
        grant: &Grant,
        cause: &'static str,
    ) -> Result<(), Unavailable> {
        let (grants, verifier) = (self.grants.clone(), self.verifier.clone());
        let (id, grant) = (id.to_owned(), grant.clone());
        detach_on_drop(async move {
            if grants.delete(&id).await? {
                audit::ended(&id, &grant, cause);
            }
            verifier.forget(&id);
            Ok(())
        })
        .await
    }

    /// Ends a user's grants to one app or to all, and says whether there were any.
    pub(crate) async fn disconnect(
        self: &Arc<Self>,
        person: &Identity,
        app: Option<&str>,
        cause: &'static str,
    ) -> Result<bool, Unavailable> {
        let (server, person, app) = (self.clone(), person.clone(), app.map(str::to_owned));
        detach_on_drop(async move {
            let is_chosen = |id: String| app.as_ref().is_none_or(|app| *app == id);
            let is_its = |asked: &Approval| {
                is_chosen(
                    asked
                        .client
                        .app_id(&redirect::destination(&asked.reply_to.uri)),
                )
            };
            if app.is_none() {
                server.visits.close_all(&person).await?;
            }
            // Unused codes go first, or one could be redeemed after the grants have been listed.
            server.tickets.close_all(&person, is_its).await?;
            let mut grants = server.grants.of(&person).await?;
            grants.retain(|(_, grant)| is_chosen(grant.app_id()));
            for (id, grant) in &grants {
                server.end_grant(id, grant, cause).await?;
            }
            Ok(!grants.is_empty())
        })
        .await
    }
}
