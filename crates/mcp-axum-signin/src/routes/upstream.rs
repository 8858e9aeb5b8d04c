//! To the upstream provider, and back.

use axum::body::Body;
use axum::extract::State;
use axum::response::{AppendHeaders, IntoResponse, Response};
use http::Method;
use http::header::SET_COOKIE;
use http::request::Parts;

use super::Shared;
use super::authorize::ask;
use super::browser::{Form, Stop, declined, see_other, show};
use super::request::Addressed;
use crate::Account;
use crate::clients::Lane;
use crate::params::{self, Params};
use crate::refusal::Refusal;
use crate::server::{Login, Server};
use crate::upstream::{Provider, Visit};
use crate::user::{Answer, Ask};

/// The form's ticket is the request itself, which grants nothing: the user is asked again once the
/// account is known.
pub(super) async fn leave(State(server): Shared, parts: Parts, body: Body) -> Response {
    let outcome = async {
        let (provider, _) = upstream(&server)?;
        let form = Form::read(&server, &parts.headers, body).await?;
        let request = Addressed::read(&server, &form.ticket, Lane::STRANGERS).await?;
        if !form.allows {
            // Nobody has logged in yet (RFC 9700, section 4.11.2).
            if !request.is_trusted() {
                return Err(request.stop(Refusal::denied("The request was cancelled.")));
            }
            return Ok(declined(&server, &request.reply_to));
        }
        let visit = Visit::start(&form.ticket).map_err(|why| request.stop(why))?;
        Ok(with_cookie(
            visit.cookie(&server.site),
            see_other(&provider.login_url(&visit)),
        ))
    };
    show(&server, outcome.await)
}

pub(super) async fn come_back(State(server): Shared, parts: Parts, body: Body) -> Response {
    let is_form = parts.method == Method::POST;
    let reply = match is_form {
        true => Params::from_form(body).await,
        false => Ok(Params::parse(parts.uri.query().unwrap_or_default())),
    };
    let reply = match reply {
        Ok(reply) => reply,
        Err(refusal) => return show(&server, Err(refusal.into())),
    };
    let state = reply.required("state").unwrap_or_default();
    let Some(visit) = Visit::resume(&server.site, &parts.headers, state) else {
        if is_form {
            return repeat_as_get(&server, &reply);
        }
        let description =
            "This login has expired, or began in another browser. Start again from the app.";
        return show(&server, Err(Refusal::request(description).into()));
    };
    let page = show(&server, identify(&server, &visit, &reply).await);
    with_cookie(visit.spent_cookie(&server.site), page)
}

/// A browser leaves our `SameSite=Lax` cookie out of another site's POST, but sends it with the GET
/// that follows. Whatever else the form has, such as Apple's `user`, stays out of the URL.
fn repeat_as_get(server: &Server, reply: &Params) -> Response {
    let names = ["code", "state", "iss", "error"].into_iter();
    let pairs = names.flat_map(|name| reply.all(name).map(move |value| (name, value)));
    see_other(&params::append(&server.site.path("callback"), pairs))
}

async fn identify(server: &Server, visit: &Visit, reply: &Params) -> Result<Response, Stop> {
    let (provider, user) = upstream(server)?;
    let request = Addressed::read(server, &visit.query, Lane::STRANGERS).await?;
    let account = provider.finish(visit, reply).await;
    match user(account.map_err(|why| request.stop(why))?).await {
        Answer::User(user) => ask(server, &request, user).await,
        Answer::Nobody => Err(request.stop(Refusal::denied("That account has no access here."))),
        Answer::Failed(reply) => Err(Stop::App(Box::new(reply))),
    }
}

fn upstream(server: &Server) -> Result<(&Provider, &Ask<Account>), Refusal> {
    match &server.login {
        Login::Upstream { provider, user } => Ok((provider, user)),
        Login::Own { .. } => Err(Refusal::request("There is no upstream provider.")),
    }
}

fn with_cookie(cookie: String, response: Response) -> Response {
    (AppendHeaders([(SET_COOKIE, cookie)]), response).into_response()
}
