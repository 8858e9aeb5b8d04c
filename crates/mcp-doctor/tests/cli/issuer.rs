//! The check of an authorization server.

use axum::{Json, http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use crate::{mock::Mock, run::run};

/// The exit code and the checks that are not `ok`, for good metadata with one member replaced.
async fn with(member: &'static str, value: Value) -> (i32, Vec<String>) {
    let mock = Mock::start(move |asked| {
        // The last of the places where clients look.
        if asked.path != "/mcp/.well-known/openid-configuration" {
            return StatusCode::NOT_FOUND.into_response();
        }
        let mut document = json!({
            "issuer": format!("{}/mcp", asked.origin),
            "authorization_endpoint": "https://id.example/authorize",
            "token_endpoint": "https://id.example/token",
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none"],
            "client_id_metadata_document_supported": true,
            "authorization_response_iss_parameter_supported": true,
        });
        document[member] = value.clone();
        Json(document).into_response()
    })
    .await;
    let run = run(&["issuer", &mock.url, "--json"], Some("a-token")).await;
    assert!(
        mock.asked("GET")
            .iter()
            .all(|it| it.header("authorization").is_empty())
    );
    let report = run.report();
    let checks = report["checks"].as_array().unwrap().iter();
    let faulted = checks.filter(|check| check["status"] != "ok");
    (
        run.code,
        faulted
            .map(|check| check["name"].as_str().unwrap().to_owned())
            .collect(),
    )
}

#[tokio::test]
async fn each_thing_that_clients_need_is_checked() {
    assert_eq!(with("other", json!(1)).await, (0, Vec::new()));
    for (member, value, code, check) in [
        ("issuer", json!("https://id.example"), 1, "metadata"),
        ("token_endpoint", json!(null), 1, "endpoints"),
        (
            "registration_endpoint",
            json!("http://id.example/new"),
            1,
            "endpoints",
        ),
        (
            "response_types_supported",
            json!(["token"]),
            1,
            "response-type",
        ),
        (
            "grant_types_supported",
            json!(["refresh_token"]),
            1,
            "code-grant",
        ),
        ("code_challenge_methods_supported", json!(null), 1, "pkce"),
        (
            "code_challenge_methods_supported",
            json!(["plain"]),
            1,
            "pkce",
        ),
        ("grant_types_supported", json!(null), 0, "refresh"),
        (
            "token_endpoint_auth_methods_supported",
            json!(null),
            0,
            "public-clients",
        ),
        (
            "client_id_metadata_document_supported",
            json!(false),
            0,
            "registration",
        ),
        (
            "authorization_response_iss_parameter_supported",
            json!(null),
            0,
            "iss",
        ),
    ] {
        assert_eq!(with(member, value).await, (code, vec![check.to_owned()]));
    }
}
