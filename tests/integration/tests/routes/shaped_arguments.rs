//! Arguments that are hidden, fixed, defaulted, renamed or described by their paths.

use axum::http::Method;
use mcp_axum::route::{Body, Parameter, Route};
use mcp_axum::testing::TestClient;
use serde_json::{Value, json};

use crate::support::*;

/// `user` and `guests` share one definition.
fn route(method: Method) -> Route {
    let (text, person) = (json!({"type": "string"}), json!({"$ref": "#/$defs/Person"}));
    let fields = json!({"name": text, "password": text, "role": text});
    let definitions =
        json!({"Person": {"type": "object", "properties": fields, "required": ["name"]}});
    let filter = json!({"type": "object", "properties": {"team": text, "state": text}});
    let body = json!({"properties": {"user": person, "guests": {"type": "array", "items": person}, "filter": filter}});
    Route::new(method, "/")
        .parameter(Parameter::query("page[size]", json!({"type": "integer"})))
        .body(Body::new("application/json", body))
        .definitions(definitions.as_object().unwrap().clone())
}

fn shaped(shape: impl FnOnce(Route) -> Route) -> TestClient {
    client(mirror(), shape(route(Method::POST)))
}

async fn body(client: &TestClient, arguments: Value) -> Value {
    serde_json::from_str(sent(client, arguments).await["body"].as_str().unwrap()).unwrap()
}

#[tokio::test]
async fn a_hidden_field_cannot_be_sent_in_any_spelling() {
    let client = shaped(|route| route.hide("user.password"));
    assert_eq!(
        listed(&client).await["inputSchema"]["properties"]["user"]["properties"].get("password"),
        None
    );
    for name in ["password", "Password", "pass_word"] {
        let reply = client
            .call("t", json!({"user": {"name": "a", name: "x"}}))
            .await;
        assert!(reply.tool_error().to_lowercase().contains("pass"));
    }
    let elsewhere = json!({"guests": [{"name": "a", "password": "x"}]});
    assert_eq!(body(&client, elsewhere.clone()).await, elsewhere);
    let everywhere = shaped(|route| route.hide("user.password").hide("guests.password"));
    assert!(!listed(&everywhere).await.to_string().contains("password"));
}

#[tokio::test]
async fn an_open_object_cannot_carry_a_hidden_field() {
    let user = json!({"properties": {"password": {}}, "additionalProperties": true});
    let schema =
        json!({"type": "object", "properties": {"user": user}, "additionalProperties": true});
    let route = Route::post("/").body(Body::new("application/x-www-form-urlencoded", schema));
    let client = client(mirror(), route.hide("user.password"));
    for body in [
        json!({"user": {"password": 1}}),
        json!({"User": {"PASSWORD": 1}}),
        json!({"user[password]": 1}),
        json!({"user[0][password]": 1}),
        json!({"user.0.password": 1}),
        json!({"user": {"password[0]": 1}}),
    ] {
        assert!(
            client
                .call("t", json!({"body": body}))
                .await
                .tool_error()
                .contains("cannot be set")
        );
    }
}

#[tokio::test]
async fn a_path_fixes_one_field_in_every_item() {
    let client = shaped(|route| {
        route
            .fix("guests.role", |_| Some("guest".into()))
            .fix("filter.team", |_| Some("a".into()))
    });
    let people =
        json!({"user": {"name": "a", "role": "admin"}, "guests": [{"name": "b"}, {"name": "c"}]});
    let guests = json!([{"name": "b", "role": "guest"}, {"name": "c", "role": "guest"}]);
    assert_eq!(
        body(&client, people.clone()).await,
        json!({"user": people["user"], "guests": guests, "filter": {"team": "a"}})
    );
    let posing = client
        .call("t", json!({"guests": [{"name": "b", "role": "admin"}]}))
        .await;
    assert!(!posing.message().to_string().contains("admin"));
}

#[tokio::test]
async fn a_default_is_shown_and_sent() {
    let shape = |route: Route| {
        route
            .default("page[size]", 20)
            .default("user.name", "nobody")
            .default("filter.state", "open")
            .hide("filter.state")
    };
    let client = shaped(shape);
    let user = listed(&client).await["inputSchema"]["properties"]["user"].take();
    assert_eq!(user["properties"]["name"]["default"], "nobody");
    let (given, state) = (json!({"name": "a"}), json!({"state": "open"}));
    assert_eq!(
        body(&client, json!({"user": {}})).await,
        json!({"user": {"name": "nobody"}, "filter": state})
    );
    assert_eq!(body(&client, json!({"user": given})).await["user"], given);
    assert_eq!(sent(&client, json!({})).await["uri"], "/?page%5Bsize%5D=20");
    assert_eq!(
        sent(&client, json!({"page_size": 5})).await["uri"],
        "/?page%5Bsize%5D=5"
    );

    let patching = crate::support::client(mirror(), shape(route(Method::PATCH)));
    assert_eq!(body(&patching, json!({})).await, json!({}));
}

#[tokio::test]
async fn a_renamed_argument_is_sent_under_its_own_name() {
    let client = shaped(|route| {
        route
            .rename("guests", "others")
            .rename("guests.name", "who")
            .describe("guests.name", "In full.")
            .rename("page[size]", "limit")
    });
    let others = listed(&client).await["inputSchema"]["properties"]["others"]["items"].take();
    assert_eq!(
        (
            &others["required"],
            &others["properties"]["who"]["description"]
        ),
        (&json!(["who"]), &json!("In full."))
    );
    let seen = sent(&client, json!({"others": [{"who": "a"}], "limit": 3})).await;
    assert_eq!(
        [&seen["uri"], &seen["body"]],
        ["/?page%5Bsize%5D=3", r#"{"guests":[{"name":"a"}]}"#]
    );
}

#[test]
fn a_mistake_is_a_build_error() {
    let post = || route(Method::POST);
    for (route, part) in [
        (
            post().hide("user.pasword"),
            "the nearest is `user.password`",
        ),
        (
            post().describe("state", "x"),
            "the nearest is `filter.state`",
        ),
        (
            post().fix("user.rol", |_| None),
            "the nearest is `user.role`",
        ),
        (post().hide("user.name"), "which the route requires"),
        (post().default("user.role", 7), "does not fit its schema"),
        (post().rename("user.role", "name"), "is taken"),
        (post().rename("user", "a").rename("guests", "a"), "is taken"),
        (post().rename("user", "a b"), "1 to 64 characters"),
    ] {
        let error = refusal(tool(mirror(), route));
        assert!(error.contains(part), "{error}");
    }
}
