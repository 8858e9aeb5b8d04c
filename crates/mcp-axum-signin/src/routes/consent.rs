//! The user's answer on the consent page. The form can only take away from what its ticket holds, so
//! nothing is granted that was not shown.

use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::request::Parts;

use super::ServerState;
use super::browser::{PageError, answered, declined, into_page, read_form, reply_url, see_other};
use super::login::user_of;
use super::page::Page;
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::scopes::GrantedScopes;
use crate::server::{AuthServer, LoginMethod};
use crate::state::{Approval, Stage, Ticket};

/// The same answer from the same form within this time is a double click. The browser may have
/// dropped the first reply, so it gets that again.
pub(super) const DOUBLE_CLICK: Duration = Duration::from_secs(5);
/// Before a code is sent again, its client has this many pauses in which to redeem it.
const PAUSES: u32 = 15;
const PAUSE: Duration = Duration::from_millis(100);

pub(super) async fn decide(State(server): ServerState, parts: Parts, body: Body) -> Response {
    into_page(&server, answer(&server, &parts, body).await)
}

fn expired() -> OAuthError {
    OAuthError::request(
        "This page has expired. If the app is not connected, start again from there.",
    )
}

async fn answer(server: &AuthServer, parts: &Parts, body: Body) -> Result<Response, PageError> {
    let fields = read_form(server, parts, body).await?;
    let (form, allows) = (
        fields.required("ticket")?,
        fields.required("decision")? == "allow",
    );
    let found = server.tickets.by_form(form).await?.ok_or_else(expired)?;
    // Whoever has the page can cancel, so that the client hears of it after a change of user too.
    let access = match allows {
        true if matches!(found.ticket.stage(), Stage::Redeemed | Stage::Declined) => {
            return Ok(answered(server, &found.ticket));
        }
        true => Some(allowed(server, parts, &found.ticket.approval, &fields).await?),
        false => None,
    };
    let (mut ticket, is_first) = server
        .tickets
        .answer(&found, access)
        .await?
        .ok_or_else(expired)?;
    if !is_first && !ticket.was_just_answered_by(form, DOUBLE_CLICK) {
        return Ok(answered(server, &ticket));
    }
    // The first reply may have arrived, and a client that redeems a code twice loses its grant.
    for _ in 0..PAUSES {
        if is_first || !allows || ticket.stage() != Stage::Allowed {
            break;
        }
        tokio::time::sleep(PAUSE).await;
        ticket = server
            .tickets
            .by_form(form)
            .await?
            .ok_or_else(expired)?
            .ticket;
    }
    let reply_to = &ticket.approval.reply_to;
    Ok(match (ticket.stage(), allows) {
        (Stage::Allowed, true) => see_other(&reply_url(
            server,
            reply_to,
            &[("code", &Ticket::code_of(form))],
        )),
        (Stage::Declined, false) => declined(server, reply_to),
        _ => answered(server, &ticket),
    })
}

/// What the form allows, if its user is still the one who was asked.
async fn allowed(
    server: &AuthServer,
    parts: &Parts,
    asked: &Approval,
    fields: &OAuthParams,
) -> Result<GrantedScopes, PageError> {
    let mut access = asked.access.clone();
    if let LoginMethod::Own { .. } = &server.login {
        let page = Page::Consent(asked.query.clone());
        let user = user_of(server, parts, &page).await?;
        let Some(user) = user.filter(|user| user.person.id() == asked.person.id()) else {
            let refusal = OAuthError::denied("You are no longer logged in to that account.");
            return Err(PageError::Again(refusal, page.path(&server.site)));
        };
        access.limit_to(&user);
    }
    // A box that is not ticked sends nothing, so a page that has boxes says so in `scopes`.
    if fields
        .all("scopes")
        .chain(fields.all("scope"))
        .next()
        .is_some()
    {
        access.keep(|name| {
            fields
                .all("scope")
                .flat_map(str::split_whitespace)
                .any(|ticked| ticked == name)
        });
    }
    let choice = fields
        .get("access")?
        .map(|it| it.trim().to_ascii_lowercase());
    access.set_read_only(match choice.as_deref() {
        Some("read") => true,
        Some("write") | None => false,
        Some(_) => return Err(OAuthError::request("The access must be read or write.").into()),
    });
    Ok(access)
}
