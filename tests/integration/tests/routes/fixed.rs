//! A fixed value is out of the caller's hands, however the route spells or nests it.

use mcp_axum::route::{Body, Parameter, Route, Style};
use mcp_axum::testing::TestClient;
use serde_json::{Value, json};

use crate::support::*;

fn fixed(route: Route) -> TestClient {
    client(mirror(), route.fix("tenant_id", |_| Some("acme".into())))
}

fn posting(schema: Value) -> Route {
    let tenant = Parameter::query("tenant_id", json!({"type": "string"}));
    (Route::post("/").parameter(tenant)).body(Body::new("application/json", schema))
}

async fn sent_body(client: &TestClient, arguments: Value) -> Value {
    serde_json::from_str(sent(client, arguments).await["body"].as_str().unwrap()).unwrap()
}

#[tokio::test]
async fn every_spelling_is_fixed() {
    let text = || json!({"type": "string"});
    let route = posting(json!({"properties": {"TenantID": text(), "title": text()}}))
        .parameter(Parameter::query("tenantId", text()))
        .parameter(Parameter::query("filter[tenant-id]", text()))
        .parameter(Parameter::header("X-Tenant-Id", text()));
    let client = fixed(route);
    assert_eq!(argument_names(&client).await, ["title"]);
    let seen = sent(&client, json!({})).await;
    assert_eq!(
        seen["uri"],
        "/?tenant_id=acme&tenantId=acme&filter%5Btenant-id%5D=acme"
    );
    assert_eq!(seen["headers"]["x-tenant-id"], "acme");
    assert_eq!(seen["body"], r#"{"TenantID":"acme"}"#);
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[allow(dead_code)]
struct Line {
    tenant_id: String,
    sku: String,
    #[serde(default)]
    parts: Vec<Line>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[allow(dead_code)]
struct Order {
    lines: Vec<Line>,
    gift: Option<Line>,
}

#[tokio::test]
async fn a_nested_field_is_fixed_at_any_depth() {
    let tenant = Parameter::query("tenant_id", json!({"type": "string"}));
    let client = fixed(Route::post("/").parameter(tenant).json::<Order>());
    assert!(!listed(&client).await.to_string().contains("tenantId"));
    let order = json!({"lines": [{"sku": "a", "parts": [{"sku": "b"}]}]});
    let part = json!({"sku": "b", "tenantId": "acme"});
    assert_eq!(
        sent_body(&client, order).await,
        json!({"lines": [{"sku": "a", "tenantId": "acme", "parts": [part]}]})
    );
    let posing = json!({"lines": [{"sku": "a", "tenantId": "globex"}]});
    assert!(
        client
            .call("t", posing)
            .await
            .tool_error()
            .contains("tenantId")
    );
}

#[tokio::test]
async fn a_nested_field_is_fixed_behind_a_reference_with_escapes() {
    let line = json!({"type": "object", "properties": {"tenant_id": {}, "sku": {}}});
    for (name, reference) in [
        ("Line item", "#/$defs/Line%20item"),
        ("v1/Line", "#/$defs/v1~1Line"),
    ] {
        let route = posting(json!({"properties": {"line": {"$ref": reference}}}))
            .definitions([(name.to_owned(), line.clone())].into_iter().collect());
        assert_eq!(
            sent_body(&fixed(route), json!({"line": {"sku": "a"}})).await,
            json!({"line": {"sku": "a", "tenant_id": "acme"}})
        );
    }
}

#[tokio::test]
async fn the_fields_beside_a_reference_to_a_fixed_one_stay() {
    let base = json!({"type": "object", "properties": {"tenant_id": {}, "sku": {}}});
    let variant = json!({"$ref": "#/$defs/Base", "properties": {"note": {}}});
    let route = posting(json!({"anyOf": [variant]}))
        .definitions([("Base".to_owned(), base)].into_iter().collect());
    assert_eq!(
        sent_body(&fixed(route), json!({"body": {"sku": "a", "note": "b"}})).await,
        json!({"sku": "a", "note": "b", "tenant_id": "acme"})
    );
}

#[tokio::test]
async fn a_filter_that_is_left_out_still_names_the_tenant() {
    let filter = json!({"type": "object", "properties": {"tenant_id": {}, "status": {}}});
    let search = fixed(posting(json!({"properties": {"filter": filter}})));
    for arguments in [json!({}), json!({"filter": null})] {
        assert_eq!(
            sent_body(&search, arguments).await,
            json!({"filter": {"tenant_id": "acme"}})
        );
    }
    let list =
        fixed(Route::get("/").parameter(Parameter::query("f", filter).style(Style::DeepObject)));
    assert_eq!(
        sent(&list, json!({})).await["uri"],
        "/?f%5Btenant_id%5D=acme"
    );
}

#[tokio::test]
async fn a_free_form_body_cannot_carry_another_value() {
    let client = fixed(posting(json!({"type": "object"})));
    for body in [
        json!({"TENANT_ID": "globex"}),
        json!({"a": [{"tenantId": "globex"}]}),
    ] {
        let error = client.call("t", json!({"body": body})).await.tool_error();
        assert!(error.contains("cannot hold"), "{error}");
    }
    let own = json!({"a": {"tenant_id": "acme"}});
    assert_eq!(sent_body(&client, json!({"body": own})).await, own);
}

#[tokio::test]
async fn a_nested_id_is_another_things_id() {
    let tags = json!({"properties": {"tags": {"items": {"properties": {"id": {}}}}}});
    let route = Route::put("/users/{id}").body(Body::new("application/json", tags));
    let client = client(mirror(), route.fix("id", |_| Some("ada".into())));
    let body = json!({"tags": [{"id": 7}]});
    assert_eq!(sent_body(&client, body.clone()).await, body);
}

#[tokio::test]
async fn the_form_of_a_get_is_its_query() {
    let form =
        |schema| Route::get("/").body(Body::new("application/x-www-form-urlencoded", schema));
    let fields = json!({"type": "object", "properties": {"status": {}, "tenant_id": {}}});
    let seen = sent(&fixed(form(fields.clone())), json!({"status": "a b"})).await;
    assert_eq!(
        [&seen["uri"], &seen["body"]],
        ["/?tenant_id=acme&status=a%20b", ""]
    );

    let choice = fixed(form(json!({"anyOf": [fields]})));
    let seen = sent(&choice, json!({"body": {"status": "open"}})).await;
    assert_eq!(seen["uri"], "/?status=open&tenant_id=acme");
}

#[tokio::test]
async fn nested_fields_can_be_left_to_the_caller_by_name() {
    let client = fixed(
        posting(json!({"properties": {"to": {"properties": {"tenant_id": {}}}}}))
            .offer_nested("tenant_id"),
    );
    let body = json!({"to": {"tenant_id": "globex"}});
    assert_eq!(sent_body(&client, body.clone()).await, body);
}

#[tokio::test]
async fn a_secret_that_is_new_at_each_call_is_withheld_too() {
    let made = std::sync::atomic::AtomicU32::new(0);
    let mint = move |_: Option<&_>| {
        let count = made.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        Some(format!("minted-secret-{count}").into())
    };
    let schema = json!({"properties": {"token": {}, "inner": {"properties": {"token": {}}}}});
    let client = client(mirror(), posting(schema).fix("token", mint));
    for _ in 0..2 {
        let mark = "[credential withheld]";
        let body = sent_body(&client, json!({})).await;
        assert_eq!(body, json!({"token": mark, "inner": {"token": mark}}));
    }
}
