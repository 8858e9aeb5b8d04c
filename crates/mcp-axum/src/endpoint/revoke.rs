use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;

use super::Mcp;
use crate::auth::Principal;
use crate::error::Error;
use crate::layers::{BearerLayer, LastCheck};
use crate::runtime::Runtime;
use crate::util::clock;

pub(super) fn refusing_revoked(layer: BearerLayer, runtime: &Arc<Runtime>) -> BearerLayer {
    if !runtime.settings.revocable {
        return layer;
    }
    // Read at the start, so that an outage before the first request turns nobody away.
    if let Ok(tokio) = Handle::try_current() {
        let runtime = runtime.clone();
        tokio.spawn(async move { runtime.follow_revocations().await });
    }
    layer.with_last_check(Arc::new(NotRevoked(runtime.clone())))
}

struct NotRevoked(Arc<Runtime>);

impl LastCheck for NotRevoked {
    fn passes_at_once(&self, who: &Principal) -> bool {
        self.0.note_issuer(who.issuer());
        self.0.follows_revocations() && !self.0.is_revoked(who)
    }

    fn check<'a>(&'a self, who: &'a Principal) -> BoxFuture<'a, Result<(), Error>> {
        self.0.note_issuer(who.issuer());
        Box::pin(async move {
            self.0.follow_revocations().await?;
            match self.0.is_revoked(who) {
                true => Err(Error::revoked()),
                false => Ok(()),
            }
        })
    }
}

impl Mcp {
    /// Ends the streams, sessions, tasks and webhooks of an issuer, subject and tenant on every instance
    /// within 5 s, and refuses the tokens issued to them so far. The endpoint must be
    /// [`revocable`](crate::McpBuilder::revocable), and be behind its own
    /// [`bearer_layer`](Self::bearer_layer), as it is in [`router`](Self::router).
    ///
    /// A token's age is its `iat` claim, so this takes until the next whole second. One that has
    /// an expiry and no `iat` is refused for the [`revocation_retention`](crate::Limits::revocation_retention).
    /// A caller with neither, as from the app's own login, is the app's to turn away.
    ///
    /// An issuer that the verifier does not [list](crate::auth::Verifier::issuers), and that no
    /// caller has had, is an error. The revocation is stored even so.
    ///
    /// An instance that has not reached the store since it started answers tokens with 503.
    pub async fn revoke(&self, who: &Principal) -> Result<(), Error> {
        let (mcp, who) = (self.clone(), who.clone());
        let steps = async move { mcp.revoke_in_steps(&who).await };
        self.runtime().finish(steps).await
    }

    async fn revoke_in_steps(&self, who: &Principal) -> Result<(), Error> {
        let runtime = self.runtime();
        if !runtime.settings.revocable {
            return Err(Error::internal(
                "`revoke` needs `.revocable()` on the builder of every instance",
            ));
        }
        let second = runtime.revoke(who).await?;
        self.end_work_of(who).await?;
        let next_second = ((second + 1) * 1000).saturating_sub(clock::now_ms());
        tokio::time::sleep(Duration::from_millis(next_second)).await;
        // What a call that was already on its way has started meanwhile.
        self.end_work_of(who).await?;
        if !runtime.knows_issuer(who.issuer()).await? {
            return Err(Error::internal(format!(
                "`revoke` does not know the issuer {:?}; give it exactly as `Principal::issuer` does",
                who.issuer()
            )));
        }
        Ok(())
    }

    async fn end_work_of(&self, who: &Principal) -> Result<(), Error> {
        self.tasks().cancel_all(who).await?;
        for end in self.on_revoke() {
            end(who.clone()).await?;
        }
        Ok(())
    }
}
