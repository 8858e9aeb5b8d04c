//! What a document says of secrets and scopes.

use axum::{Json, Router};
use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, Principal};
use mcp_axum_openapi::Routes;
use serde_json::{Value, json};

use crate::support::{Api, body, document, posting, reference, routes};

const MARK: &str = "[credential withheld]";

fn answering(reply: Value, document: Value) -> Routes {
    let api = Router::new().fallback(async move || Json(reply));
    Routes::new(api, document).unwrap().all()
}

fn giving(schema: Value) -> Value {
    json!({"responses": {"200": {"content": {"application/json": {"schema": schema}}}}})
}

#[tokio::test]
async fn a_marked_field_is_withheld_at_any_depth_and_only_there() {
    let schemas = json!({
        "Secret": {"type": "string", "format": "password", "minLength": 30},
        "Pet": {"discriminator": {"propertyName": "kind"}},
        "Cat": {"allOf": [reference("Pet"), {"properties": {"chip": {"writeOnly": true}}}]},
        "User": {"type": "object", "additionalProperties": false, "properties": {
            "pin": {"type": "integer", "writeOnly": true},
            "key": {"nullable": true, "allOf": [reference("Secret")]},
            "codes": {"type": "array", "items": reference("Secret")},
            "vault": {"properties": {"size": {}}, "additionalProperties": reference("Secret")},
            "label": {"properties": {"key": {"type": "string"}}},
            "pet": reference("Pet"),
            "staff": {"type": "array", "items": {"oneOf": [reference("User"), {"type": "string"}]}},
        }},
    });
    let user = |secret: Value| {
        json!({"pin": secret, "key": secret, "codes": [secret], "vault": {"size": 1, "a": secret},
            "label": {"key": "colour"}, "pet": {"chip": secret},
            "staff": ["bob", {"key": null, "staff": [{"pin": secret}]}]})
    };
    let document = posting("/it", giving(reference("User")), schemas);
    let plain = || answering(user("s3cret".into()), document.clone());
    for routes in [plain(), plain().output_schemas()] {
        let api = Api::serving(routes);
        let result = api.sent(json!({})).await;
        assert_eq!(result, user(MARK.into()));
        let tool = api.tool("it").await;
        assert!(
            tool.get("outputSchema")
                .is_none_or(|schema| jsonschema::is_valid(schema, &result))
        );
    }
}

#[tokio::test]
async fn a_field_that_only_the_request_marks_is_withheld_too() {
    let taken = json!({"properties": {"user": {"properties": {"pin": {"writeOnly": true}}}}});
    let document = posting("/it", body("application/json", taken), json!({}));
    let api = Api::serving(answering(json!({"saved": {"pin": "1234"}}), document));
    assert_eq!(api.sent(json!({})).await, json!({"saved": {"pin": MARK}}));
}

#[tokio::test]
async fn a_name_is_fixed_in_every_operation_however_it_is_written() {
    let mut nested = body("application/json", reference("Order"));
    nested["operationId"] = "it".into();
    let query =
        |name| json!({"get": {"operationId": name, "parameters": [{"name": name, "in": "query"}]}});
    let paths = json!({"/a": query("tenant_id"), "/b": query("tenantId"), "/c": {"post": nested}});
    let schemas = json!({
        "Order": {"properties": {"owner": reference("Owner")}},
        "Owner": {"required": ["tenant_id"], "properties": {"tenant_id": {}, "name": {}}},
    });
    let fixed = routes(document(paths, schemas))
        .all()
        .fix("tenant_id", |_| Some("acme".into()));
    let api = Api::serving(fixed);
    assert_eq!(
        api.0.call("tenantId", json!({})).await.structured()["uri"],
        "/b?tenantId=acme"
    );
    let sent = api.sent_json(json!({"owner": {"name": "ada"}})).await;
    assert_eq!(sent, json!({"owner": {"name": "ada", "tenant_id": "acme"}}));
}

/// A token is its scopes, with commas between them.
struct Scopes;

impl Verifier for Scopes {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        Ok(Principal::builder("test", "ada")
            .scopes(token.split(','))
            .build())
    }
}

fn secured(method: &str, security: Value) -> Routes {
    let mut document = document(
        json!({"/it": {method: {"operationId": "it", "security": security}}}),
        json!({}),
    );
    document["security"] = json!([{"oauth": ["all"]}]);
    document["components"]["securitySchemes"] = json!({
        "oauth": {"type": "oauth2"},
        "oidc": {"type": "openIdConnect"},
        "key": {"type": "apiKey", "in": "header", "name": "key"},
    });
    routes(document).all()
}

async fn admits(routes: Routes, token: &str) -> bool {
    let mcp = Mcp::builder("test", "1")
        .auth(Scopes)
        .build(routes.build().unwrap());
    let client = TestClient::new(&mcp.unwrap()).token(token);
    client.call("it", json!({})).await.status() == 200
}

#[tokio::test]
async fn oauth_security_gives_the_scopes() {
    let either = json!([{"oauth": ["a", "b"]}, {"oidc": ["admin"]}]);
    for (method, security, token, expected) in [
        ("post", Value::Null, "all", true),
        ("post", Value::Null, "read", false),
        ("post", either.clone(), "all,a", false),
        ("post", either.clone(), "a,b", true),
        ("post", either, "admin", true),
        ("post", json!([{"oauth": ["a"], "oidc": ["b"]}]), "a", false),
        (
            "post",
            json!([{"key": []}, {"oauth": ["a"]}]),
            "read",
            false,
        ),
        ("post", json!([{}, {"oauth": ["a"]}]), "read", false),
        ("get", json!([{}, {"oauth": ["a"]}]), "read", true),
        ("get", json!([{"key": []}, {"oauth": ["a"]}]), "read", false),
        ("get", json!([{"key": ["role"]}]), "read", true),
        ("get", json!([]), "read", true),
    ] {
        let admitted = admits(secured(method, security.clone()), token).await;
        assert_eq!(admitted, expected, "{method} {security} {token}");
    }
}

#[tokio::test]
async fn the_documents_scopes_yield_to_the_tools_own_and_need_an_endpoint_with_tokens() {
    let own = || secured("post", Value::Null).tool("it", |tool| tool.scope("own"));
    assert!(admits(own(), "own").await && !admits(own(), "all").await);

    let login = async || Principal::builder("test", "ada").build();
    let tools = secured("post", Value::Null).build().unwrap();
    let mcp = Mcp::builder("test", "1").login(login).build(tools).unwrap();
    assert_eq!(
        Api(TestClient::new(&mcp)).sent(json!({})).await["uri"],
        "/it"
    );
}
