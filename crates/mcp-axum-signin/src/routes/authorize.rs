//! The authorization endpoint, which leads to the consent page. That page is never skipped, so a
//! client cannot get a code just because the browser is logged in.

use axum::extract::State;
use axum::response::Response;
use http::request::Parts;

use super::ServerState;
use super::browser::{PageError, answered, error_url, into_page, see_other};
use super::early_answer::refuse_if_answered;
use super::login::{admit_stranger, in_same_visit, login_url, switch_url, user_of};
use super::page::{Page, clients_query};
use super::request::AuthorizationRequest;
use crate::clients::{FetchQueue, redirect};
use crate::scopes::GrantedScopes;
use crate::server::AuthServer;
use crate::state::{Approval, ClientLabel, FoundTicket, RedirectTarget, Stage};
use crate::{Consent, User};

pub(super) async fn authorize(State(server): ServerState, parts: Parts) -> Response {
    into_page(&server, start(&server, &parts).await)
}

async fn start(server: &AuthServer, parts: &Parts) -> Result<Response, PageError> {
    let whole_query = parts.uri.query().unwrap_or_default();
    let query = clients_query(whole_query);
    let page = Page::Consent(query.clone());
    if let Some(user) = user_of(server, parts, &page).await? {
        let request =
            AuthorizationRequest::read(server, &query, FetchQueue::of(&user.person)).await?;
        let ticket = open_ticket(server, &request, user).await?;
        return Ok(show_ticket(server, parts, ticket));
    }
    admit_stranger(server, parts, &page)?;
    let request = AuthorizationRequest::read(server, &query, FetchQueue::STRANGERS).await?;
    let params = request
        .check_params(&server.site)
        .map_err(|why| request.error_page(why))?;
    if let Some(url) = login_url(server, &page) {
        return Ok(see_other(&url));
    }
    refuse_if_answered(server, parts, &request).await?;
    // MCP requires consent for the client before the user is sent to the provider.
    let access = server.scopes.request(params.scope, &[]);
    Ok(server.pages.consent(&Consent {
        action: server.site.path("upstream"),
        ticket: whole_query.to_owned(),
        ..consent(server, &request.client.label, &request.reply_to, &access)
    }))
}

/// Stores what a user who has logged in is asked, unless that has been done.
pub(super) async fn open_ticket(
    server: &AuthServer,
    request: &AuthorizationRequest,
    user: User,
) -> Result<FoundTicket, PageError> {
    let AuthorizationRequest {
        client, reply_to, ..
    } = request;
    let earlier = server.grants.latest(&user.person, &client.label).await?;
    // Anyone can register any site, so an error does not go unseen to one that is new to the user
    // (RFC 9700, section 4.11.2).
    let destination = redirect::destination(&reply_to.uri);
    let is_trusted = request.is_trusted()
        || earlier
            .iter()
            .any(|(_, grant)| grant.destination == destination);
    let params = request
        .check_params(&server.site)
        .map_err(|why| match is_trusted {
            true => PageError::App(see_other(&error_url(server, reply_to, &why)).into()),
            false => request.error_page(why),
        })?;
    let held: Vec<_> = earlier.into_iter().map(|(_, grant)| grant.access).collect();
    let mut access = server.scopes.request(params.scope, &held);
    access.limit_to(&user);
    let approval = Approval {
        person: user.person,
        client: client.label.clone(),
        reply_to: reply_to.clone(),
        challenge: params.challenge.to_owned(),
        access,
        query: request.query.clone(),
        dpop_key: server.dpop.and(params.dpop_key).map(str::to_owned),
    };
    Ok(server.tickets.open(approval).await?)
}

/// The consent page, or the answer that it has had.
pub(super) fn show_ticket(server: &AuthServer, parts: &Parts, found: FoundTicket) -> Response {
    if found.ticket.stage() != Stage::Open {
        return answered(server, &found.ticket);
    }
    let asked = found.ticket.approval;
    server.pages.consent(&Consent {
        account: Some(asked.person.label()),
        tenant: asked.person.tenant,
        switch_url: switch_url(server, &Page::Consent(asked.query)),
        action: in_same_visit(server, parts, "consent"),
        ticket: found.secret,
        ..consent(server, &asked.client, &asked.reply_to, &asked.access)
    })
}

/// All but the account and the form.
fn consent(
    server: &AuthServer,
    client: &ClientLabel,
    reply_to: &RedirectTarget,
    access: &GrantedScopes,
) -> Consent {
    Consent {
        app_name: server.site.name.clone(),
        client_name: client.name.clone(),
        client_publisher: client.publisher.clone(),
        client_is_fixed: server.clients.fixed.contains_key(&client.id),
        destination: redirect::destination(&reply_to.uri),
        destination_is_local: redirect::is_local(&reply_to.uri),
        account: None,
        tenant: None,
        provider: super::choice::summary(server),
        scopes: server.scopes.describe(&access.granted),
        withheld: server.scopes.describe(&access.withheld),
        read_only: access.is_read_only(),
        switch_url: None,
        action: String::new(),
        ticket: String::new(),
    }
}
