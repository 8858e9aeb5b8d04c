use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Redirect};
use axum::routing::post;
use axum::{Json, Router};
use mcp_axum::testing::TestReply;
use mcp_axum_openapi::Routes;
use serde_json::{Value, json};

use crate::support::{Api, assert_has, keys, posting, reference};

fn routes(responses: Value) -> Routes {
    let answer = async |Path(kind): Path<String>| match kind.as_str() {
        "none" => StatusCode::NO_CONTENT.into_response(),
        "empty" => ([(CONTENT_TYPE, "application/json")], "").into_response(),
        "image" => ([(CONTENT_TYPE, "image/png")], "hi").into_response(),
        "pdf" => ([(CONTENT_TYPE, "application/pdf")], "hi").into_response(),
        "moved" => Redirect::temporary("/user").into_response(),
        "conflict" => (StatusCode::CONFLICT, "It is taken.").into_response(),
        "fault" => (StatusCode::INTERNAL_SERVER_ERROR, "secret").into_response(),
        "stray" => Json(json!({"id": "seven"})).into_response(),
        _ => Json(json!({"id": 7})).into_response(),
    };
    let schemas = json!({"User": {"type": "object", "required": ["id", "password"], "properties": {
        "id": {"type": "integer", "readOnly": true},
        "password": {"type": "string", "writeOnly": true},
        "boss": reference("User"),
    }}});
    let document = posting("/{kind}", json!({"responses": responses}), schemas);
    Routes::new(Router::new().route("/{kind}", post(answer)), document)
        .unwrap()
        .all()
}

fn giving(schema: Value) -> Value {
    json!({"content": {"application/json": {"schema": schema}}})
}

fn a_user() -> Routes {
    routes(json!({"200": giving(reference("User")), "404": {}}))
}

async fn reply(kind: &str) -> TestReply {
    Api::serving(a_user())
        .0
        .call("it", json!({"kind": kind}))
        .await
}

#[tokio::test]
async fn no_content_is_a_success() {
    for kind in ["none", "empty"] {
        assert_ne!(reply(kind).await.result()["isError"], true, "{kind}");
    }
}

#[tokio::test]
async fn an_image_is_an_image_and_a_pdf_an_embedded_resource() {
    let image = json!({"type": "image", "mimeType": "image/png", "data": "aGk="});
    assert_eq!(reply("image").await.result()["content"], json!([image]));
    let pdf = reply("pdf").await;
    let resource = &pdf.result()["content"][0]["resource"];
    assert_eq!(
        [&resource["mimeType"], &resource["blob"]],
        ["application/pdf", "aGk="]
    );
}

#[tokio::test]
async fn a_redirect_is_reported_and_not_followed() {
    let reply = reply("moved").await;
    let text = reply.result()["content"][0]["text"].as_str().unwrap();
    assert_has(text, "307");
    assert_has(text, "/user");
}

#[tokio::test]
async fn the_text_of_a_4xx_reaches_the_model_and_that_of_a_5xx_does_not() {
    assert_has(&reply("conflict").await.tool_error(), "It is taken.");
    assert!(
        !reply("fault")
            .await
            .message()
            .to_string()
            .contains("secret")
    );
}

#[tokio::test]
async fn a_reply_that_differs_from_its_schema_reaches_the_model() {
    assert_eq!(
        Api::serving(a_user()).tool("it").await.get("outputSchema"),
        None
    );
    assert_eq!(*reply("stray").await.structured(), json!({"id": "seven"}));
}

#[tokio::test]
async fn an_output_schema_is_opt_in_and_then_holds() {
    let api = Api::serving(a_user().output_schemas());
    let schema = api.tool("it").await["outputSchema"].take();
    assert_eq!(keys(&schema["properties"]), ["boss", "id", "mcp-axum/more"]);
    assert_eq!(keys(&schema["$defs"]), ["User"]);
    assert_eq!(api.sent(json!({"kind": "user"})).await, json!({"id": 7}));
    let stray = api.0.call("it", json!({"kind": "stray"})).await;
    assert!(!stray.message().to_string().contains("seven"));
}

#[tokio::test]
async fn there_is_an_output_schema_only_if_every_success_is_an_object() {
    let user = giving(reference("User"));
    for (responses, has_one) in [
        (
            json!({"200": user, "201": giving(json!({"type": "object"}))}),
            true,
        ),
        (json!({"200": user, "204": {}}), false),
        (json!({"200": giving(json!({"type": "array"}))}), false),
        (json!({"default": user}), false),
    ] {
        let tool = Api::serving(routes(responses.clone()).output_schemas())
            .tool("it")
            .await;
        assert_eq!(tool.get("outputSchema").is_some(), has_one, "{responses}");
    }
}
