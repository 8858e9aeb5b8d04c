use axum::{Json, Router};
use mcp_axum_openapi::Routes;
use serde_json::{Value, json};

use crate::support::*;

fn shop() -> Value {
    let content = |schema| json!({"content": {"application/json": {"schema": schema}}});
    let operation =
        |name: &str, schema| json!({"operationId": name, "responses": {"200": content(schema)}});
    let mut update = operation("update", reference("User"));
    update["requestBody"] = content(json!({"properties": {"user": reference("User")}}));
    let mut list = operation("list", json!({"type": "array", "items": reference("User")}));
    list["parameters"] = json!([{"name": "limit", "in": "query", "schema": {"type": "integer"}}]);
    let paths = json!({"/users": {"get": list, "put": update}, "/other": {"get": {"operationId": "other"}}});
    let user = json!({"type": "object", "properties": {"id": {}, "name": {}, "pin": {}}, "required": ["id"]});
    document(paths, json!({"User": user}))
}

fn users() -> Routes {
    let api = Router::new().fallback(async || Json(json!({"id": 1, "name": "Ada", "pin": 7})));
    Routes::new(api, shop()).unwrap().all()
}

#[tokio::test]
async fn replies_are_shaped_for_all_operations_or_for_one() {
    let api = Api::serving(
        users()
            .output_schemas()
            .omit(["pin"])
            .route("update", |route| route.omit(["id"])),
    );
    let reply = async |api: &Api, tool| api.0.call(tool, json!({})).await.structured().clone();
    assert_eq!(reply(&api, "other").await, json!({"id": 1, "name": "Ada"}));
    assert_eq!(reply(&api, "update").await, json!({"name": "Ada"}));
    assert_eq!(
        keys(&api.tool("update").await["outputSchema"]["properties"]),
        ["mcp-axum/more", "name"]
    );

    let api = Api::serving(users().pick(["id"]).map_reply(|reply| json!([reply])));
    assert_eq!(reply(&api, "list").await, json!([{"id": 1}]));
    assert_eq!(reply(&api, "other").await[0]["name"], "Ada");
}

#[tokio::test]
async fn arguments_are_shaped_where_they_are() {
    let shaped = routes(shop())
        .all()
        .hide("user.pin")
        .default("limit", 20)
        .rename("limit", "most")
        .describe("user.name", "In full.");
    let api = Api::serving(
        shaped
            .fix("user.id", |_| Some(7.into()))
            .route("list", |route| route.default("limit", 5)),
    );
    let user = api.tool("update").await["inputSchema"]["properties"]["user"].take();
    assert_eq!(
        user["properties"],
        json!({"name": {"description": "In full."}})
    );
    assert_eq!(
        api.0.call("update", json!({"user": {}})).await.structured()["body"],
        r#"{"user":{"id":7}}"#
    );
    assert_eq!(
        api.0.call("list", json!({})).await.structured()["uri"],
        "/users?limit=5"
    );
    assert_eq!(
        api.0.call("list", json!({"most": 9})).await.structured()["uri"],
        "/users?limit=9"
    );
}

#[test]
fn a_path_that_the_document_lacks_gives_the_nearest() {
    for (routes, nearest) in [
        (users().omit(["nme"]), "name"),
        (users().pick(["id", "Pin"]), "pin"),
        (users().hide("user.pn"), "user.pin"),
        (users().default("limt", 1), "limit"),
        (users().fix("user.nme", |_| None), "user.name"),
        (users().route("list", |route| route.pick(["nme"])), "name"),
        (
            users().route("update", |route| route.hide("pin")),
            "user.pin",
        ),
    ] {
        assert_has(
            &routes.build().unwrap_err().to_string(),
            &format!("the nearest is `{nearest}`"),
        );
    }
}
