//! An authorization request, checked.

use http::StatusCode;

use super::browser::PageError;
use crate::clients::{ClientProfile, FetchQueue, redirect};
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::secret;
use crate::server::AuthServer;
use crate::site::PublicSite;
use crate::state::RedirectTarget;

const MAX_QUERY_BYTES: usize = 8 * 1024;
/// A SHA-256 digest in Base64.
const CHALLENGE_LENGTH: usize = 43;

/// A request whose client and redirect URI are known, and which can therefore be answered.
pub(super) struct AuthorizationRequest {
    pub(super) client: ClientProfile,
    pub(super) reply_to: RedirectTarget,
    pub(super) query: String,
    params: OAuthParams,
}

/// What the client asks for.
pub(super) struct CheckedParams<'a> {
    pub(super) challenge: &'a str,
    pub(super) scope: Option<&'a str>,
    pub(super) dpop_key: Option<&'a str>,
}

impl AuthorizationRequest {
    pub(super) async fn read(
        server: &AuthServer,
        query: &str,
        queue: FetchQueue,
    ) -> Result<Self, OAuthError> {
        if query.len() > MAX_QUERY_BYTES {
            return Err(OAuthError::request("The request is longer than 8 KiB."));
        }
        let params = OAuthParams::parse(query);
        let found = server
            .clients
            .find(&server.site, params.required("client_id")?, queue);
        // Whatever is wrong with a client's host, it is no outage of ours.
        let client = found
            .await
            .map_err(|why| why.with_status(StatusCode::BAD_REQUEST))?;
        let uri = match (params.get("redirect_uri")?, &*client.redirect_uris) {
            (None, [only]) => only,
            (Some(uri), known) if known.iter().any(|one| redirect::matches(one, uri)) => uri,
            _ => {
                return Err(OAuthError::request(
                    "The app asked for the reply to go to an address that it has not registered \
                    (redirect_uri).",
                ));
            }
        };
        let reply_to = RedirectTarget {
            uri: uri.to_owned(),
            state: params.get("state")?.map(str::to_owned),
        };
        Ok(Self {
            client,
            reply_to,
            query: query.to_owned(),
            params,
        })
    }

    pub(super) fn check_params(&self, site: &PublicSite) -> Result<CheckedParams<'_>, OAuthError> {
        let params = &self.params;
        if params.required("response_type")? != "code" {
            let description = "The response_type must be code.";
            return Err(OAuthError::new("unsupported_response_type", description));
        }
        if params
            .get("response_mode")?
            .is_some_and(|mode| mode != "query")
        {
            return Err(OAuthError::request("The response_mode must be query."));
        }
        // Some clients leave Base64's padding on.
        let challenge = params.required("code_challenge")?.trim_end_matches('=');
        if params.get("code_challenge_method")? != Some("S256") {
            return Err(OAuthError::request(
                "The code_challenge_method must be S256.",
            ));
        }
        if challenge.len() != CHALLENGE_LENGTH || !secret::is_encoded(challenge) {
            return Err(OAuthError::request(
                "The code_challenge must be a SHA-256 digest in URL-safe Base64.",
            ));
        }
        site.check_resource(params)?;
        let scope = params.get("scope")?;
        Ok(CheckedParams {
            challenge,
            scope,
            dpop_key: params.get("dpop_jkt")?,
        })
    }

    /// Whether the redirect URI cannot be a site that a stranger registered.
    pub(super) fn is_trusted(&self) -> bool {
        self.client.is_fixed || redirect::is_loopback(&self.reply_to.uri)
    }

    /// An error page, with a link that takes the error to the client.
    pub(super) fn error_page(&self, refusal: OAuthError) -> PageError {
        PageError::Page(refusal, Some(self.reply_to.clone()))
    }
}
