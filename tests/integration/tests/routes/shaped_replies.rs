//! `pick`, `omit` and `map_reply`, and what a reply's status and headers add.

use axum::Router;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse};
use mcp_axum::route::{App, Route};
use mcp_axum::testing::{TestClient, TestReply};
use serde_json::{Value, json};

use crate::support::*;

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Page {
    total: u32,
    items: Vec<Post>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Post {
    id: u32,
    author: Option<Author>,
    replies: Vec<Post>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Author {
    name: String,
    email: String,
}

fn page() -> Value {
    let post = |id, replies| json!({"id": id, "author": {"name": "Ada", "email": "a@b"}, "replies": replies});
    json!({"total": 2, "items": [post(1, json!([post(3, json!([]))])), {"id": 2, "author": null, "replies": []}]})
}

async fn shaped(body: impl ToString, route: Route) -> TestReply {
    client(answering_json(body), route)
        .call("t", json!({}))
        .await
}

#[tokio::test]
async fn paths_pass_through_lists() {
    let route = || Route::get("/").returns::<Page>();
    let picked = shaped(page(), route().pick(["items.id", " items[].author.name "])).await;
    assert_eq!(
        *picked.structured(),
        json!({"items": [{"id": 1, "author": {"name": "Ada"}}, {"id": 2, "author": null}]})
    );
    let both = shaped(
        page(),
        route()
            .pick(["items"])
            .omit(["items.replies", "items.author"]),
    )
    .await;
    assert_eq!(both.text(), r#"{"items":[{"id":1},{"id":2}]}"#);

    let unusual =
        r#"[[{"@odata.next": 1.10, "by": {"a": {"n": 1, "x": 2}}, "\u0078": 3, "y": 4}]]"#;
    let picked = shaped(
        unusual,
        Route::get("/").pick(["@odata.next", "by.*.n", "x"]),
    )
    .await;
    assert_eq!(
        picked.text(),
        r#"[[{"@odata.next":1.10,"by":{"a":{"n":1}},"\u0078":3}]]"#
    );
}

#[test]
fn a_path_that_the_reply_lacks_gives_the_nearest() {
    for (path, nearest) in [
        ("items.autor.name", "items.author.name"),
        ("email", "items.author.email"),
        ("total.x", "total"),
    ] {
        let error = refusal(tool(
            mirror(),
            Route::get("/").omit([path]).returns::<Page>(),
        ));
        assert!(
            error.contains(&format!("`{path}`"))
                && error.contains(&format!("nearest is `{nearest}`")),
            "{error}"
        );
    }
}

#[tokio::test]
async fn an_omitted_field_shows_in_no_form() {
    let route = || Route::get("/").omit(["secret"]);
    let call = async |api| client(api, route()).call("t", json!({})).await;
    assert_eq!(
        call(answering("text/plain", r#"{"a":1,"secret":2}"#))
            .await
            .text(),
        r#"{"a":1}"#
    );
    assert_eq!(
        call(answering(
            "application/x-ndjson",
            "{\"secret\":2}\n{\"a\":1}\n"
        ))
        .await
        .text(),
        "{}\n{\"a\":1}"
    );
    assert_eq!(
        call(answering_json(r#"{"secret":2,"#)).await.error()["message"],
        "internal error"
    );
    assert_eq!(
        call(answering("text/plain", "[info] fine")).await.text(),
        "[info] fine"
    );
    for (media_type, body) in [
        ("text/html", r#"{"secret":2}<br>Warning"#),
        ("application/json", "2024-10-15"),
    ] {
        assert_eq!(
            call(answering(media_type, body)).await.error()["message"],
            "internal error"
        );
    }
    let conflict =
        Router::new().fallback(async || (StatusCode::CONFLICT, r#"{"error":"taken","secret":2}"#));
    assert_eq!(call(conflict).await.tool_error(), r#"{"error":"taken"}"#);
}

#[tokio::test]
async fn a_function_never_sees_a_credential() {
    let route = Route::get("/")
        .withhold("key")
        .omit(["b"])
        .map_reply(|reply| json!({"all": reply.to_string()}));
    let reply = shaped(json!({"key": "hunter2", "b": 1}), route).await;
    assert_eq!(
        reply.structured()["all"],
        r#"{"key":"[credential withheld]"}"#
    );
}

#[tokio::test]
async fn the_output_schema_follows_the_shape() {
    let route = || Route::get("/").output_schema(schemars::schema_for!(Page).to_value());
    let serve = |route| {
        TestClient::new(&endpoint(
            tool(answering_json(page()), route).without_reply_budget(),
        ))
    };
    let client = serve(route().omit(["total", "items.author.email"]));
    let (schema, reply) = (
        listed(&client).await["outputSchema"].take(),
        client.call("t", json!({})).await,
    );
    jsonschema::validate(&schema, reply.structured()).unwrap();
    let author = &schema["properties"]["items"]["items"]["properties"]["author"]["anyOf"][0];
    assert_eq!(
        (&schema["required"], &author["required"]),
        (&json!(["items"]), &json!(["name"]))
    );
    assert_eq!(
        reply.structured()["items"][0]["replies"][0]["author"]["email"],
        "a@b"
    );
    assert!(
        !listed(&serve(route().pick(["items.id"])))
            .await
            .to_string()
            .contains("email")
    );

    let author = |_| Author {
        name: "Ada".to_owned(),
        email: String::new(),
    };
    assert_eq!(
        listed(&serve(route().map_reply(author))).await["outputSchema"]["required"],
        json!(["name", "email"])
    );
    assert_eq!(
        listed(&serve(route().map_reply(|_| 7)))
            .await
            .get("outputSchema"),
        None
    );
}

async fn reply_of(response: impl IntoResponse + Clone + Send + Sync + 'static) -> TestReply {
    let app = App::new(Router::new().fallback(async move || response)).pass_header("x-api-key");
    client(app, Route::post("/"))
        .header("x-api-key", "key-of-the-caller")
        .call("t", json!({}))
        .await
}

#[tokio::test]
async fn paging_headers_reach_the_model_and_no_others() {
    let cursor = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln";
    let headers = AppendHeaders([
        ("link", r#"</a?page=2&key=key-of-the-caller>; REL="next""#),
        ("link", "</style.css>; rel=preload"),
        ("x-total-count", "300"),
        ("x-next-cursor", cursor),
        ("set-cookie", "page=1"),
        ("x-next-session", "s"),
        ("x-ratelimit-limit", "9"),
    ]);
    let reply = reply_of((headers, axum::Json([1]))).await;
    assert_eq!(
        (reply.structured(), block(reply.result(), 0)),
        (&json!([1]), "[1]")
    );
    let lines: Vec<_> = block(reply.result(), 1).lines().skip(1).collect();
    assert_eq!(
        lines,
        [
            r#"link: </a?page=2&key=[credential withheld]>; REL="next""#,
            "x-total-count: 300",
            &format!("x-next-cursor: {cursor}")
        ]
    );
}

#[tokio::test]
async fn accepted_work_is_not_done() {
    let (status, location) = (StatusCode::ACCEPTED, [("location", "/jobs/7")]);
    let note = "The work was accepted, and is not finished yet.\nlocation: /jobs/7";
    assert_eq!(reply_of((status, location)).await.text(), note);
    assert_eq!(
        reply_of((status, location, axum::Json([1]))).await.text(),
        format!("[1]\n{note}")
    );
}

#[tokio::test]
async fn only_an_image_that_models_take_is_image_content() {
    for (media_type, bytes, kind, sent_as) in [
        ("image/svg+xml", &b"<svg/>"[..], "text", Value::Null),
        ("image/png", b"<svg/>", "resource", Value::Null),
        ("image/tiff", b"II*\0\xff", "resource", Value::Null),
        ("image/avif", b"\0\0\0\xff", "resource", Value::Null),
        ("Image/JPG", b"\xff", "image", json!("image/jpeg")),
        ("image/png", b"\xff\xd8\xff", "image", json!("image/jpeg")),
    ] {
        let reply = reply_of(([("content-type", media_type)], bytes)).await;
        let block = &reply.result()["content"][0];
        assert_eq!(
            (block["type"].as_str(), &block["mimeType"]),
            (Some(kind), &sent_as),
            "{media_type}"
        );
    }
}

#[tokio::test]
async fn an_error_that_is_a_list_loses_omitted_fields() {
    for (body, shown) in [
        (
            r#"[{"error":"taken","secret":2}]"#,
            r#"[{"error":"taken"}]"#,
        ),
        ("[error] taken", "[error] taken"),
    ] {
        let api = Router::new().fallback(async move || (StatusCode::CONFLICT, body));
        let reply = client(api, Route::get("/").omit(["secret"]))
            .call("t", json!({}))
            .await;
        assert_eq!(reply.tool_error(), shown);
    }
}
