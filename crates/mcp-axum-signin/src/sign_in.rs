use std::fmt;
use std::sync::Arc;

use axum::Router;
use axum::response::Response;
use http::request::Parts;
use mcp_axum::host::detach_on_drop;
use mcp_axum::layer::TxLayer;
use mcp_axum::store::Store;
use mcp_axum::{Error, Mcp, Principal};

use mcp_axum_pages::ApprovalPage;

use crate::server::AuthServer;
use crate::{ConnectedApp, SignInVerifier, Unavailable, User, connected, routes};

const REVOKED: &str = "the app revoked it";

/// The authorization server. Its clones are the same server.
#[derive(Clone)]
pub struct SignIn(pub(crate) Arc<AuthServer>);

impl SignIn {
    /// The server's routes. Merge them at the app's root: inside the layers that the
    /// [`user`](crate::SignInBuilder::user) function needs, and outside any that demand a login or
    /// a CSRF token.
    pub fn router<S>(&self) -> Router<S> {
        routes::router(self.0.clone())
    }

    /// What to give to the endpoint's `auth` method.
    pub fn verifier(&self) -> SignInVerifier {
        self.0.verifier.clone()
    }

    /// The issuer of the tokens, as `Principal::issuer` gives it.
    pub fn issuer(&self) -> &str {
        &self.0.site.issuer
    }

    /// The principal that this user's tokens have, with no scopes.
    pub fn principal(&self, user: &User) -> Principal {
        user.principal(self.issuer())
    }

    /// A [`TxLayer`] whose `login` is the [`user`](crate::SignInBuilder::user) function. So the
    /// events of a person's writes on the website reach that person's clients. With only a provider there
    /// is no such function, so give [`TxLayer::login`] your own.
    pub fn tx_layer(&self, store: impl Store) -> TxLayer {
        let sign_in = self.clone();
        TxLayer::new(store).login(async move |parts: Parts| -> Result<_, Response> {
            let user = routes::ask_app(&sign_in.0, &parts)
                .await
                .map_err(|reply| *reply)?;
            Ok(user.map(|user| sign_in.principal(&user)))
        })
    }

    /// Puts pages of your own, such as the console, behind the login of sign-in's pages. Their
    /// handlers get an `Extension<User>`. Nest the result inside the same layers as
    /// [`router`](Self::router). Agents, and forms from other sites, are refused.
    ///
    /// It also serves an app with no cookie: a [single-page app](crate::SignInBuilder::single_page_app),
    /// or one with only a provider. There a login lasts 15 minutes in that browser, even if the person
    /// logs out of the app, and then the browser goes through the login page again.
    /// [`disconnect_all`](Self::disconnect_all) ends it at once.
    pub fn require_login<S: Clone + Send + Sync + 'static>(&self, pages: Router<S>) -> Router<S> {
        routes::require_login(self.0.clone(), pages)
    }

    /// The page on which people [approve calls](mcp_axum::approval), for the endpoint's `approvals`
    /// method. [`router`](Self::router) serves it at `/oauth/approvals`.
    pub fn approvals(&self) -> ApprovalPage {
        self.0.approvals.clone()
    }

    /// The URL of the page where people see and disconnect their apps. Link to it from your settings.
    pub fn apps_url(&self) -> String {
        self.0.site.url("apps")
    }

    /// The clients that this subject has connected in this tenant, the last used first.
    pub async fn connected_apps(&self, user: &User) -> Result<Vec<ConnectedApp>, Unavailable> {
        let grants = self.0.grants.of(&user.person).await?;
        Ok(connected::apps(grants, &self.0.scopes))
    }

    /// Revokes all that the user granted to the app with this [`id`](ConnectedApp::id), and says
    /// whether there was anything. Refreshes stop at once. Access tokens, streams and webhooks stop
    /// within 5 seconds.
    pub async fn disconnect(&self, user: &User, id: &str) -> Result<bool, Unavailable> {
        self.0.disconnect(&user.person, Some(id), REVOKED).await
    }

    /// Revokes all that the user granted, as after a change of password.
    pub async fn disconnect_all(&self, user: &User) -> Result<(), Unavailable> {
        self.0
            .disconnect(&user.person, None, REVOKED)
            .await
            .map(drop)
    }

    /// [Disconnects all](Self::disconnect_all), and also ends the user's sessions and tasks
    /// through [`Mcp::revoke`], for which the endpoint must be `revocable`.
    pub async fn revoke(&self, user: &User, mcp: &Mcp) -> Result<(), Error> {
        let who = self.principal(user);
        let (sign_in, user, mcp) = (self.clone(), user.clone(), mcp.clone());
        detach_on_drop(async move {
            sign_in.disconnect_all(&user).await?;
            Ok::<_, Unavailable>(mcp.revoke(&who).await)
        })
        .await?
    }
}

impl fmt::Debug for SignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignIn")
            .field("site", &self.0.site)
            .finish_non_exhaustive()
    }
}
