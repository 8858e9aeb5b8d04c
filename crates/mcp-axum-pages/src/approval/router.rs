//! Serves the approval page behind the login of an app that has an outside issuer.

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::map_response;
use axum::routing::get;
use http::StatusCode;
use http::request::Parts;
use mcp_axum::Principal;
use mcp_axum::auth::Extracting;

use super::{ApprovalPage, Viewer};
use crate::{LoginPage, protect};

impl ApprovalPage {
    /// The page's routes. Merge them at the app's root, inside its session layer.
    ///
    /// `user` is an async function over any extractors. It gives the logged-in person, with the
    /// issuer, subject and tenant of their tokens. Anyone else is sent to `login_page`, which must
    /// go on to the address in `?next=`: a path, or a URL if it is on another host.
    pub fn router<F, T: 'static, S>(&self, login_page: &str, user: F) -> Router<S>
    where
        F: Extracting<T, S, Output = Option<Principal>>,
        S: Clone + Send + Sync + 'static,
    {
        let page = self.clone();
        let login_page = LoginPage::new(login_page).for_pages_at(&self.origin);
        let serve = move |State(state): State<S>, request: Request| async move {
            let (mut parts, body) = request.into_parts();
            if let Err(refusal) = page.guard(&parts) {
                return *refusal;
            }
            let who = match user.call(&mut parts, &state).await {
                Ok(Some(who)) => who,
                Err(reply)
                    if reply.status() != StatusCode::UNAUTHORIZED
                        && !reply.status().is_redirection() =>
                {
                    return reply;
                }
                _ => return login_page.redirect(&page.layout, &parts.uri, &parts.headers),
            };
            let viewer = Viewer {
                name: who.subject().to_owned(),
                who,
                query: String::new(),
            };
            page.serve(&viewer, page.id_in(&parts), &parts, body).await
        };
        Router::new()
            .route(self.path(), get(serve.clone()))
            .route(
                &format!("{}/{{id}}", self.path()),
                get(serve.clone()).post(serve),
            )
            .route_layer(map_response(protect))
    }

    fn id_in<'a>(&self, request: &'a Parts) -> Option<&'a str> {
        request
            .uri
            .path()
            .strip_prefix(self.path())?
            .strip_prefix('/')
    }
}
