//! The page of connected apps, and its forms.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::request::Parts;

use super::browser::{PageError, into_page, read_form, see_other};
use super::login::{in_same_visit, switch_url, user_of};
use super::page::{Page, added};
use super::{ServerState, upstream};
use crate::oauth_error::OAuthError;
use crate::recent_calls::RecentCalls;
use crate::server::AuthServer;
use crate::state::Grant;
use crate::{ConnectedApps, ListedApp, connected, params, secret};

const DISCONNECTED: &str = "disconnected";

pub(super) async fn list(State(server): ServerState, parts: Parts) -> Response {
    into_page(&server, show(&server, &parts).await)
}

async fn show(server: &AuthServer, parts: &Parts) -> Result<Response, PageError> {
    let Some(user) = user_of(server, parts, &Page::Apps).await? else {
        return upstream::log_in(server, parts, &Page::Apps).await;
    };
    let grants = server.grants.of(&user.person).await?;
    let tickets = grants
        .iter()
        .map(|(_, grant)| (grant.app_id(), ticket_of(grant)));
    let mut tickets: HashMap<_, _> = tickets.collect();
    // An app can register again and again. Its latest ids will do.
    let mut clients = HashMap::<_, Vec<_>>::new();
    for (_, grant) in grants.iter().rev() {
        let ids = clients.entry(grant.app_id()).or_default();
        if ids.len() < 3 && !ids.contains(&grant.client.id) {
            ids.push(grant.client.id.clone());
        }
    }
    let recent = RecentCalls::new(&server.verifier, user.principal(&server.site.issuer));
    let mut apps = Vec::new();
    for app in connected::apps(grants, &server.scopes) {
        apps.push(ListedApp {
            ticket: tickets.remove(&app.id).unwrap_or_default(),
            recent_calls: recent
                .of(&clients.remove(&app.id).unwrap_or_default())
                .await,
            app,
        });
    }
    Ok(server.pages.apps(&ConnectedApps {
        app_name: server.site.name.clone(),
        account: user.person.label(),
        tenant: user.person.tenant,
        switch_url: switch_url(server, &Page::Apps),
        apps,
        has_disconnected: added(parts.uri.query(), DISCONNECTED).is_some(),
        action: in_same_visit(server, parts, "apps"),
    }))
}

/// It follows from the grant, so showing the page stores nothing.
fn ticket_of(grant: &Grant) -> String {
    format!("{}.{}", grant.person.id(), grant.chain.form_secret())
}

pub(super) async fn disconnect(State(server): ServerState, parts: Parts, body: Body) -> Response {
    into_page(&server, end(&server, &parts, body).await)
}

async fn end(server: &Arc<AuthServer>, parts: &Parts, body: Body) -> Result<Response, PageError> {
    let fields = read_form(server, parts, body).await?;
    let (ticket, app) = (fields.required("ticket")?, fields.required("disconnect")?);
    let refuse = |why| PageError::Again(OAuthError::denied(why), server.site.path("apps"));
    let user = user_of(server, parts, &Page::Apps).await?;
    let Some(user) = user.filter(|user| ticket.starts_with(&user.person.id())) else {
        return Err(refuse(
            "Nothing was disconnected, since you are no longer logged in to that account.",
        ));
    };
    let mut grants = server.grants.of(&user.person).await?;
    grants.retain(|(_, grant)| grant.app_id() == app);
    // After a double click there are none, and the page is as the user wanted.
    if !grants.is_empty() {
        if !grants
            .iter()
            .any(|(_, grant)| secret::same(&ticket_of(grant), ticket))
        {
            return Err(refuse(
                "Nothing was disconnected, since the page was out of date.",
            ));
        }
        server
            .disconnect(&user.person, Some(app), "the user disconnected it")
            .await?;
    }
    Ok(see_other(&params::append(
        &in_same_visit(server, parts, "apps"),
        [(DISCONNECTED, "1")],
    )))
}
