//! What an argument cannot do to a request.

use axum::Router;
use axum::routing::get;
use mcp_axum::route::{App, Body, Parameter, Route, Style};
use mcp_axum::store::MemoryStore;
use mcp_axum::{Mcp, McpRouter};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_small_value_cannot_spread_into_a_huge_request() {
    let (object, form) = (
        json!({"type": "object"}),
        "application/x-www-form-urlencoded",
    );
    let value = json!({"!".repeat(1000): vec![0; 2000]});
    let deep = Parameter::query("filter", object.clone()).style(Style::DeepObject);
    for (route, arguments) in [
        (Route::get("/").parameter(deep), json!({"filter": value})),
        (
            Route::post("/").body(Body::new(form, object)),
            json!({"body": {"a": value}}),
        ),
    ] {
        let error = client(mirror(), route)
            .call("t", arguments)
            .await
            .tool_error();
        assert!(error.contains("spreads into"), "{error}");
    }
}

#[tokio::test]
async fn credentials_and_forwarding_are_no_arguments_however_they_are_spelt() {
    let text = || json!({"type": "string"});
    let headers = [
        "Token",
        "AccessToken",
        "X-Vault-Token",
        "X-App-Key",
        "X-Host",
        "X-Originating-IP",
        "X-Page-Token",
    ];
    let route = Route::get("/").parameter(Parameter::query("accessToken", text()));
    let route = headers.into_iter().fold(route, |route, name| {
        route.parameter(Parameter::header(name, text()))
    });
    let client = client(
        mirror(),
        route.parameter(Parameter::query("filter", json!({"type": "object"}))),
    );
    assert_eq!(argument_names(&client).await, ["X-Page-Token", "filter"]);
    let reply = client
        .call("t", json!({"filter": {"access_token": "x"}}))
        .await;
    assert!(reply.tool_error().contains("cannot hold `access_token`"));
}

#[tokio::test]
async fn a_fixed_value_is_neither_dropped_nor_replaced() {
    let route = |value: Value| {
        let tenant = Parameter::header("x-tenant", json!({"type": "string"}));
        Route::get("/")
            .parameter(tenant)
            .fix("x-tenant", move |_| Some(value.clone()))
    };
    let app = App::new(mirror()).pass_header("x-tenant");
    let posing = client(app, route("acme".into())).header("x-tenant", "globex");
    assert_eq!(
        sent(&posing, json!({})).await["headers"]["x-tenant"],
        "acme"
    );
    let lacking = client(mirror(), route(Value::Null)).principal(member_of("acme"));
    assert!(
        lacking
            .call("t", json!({}))
            .await
            .tool_error()
            .contains("needs a caller")
    );
}

#[tokio::test]
async fn a_value_cannot_reach_a_route_with_a_prefix() {
    let api = Router::new()
        .route("/t/{id}", get("ticket"))
        .route("/t/archive-{year}", get("archive"));
    let client = client(api, Route::get("/t/{id}"));
    assert_eq!(client.call("t", json!({"id": "7"})).await.text(), "ticket");
    let error = client
        .call("t", json!({"id": "archive-2024"}))
        .await
        .tool_error();
    assert!(error.contains("another route"), "{error}");
}

#[test]
fn a_route_that_needs_the_request_cannot_resume() {
    let build = |app: App| {
        let tools = McpRouter::new().tool(tool(app, Route::get("/")).resumable());
        Mcp::builder("tests", "1")
            .store(MemoryStore::new())
            .build(tools)
    };
    let error = build(App::new(mirror()).pass_header("cookie")).unwrap_err();
    assert!(error.to_string().contains("pass_header"), "{error}");
    assert!(build(App::new(mirror())).is_ok());
}

#[test]
fn a_required_parameter_that_nothing_sends_is_logged() {
    let (log, session) = (
        Log::get(),
        Parameter::header("X-Upload-Session", json!({"type": "string"})),
    );
    endpoint(tool(
        mirror(),
        Route::get("/").parameter(session.required()),
    ));
    assert!(log.lines_with("X-Upload-Session")[0].contains("pass_header"));
}

#[tokio::test]
async fn a_value_cannot_reach_a_route_with_a_suffix() {
    let paths = [
        "/reports/{id}.pdf",
        "/reports/{id}:cancel",
        "/reports/{id}.tar.gz",
        "/reports/{id}.gz",
        "/{any}/all",
    ];
    for (path, id, is_refused) in [
        ("/reports/{id}", "7.pdf", true),
        ("/reports/{id}", "7:cancel", true),
        ("/reports/{id}", "7.csv", false),
        ("/reports/{id}", "all", false),
        ("/reports/{id}.pdf", "7", false),
        ("/reports/{id}.gz", "7.tar", true),
        ("/reports/{id}.tar.gz", "7", false),
    ] {
        let client = client(App::new(mirror()).paths(paths), Route::get(path));
        let reply = client.call("t", json!({"id": id})).await;
        assert_eq!(reply.result()["isError"] == true, is_refused, "{path} {id}");
    }
}
