//! The user's answer on the consent page. The form holds only a ticket, so what is granted is what
//! was shown.

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::request::Parts;

use super::ServerState;
use super::browser::{
    ConsentForm, PageError, declined, into_page, logged_in, reply_url, see_other,
};
use crate::oauth_error::OAuthError;
use crate::server::{AuthServer, LoginMethod};

pub(super) async fn decide(State(server): ServerState, parts: Parts, body: Body) -> Response {
    into_page(&server, answer(&server, &parts, body).await)
}

async fn answer(server: &AuthServer, parts: &Parts, body: Body) -> Result<Response, PageError> {
    let gone = || {
        OAuthError::request(
            "This page has expired, or was answered already. Start again from the app.",
        )
    };
    let form = ConsentForm::read(server, &parts.headers, body).await?;
    let found = server
        .tickets
        .by_form(&form.ticket)
        .await?
        .ok_or_else(gone)?;
    let mut approval = found.approval().clone();
    if let LoginMethod::Own { user, .. } = &server.login {
        let user = logged_in(user, parts).await?;
        let Some(user) = user.filter(|user| user.person.id() == approval.person.id()) else {
            let description =
                "You are no longer logged in to that account. Start again from the app.";
            return Err(OAuthError::denied(description).into());
        };
        approval.access.limit_to(&user);
    }
    if !form.allows {
        server.tickets.close(&found).await?;
        return Ok(declined(server, &approval.reply_to));
    }
    let code = server
        .tickets
        .approve(&form.ticket, found, approval.access)
        .await?;
    let code = code.ok_or_else(gone)?;
    Ok(see_other(&reply_url(
        server,
        &approval.reply_to,
        &[("code", &code)],
    )))
}
