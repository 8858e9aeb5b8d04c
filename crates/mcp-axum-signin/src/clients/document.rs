//! Client ID Metadata Documents: a client's id is the URL of its description.

use serde_json::Value;
use url::Url;

use super::profile::{AuthMethod, ClientProfile, KeySource, display_name, strings};
use super::redirect;
use crate::oauth_error::OAuthError;
use crate::state::ClientLabel;

const MAX_URL_BYTES: usize = 1024;

pub(super) fn is_url(id: &str) -> bool {
    id.starts_with("https://") || id.starts_with("http://")
}

pub(super) fn check_url(id: &str, hosts: Option<&[String]>) -> Result<Url, OAuthError> {
    // A URL that parsing changes has dot segments, or is another spelling of some client's id.
    let is_plain = |url: &Url| {
        url.as_str() == id
            && id.len() <= MAX_URL_BYTES
            && url.path() != "/"
            && url.fragment().is_none()
    };
    let url = Url::parse(id).ok().filter(is_plain).ok_or_else(|| {
        OAuthError::client(
            "A client_id that is a URL must be in normal form, with a path and no fragment.",
        )
    })?;
    let host = url.host_str().unwrap_or_default();
    if hosts.is_some_and(|hosts| !hosts.iter().any(|known| known.eq_ignore_ascii_case(host))) {
        return Err(OAuthError::client(
            "Clients from that host are not allowed here.",
        ));
    }
    Ok(url)
}

pub(super) fn read(url: &Url, body: &[u8]) -> Result<ClientProfile, OAuthError> {
    // It may be a host's maintenance page, which must not sign the client's users out.
    let document: Value = serde_json::from_slice(body)
        .map_err(|_| OAuthError::temporary("The client's metadata document is not JSON."))?;
    if document["client_id"] != url.as_str() {
        return Err(OAuthError::client(
            "The client_id in the client's metadata document is not the document's URL.",
        ));
    }
    let host = url.host_str().unwrap_or_default().to_owned();
    Ok(ClientProfile {
        label: ClientLabel {
            id: url.to_string(),
            name: display_name(document["client_name"].as_str()).unwrap_or_else(|| host.clone()),
            publisher: Some(host),
        },
        redirect_uris: redirect::allowed(strings(&document["redirect_uris"])),
        auth_method: auth_method(&document),
        is_fixed: false,
        machine: None,
    })
}

/// A document is public, so it can name keys but no secret.
fn auth_method(document: &Value) -> AuthMethod {
    let supports = |method: &str| {
        document["token_endpoint_auth_method"] == method
            || strings(&document["token_endpoint_auth_methods_supported"])
                .any(|listed| listed == method)
    };
    let keys = match (&document["jwks"], document["jwks_uri"].as_str()) {
        _ if !supports("private_key_jwt") => return AuthMethod::None,
        (set @ Value::Object(_), _) => KeySource::Inline(set.to_string()),
        (_, Some(url)) => KeySource::Url(url.to_owned()),
        _ => return AuthMethod::None,
    };
    AuthMethod::Signature {
        keys,
        is_required: !supports("none"),
    }
}
