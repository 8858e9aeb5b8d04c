//! To the upstream provider, and back.

use axum::body::Body;
use axum::extract::State;
use axum::response::{AppendHeaders, IntoResponse, Response};
use http::Method;
use http::header::SET_COOKIE;
use http::request::Parts;

use super::ServerState;
use super::authorize::show_consent;
use super::browser::{ConsentForm, PageError, declined, into_page, see_other};
use super::request::AuthorizationRequest;
use crate::Account;
use crate::clients::FetchQueue;
use crate::oauth_error::OAuthError;
use crate::params::{self, OAuthParams};
use crate::server::{AuthServer, LoginMethod};
use crate::upstream::{PendingLogin, Provider};
use crate::user::{UserFn, UserResult};

/// The form's ticket is the request itself, which grants nothing: the user is asked again once the
/// account is known.
pub(super) async fn start_login(State(server): ServerState, parts: Parts, body: Body) -> Response {
    let outcome = async {
        let (provider, _) = upstream(&server)?;
        let form = ConsentForm::read(&server, &parts.headers, body).await?;
        let request =
            AuthorizationRequest::read(&server, &form.ticket, FetchQueue::STRANGERS).await?;
        if !form.allows {
            // Nobody has logged in yet (RFC 9700, section 4.11.2).
            if !request.is_trusted() {
                return Err(request.stop(OAuthError::denied("The request was cancelled.")));
            }
            return Ok(declined(&server, &request.reply_to));
        }
        let visit = PendingLogin::start(&form.ticket).map_err(|why| request.stop(why))?;
        Ok(with_cookie(
            visit.cookie(&server.site),
            see_other(&provider.login_url(&visit)),
        ))
    };
    into_page(&server, outcome.await)
}

pub(super) async fn callback(State(server): ServerState, parts: Parts, body: Body) -> Response {
    let is_form = parts.method == Method::POST;
    let reply = match is_form {
        true => OAuthParams::from_form(body).await,
        false => Ok(OAuthParams::parse(parts.uri.query().unwrap_or_default())),
    };
    let reply = match reply {
        Ok(reply) => reply,
        Err(refusal) => return into_page(&server, Err(refusal.into())),
    };
    let state = reply.required("state").unwrap_or_default();
    let Some(visit) = PendingLogin::resume(&server.site, &parts.headers, state) else {
        if is_form {
            return repeat_as_get(&server, &reply);
        }
        let description =
            "This login has expired, or began in another browser. Start again from the app.";
        return into_page(&server, Err(OAuthError::request(description).into()));
    };
    let page = into_page(&server, identify(&server, &visit, &reply).await);
    with_cookie(visit.spent_cookie(&server.site), page)
}

/// A browser leaves our `SameSite=Lax` cookie out of another site's POST, but sends it with the GET
/// that follows. Whatever else the form has, such as Apple's `user`, stays out of the URL.
fn repeat_as_get(server: &AuthServer, reply: &OAuthParams) -> Response {
    let names = ["code", "state", "iss", "error"].into_iter();
    let pairs = names.flat_map(|name| reply.all(name).map(move |value| (name, value)));
    see_other(&params::append(&server.site.path("callback"), pairs))
}

async fn identify(
    server: &AuthServer,
    visit: &PendingLogin,
    reply: &OAuthParams,
) -> Result<Response, PageError> {
    let (provider, user) = upstream(server)?;
    let request = AuthorizationRequest::read(server, &visit.query, FetchQueue::STRANGERS).await?;
    let account = provider.finish(visit, reply).await;
    match user(account.map_err(|why| request.stop(why))?).await {
        UserResult::User(user) => show_consent(server, &request, user).await,
        UserResult::Nobody => {
            Err(request.stop(OAuthError::denied("That account has no access here.")))
        }
        UserResult::Failed(reply) => Err(PageError::App(Box::new(reply))),
    }
}

fn upstream(server: &AuthServer) -> Result<(&Provider, &UserFn<Account>), OAuthError> {
    match &server.login {
        LoginMethod::Upstream { provider, user } => Ok((provider, user)),
        LoginMethod::Own { .. } => Err(OAuthError::request("There is no upstream provider.")),
    }
}

fn with_cookie(cookie: String, response: Response) -> Response {
    (AppendHeaders([(SET_COOKIE, cookie)]), response).into_response()
}
