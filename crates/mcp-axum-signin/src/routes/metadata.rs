//! What the server publishes: its metadata (RFC 8414) and its keys.

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use super::ServerState;
use crate::oauth_error::OAuthError;

pub(super) async fn metadata(State(server): ServerState) -> Json<Value> {
    let (site, reads_documents) = (&server.site, server.clients.reads_documents());
    let mut metadata = json!({
        "issuer": site.issuer,
        "authorization_endpoint": site.url("authorize"),
        "token_endpoint": site.url("token"),
        "revocation_endpoint": site.url("revoke"),
        "jwks_uri": site.url("jwks"),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": super::token::grant_types(&server),
        "code_challenge_methods_supported": ["S256"],
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": reads_documents,
    });
    let mut methods = vec!["none", "client_secret_basic", "client_secret_post"];
    let takes_signatures = reads_documents || server.clients.has_machines();
    methods.extend(takes_signatures.then_some("private_key_jwt"));
    for endpoint in ["token", "revocation"] {
        metadata[format!("{endpoint}_endpoint_auth_methods_supported")] = json!(methods);
        if takes_signatures {
            metadata[format!("{endpoint}_endpoint_auth_signing_alg_values_supported")] =
                json!(["RS256", "PS256", "ES256", "ES384", "EdDSA"]);
        }
    }
    if let Some(dpop) = server.dpop {
        metadata["dpop_signing_alg_values_supported"] = json!(dpop.algorithms());
    }
    if server.companies.is_some() {
        metadata["authorization_grant_profiles_supported"] =
            json!(["urn:ietf:params:oauth:grant-profile:id-jag"]);
    }
    if server.clients.registers {
        metadata["registration_endpoint"] = json!(site.url("register"));
    }
    let scopes: Vec<_> = server.scopes.names().collect();
    if !scopes.is_empty() {
        metadata["scopes_supported"] = json!(scopes);
    }
    Json(metadata)
}

pub(super) async fn key_set(State(server): ServerState) -> Result<Json<Value>, OAuthError> {
    let keys = server.keys.published().await?;
    let keys: Vec<_> = keys.iter().map(|key| key.jwk()).collect();
    Ok(Json(json!({"keys": keys})))
}
