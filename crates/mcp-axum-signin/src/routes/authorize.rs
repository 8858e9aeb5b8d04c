//! The authorization endpoint, which leads to the consent page. That page is never skipped, so a
//! client cannot get a code just because the browser is logged in.

use axum::extract::State;
use axum::response::Response;
use http::request::Parts;

use super::ServerState;
use super::browser::{PageError, error_url, into_page, logged_in, see_other};
use super::request::AuthorizationRequest;
use crate::clients::{FetchQueue, redirect};
use crate::scopes::GrantedScopes;
use crate::server::{AuthServer, LoginMethod};
use crate::state::Approval;
use crate::{Consent, User, pages, params};

/// Ends the query of a request that our own page has repeated, so that it is repeated only once.
const RELOADED: &str = "&reloaded=1";

pub(super) async fn authorize(State(server): ServerState, parts: Parts) -> Response {
    into_page(&server, start(&server, &parts).await)
}

async fn start(server: &AuthServer, parts: &Parts) -> Result<Response, PageError> {
    let query = parts.uri.query().unwrap_or_default();
    let first_query = query.strip_suffix(RELOADED);
    let is_from_outside =
        (parts.headers.get("sec-fetch-site")).is_some_and(|it| it == "cross-site");
    let may_lack_cookies = is_from_outside && first_query.is_none();
    let query = first_query.unwrap_or(query);
    if let LoginMethod::Own { user, .. } = &server.login {
        match logged_in(user, parts).await {
            Ok(Some(user)) => {
                let request =
                    AuthorizationRequest::read(server, query, FetchQueue::of(&user.person)).await?;
                return show_consent(server, &request, user).await;
            }
            // A browser that comes from another site sends no `SameSite=Strict` cookie, not even
            // after a redirect. It does when one of our own pages sends it on.
            _ if may_lack_cookies => {
                let again = format!("{}?{query}{RELOADED}", server.site.path("authorize"));
                return Ok(pages::forward(&server.site.name, &again));
            }
            Ok(None) => {}
            Err(stop) => return Err(stop),
        }
    }
    let request = AuthorizationRequest::read(server, query, FetchQueue::STRANGERS).await?;
    let terms = request
        .terms(&server.site)
        .map_err(|why| request.stop(why))?;
    Ok(match &server.login {
        LoginMethod::Own {
            page,
            return_parameter,
            ..
        } => {
            let here = format!("{}?{query}", server.site.path("authorize"));
            let origin = if page.starts_with('/') {
                ""
            } else {
                &server.site.issuer
            };
            see_other(&params::append(
                page,
                [(&**return_parameter, &*format!("{origin}{here}"))],
            ))
        }
        // MCP requires consent for the client before the user is sent to the provider.
        LoginMethod::Upstream { .. } => {
            let access = server.scopes.request(terms.scope, &[]);
            let page = consent(server, &request, &access, "upstream", query.to_owned());
            (server.consent_page)(&page)
        }
    })
}

/// Shows the consent page to a user who has logged in.
pub(super) async fn show_consent(
    server: &AuthServer,
    request: &AuthorizationRequest,
    user: User,
) -> Result<Response, PageError> {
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
    let terms = match request.terms(&server.site) {
        Ok(terms) => terms,
        Err(why) if is_trusted => return Ok(see_other(&error_url(server, reply_to, &why))),
        Err(why) => return Err(request.stop(why)),
    };
    let held = earlier
        .into_iter()
        .flat_map(|(_, grant)| grant.access.granted);
    let mut access = server
        .scopes
        .request(terms.scope, &held.collect::<Vec<_>>());
    access.limit_to(&user);

    let person = user.person;
    let approval = Approval {
        person: person.clone(),
        client: client.label.clone(),
        reply_to: reply_to.clone(),
        challenge: terms.challenge.to_owned(),
        access: access.clone(),
    };
    let ticket = server.tickets.open(approval).await?;
    Ok((server.consent_page)(&Consent {
        account: person.name.or(Some(person.subject)),
        tenant: person.tenant,
        ..consent(server, request, &access, "consent", ticket)
    }))
}

fn consent(
    server: &AuthServer,
    request: &AuthorizationRequest,
    access: &GrantedScopes,
    endpoint: &str,
    ticket: String,
) -> Consent {
    let AuthorizationRequest {
        client, reply_to, ..
    } = request;
    Consent {
        app_name: server.site.name.clone(),
        client_name: client.label.name.clone(),
        client_publisher: client.label.publisher.clone(),
        client_is_fixed: client.is_fixed,
        destination: redirect::destination(&reply_to.uri),
        destination_is_local: redirect::is_local(&reply_to.uri),
        account: None,
        tenant: None,
        provider: match &server.login {
            LoginMethod::Own { .. } => None,
            LoginMethod::Upstream { provider, .. } => Some(provider.name.clone()),
        },
        scopes: server.scopes.describe(&access.granted),
        withheld: server.scopes.describe(&access.withheld),
        action: server.site.path(endpoint),
        ticket,
    }
}
