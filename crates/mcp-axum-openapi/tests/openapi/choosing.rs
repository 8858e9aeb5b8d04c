use axum::http::{HeaderMap, Method, StatusCode};
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, Principal};
use mcp_axum_openapi::{Error, Routes};
use serde_json::json;

use crate::support::{Api, assert_has, document, keys, routes};

const DOCUMENT: &str = "
openapi: 3.1.0
paths:
  /{tenant}/tickets:
    get: {operationId: list_tickets, tags: [tickets]}
    post:
      operationId: create_ticket
      tags: [tickets]
      x-mcp: true
      requestBody:
        content:
          application/json: {schema: {properties: {title: {type: string}, owner: {type: string}}}}
  /users:
    get: {operationId: list, tags: [admin]}
    delete: {operationId: users.purge, tags: [admin]}
  /groups:
    get: {operationId: list}
  /split:
    put: {operationId: split, tags: [tickets], parameters: [$ref: 'https://example.com/p.yaml']}
";

fn desk() -> Routes {
    routes(DOCUMENT)
}

/// Without their hashes.
async fn chosen(routes: Routes) -> Vec<String> {
    let names = Api::serving(routes).names().await.into_iter();
    let is_hash = |end: &str| end.len() == 6 && u32::from_str_radix(end, 16).is_ok();
    let stem = |name: String| match name.rsplit_once('_') {
        Some((stem, end)) if is_hash(end) => stem.to_owned(),
        _ => name,
    };
    names.map(stem).collect()
}

#[tokio::test]
async fn only_what_is_chosen_is_exposed() {
    assert_eq!(
        chosen(desk().tag("tickets")).await,
        ["create_ticket", "list_tickets"]
    );
    assert_eq!(chosen(desk().method(Method::DELETE)).await, ["users_purge"]);
    let marked = desk().matching(|operation| operation.get("x-mcp").is_some());
    assert_eq!(
        chosen(marked.operation("GET /groups")).await,
        ["create_ticket", "list"]
    );
    let safe = desk()
        .all()
        .except(|operation| operation.has_tag("admin") || operation.path() == "/groups");
    assert_eq!(
        chosen(safe.operation("users.purge")).await,
        ["create_ticket", "list_tickets", "users_purge"]
    );
}

#[test]
fn a_choice_that_does_not_fit_names_the_fix() {
    for (routes, fix) in [
        (desk(), "nothing is exposed until it is chosen"),
        (desk().tag("Ticket"), "the nearest is `tickets`"),
        (
            desk().tool("createTicket", |tool| tool),
            "the nearest is `create_ticket`",
        ),
        (
            desk().operation("list"),
            "write `GET /groups` or `GET /users`",
        ),
        (
            desk().all().fix("tenant_id", |_| None),
            "`tenant_id` is fixed, but no chosen",
        ),
    ] {
        let error = routes.build().unwrap_err();
        assert!(matches!(error, Error::Choice { .. }));
        assert_has(&error.to_string(), fix);
    }
}

#[test]
fn what_cannot_be_a_tool_is_listed_or_if_named_is_an_error() {
    let skipped = desk().tag("tickets").skipped().unwrap();
    assert_eq!(skipped.len(), 1);
    assert_eq!(skipped[0].operation, "PUT /split (split)");
    assert_has(&skipped[0].reason, "nothing is fetched");
    assert_eq!(desk().tag("admin").skipped().unwrap(), []);
    let error = desk().all().operation("split").build().unwrap_err();
    assert_eq!(error, Error::Operation(skipped[0].clone()));
}

fn client(routes: Routes) -> impl Fn(&str) -> TestClient {
    let login = async |headers: HeaderMap| {
        let name = headers.get("x-user")?.to_str().ok()?;
        let who = Principal::builder("test", name);
        Some(match name {
            "ada" => who.tenant("acme").scopes(["write"]).build(),
            _ => who.build(),
        })
    };
    let mcp = Mcp::builder("test", "1")
        .login(login)
        .store(MemoryStore::new())
        .build(routes.build().unwrap())
        .unwrap();
    move |name| TestClient::new(&mcp).header("x-user", name)
}

#[tokio::test]
async fn a_tool_takes_all_that_any_tool_takes() {
    let routes = desk()
        .each(|operation, tool| tool.title(operation.path()).description("Common."))
        .tool("create_ticket", |tool| {
            tool.name("open").description("Open one.")
        })
        .tool("create_ticket", |tool| tool.scope("write").idempotent());
    let user = client(routes);
    let tool = Api(user("ada")).tool("open").await;
    assert_eq!(
        [&tool["title"], &tool["description"]],
        ["/{tenant}/tickets", "Open one."]
    );

    let arguments = json!({"tenant": "acme", "title": "a", "idempotency_key": "k"});
    let first = user("ada").call("open", arguments.clone()).await;
    assert_eq!(first.structured()["body"], r#"{"title":"a"}"#);
    assert!(
        user("ada")
            .call("open", arguments.clone())
            .await
            .is_replay()
    );
    assert_eq!(
        user("bob").call("open", arguments).await.status(),
        StatusCode::FORBIDDEN
    );
}

#[tokio::test]
async fn a_fixed_argument_is_out_of_the_callers_hands() {
    let routes = desk()
        .tag("tickets")
        .fix("tenant", |who| Some(who?.tenant()?.into()))
        .route("create_ticket", |route| {
            route.fix("owner", |who| Some(who?.subject().into()))
        });
    let user = client(routes);
    let tool = Api(user("ada")).tool("create_ticket").await;
    assert_eq!(keys(&tool["inputSchema"]["properties"]), ["title"]);

    let created = user("ada")
        .call("create_ticket", json!({"title": "a"}))
        .await;
    assert_eq!(created.structured()["uri"], "/acme/tickets");
    assert_eq!(
        created.structured()["body"],
        r#"{"owner":"ada","title":"a"}"#
    );
    let other = user("ada")
        .call("list_tickets", json!({"tenant": "globex"}))
        .await;
    assert_has(&other.tool_error(), "tenant");
    let no_tenant = user("bob").call("list_tickets", json!({})).await;
    assert!(!no_tenant.tool_error().is_empty());
}

#[tokio::test]
async fn an_exploded_object_cannot_send_a_name_that_is_fixed_elsewhere() {
    let operation = |id: &str, name: &str, kind: &str| {
        let parameter = json!({"name": name, "in": "query", "schema": {"type": kind}});
        json!({"get": {"operationId": id, "parameters": [parameter]}})
    };
    let paths = json!({"/a": operation("it", "filter", "object"), "/b": operation("b", "tenant", "string")});
    let fixed = routes(document(paths, json!({})))
        .all()
        .fix("tenant", |_| Some("acme".into()));
    let refused = Api::serving(fixed)
        .refused(json!({"filter": {"tenant": "globex"}}))
        .await;
    assert_has(&refused, "cannot hold `tenant`");
}
