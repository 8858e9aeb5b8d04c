//! Dynamic registration (RFC 7591), with nothing stored: a client's id holds its registration.
//!
//! So strangers cannot fill the store or push a client out. The id needs no signature, since anyone
//! may register anything, and a changed id is another client, to which nobody has granted anything.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::profile::{AuthMethod, ClientProfile, display_name, strings};
use super::redirect;
use crate::oauth_error::OAuthError;
use crate::site::PublicSite;
use crate::state::{ClientLabel, REGISTERED};
use crate::{clock, secret};

const MAX_ID_BYTES: usize = 2048;
const CHECKSUM_LENGTH: usize = 8;

/// A nonce, the name, the redirect URIs, and the digest of a secret. A list keeps the id short.
#[derive(Serialize, Deserialize)]
struct Registration(String, Option<String>, Vec<String>, Option<String>);

/// Registers what we have in common with the client, and says what that is.
pub(crate) fn register(site: &PublicSite, body: &[u8]) -> Result<Value, OAuthError> {
    let invalid = |description| OAuthError::new("invalid_client_metadata", description);
    let asked = serde_json::from_slice(body).ok().filter(Value::is_object);
    let asked = asked.ok_or_else(|| invalid("The body must be a JSON object."))?;
    let grants: Vec<_> = strings(&asked["grant_types"]).collect();
    if !grants.is_empty() && !grants.contains(&"authorization_code") {
        return Err(invalid("The grant_types must include authorization_code."));
    }
    let redirect_uris = redirect::allowed(strings(&asked["redirect_uris"]));
    if redirect_uris.is_empty() {
        let description = format!("None of the redirect_uris can be used. {}", redirect::RULE);
        return Err(OAuthError::new("invalid_redirect_uri", description));
    }
    let method = ["client_secret_basic", "client_secret_post"]
        .into_iter()
        .find(|method| asked["token_endpoint_auth_method"] == *method)
        .unwrap_or("none");
    let name = display_name(asked["client_name"].as_str());
    let client_secret = (method != "none").then(secret::random);

    let mut reply = json!({
        "client_id_issued_at": clock::now() / 1000,
        "redirect_uris": redirect_uris,
        "token_endpoint_auth_method": method,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
    });
    if let Some(name) = &name {
        reply["client_name"] = json!(name);
    }
    if let Some(client_secret) = &client_secret {
        reply["client_secret"] = json!(client_secret);
        reply["client_secret_expires_at"] = json!(0);
    }
    let nonce = secret::encode(secret::random_bytes::<9>());
    let digest = client_secret.as_deref().map(secret::digest);
    let registration = json!(Registration(nonce, name, redirect_uris, digest));
    let id = id_of(site, &secret::encode(registration.to_string()));
    if id.len() > MAX_ID_BYTES {
        return Err(invalid(
            "The name and the redirect_uris must fit in about 1,400 bytes.",
        ));
    }
    reply["client_id"] = json!(id);
    Ok(reply)
}

/// The checksum tells a mistyped id, or another server's, from one of ours.
fn id_of(site: &PublicSite, encoded: &str) -> String {
    let checksum = secret::short_digest(&[&site.issuer, encoded]);
    format!("{REGISTERED}{encoded}.{}", &checksum[..CHECKSUM_LENGTH])
}

/// Applies the rules again, since a stranger can write an id without registering.
pub(super) fn read(site: &PublicSite, id: &str) -> Option<ClientProfile> {
    let encoded = id.split('.').nth(1)?;
    if id.len() > MAX_ID_BYTES || id != id_of(site, encoded) {
        return None;
    }
    let Registration(_, name, uris, digest) =
        serde_json::from_slice(&secret::decode(encoded)?).ok()?;
    Some(ClientProfile {
        label: ClientLabel {
            id: id.to_owned(),
            name: display_name(name.as_deref()).unwrap_or_else(|| "An unnamed app".to_owned()),
            publisher: None,
        },
        redirect_uris: redirect::allowed(uris.iter().map(String::as_str)),
        auth_method: digest.map_or(AuthMethod::None, AuthMethod::SecretDigest),
        is_fixed: false,
        machine: None,
    })
}
