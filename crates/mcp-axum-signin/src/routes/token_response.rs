//! The token response.

use serde_json::{Value, json};

use crate::scopes::GrantedScopes;
use crate::server::AuthServer;
use crate::state::Grant;
use crate::tokens::SigningKey;
use crate::{Unavailable, clock, secret};

/// Get `signer` before spending the code or refresh token, since getting it can fail.
pub(crate) fn tokens(
    server: &AuthServer,
    signer: &SigningKey,
    (id, grant): (&str, &Grant),
    access: &GrantedScopes,
    refresh_token: Option<&str>,
) -> Result<Value, Unavailable> {
    let now = clock::now();
    let lifetime = server
        .times
        .token
        .min(clock::until(grant.ends_at))
        .as_secs();
    let mut claims = json!({
        "iss": server.site.issuer,
        "aud": server.site.resource,
        "sub": grant.person.subject,
        "client_id": grant.client.id,
        "sid": id,
        "jti": secret::encode(secret::random_bytes::<12>()),
        "iat": now / 1000,
        "exp": now.div_ceil(1000) + lifetime,
    });
    let mut reply = json!({"token_type": "Bearer", "expires_in": lifetime});
    if let Some(token) = refresh_token {
        reply["refresh_token"] = json!(token);
    }
    if let Some(key) = &grant.dpop_key {
        claims["cnf"] = json!({"jkt": key});
        reply["token_type"] = json!("DPoP");
    }
    if grant.person.is_machine {
        claims["machine"] = json!(true);
    }
    if let Some(tenant) = &grant.person.tenant {
        claims["tenant"] = json!(tenant);
    }
    if access.is_read_only() {
        claims["read_only"] = json!(true);
    }
    if access.was_named || !access.granted.is_empty() || !access.withheld.is_empty() {
        claims["scope"] = json!(access.granted.join(" "));
        reply["scope"] = claims["scope"].clone();
    }
    reply["access_token"] = json!(signer.sign(&claims)?);
    Ok(reply)
}
