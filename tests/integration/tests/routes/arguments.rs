use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use http_body_util::BodyExt;
use mcp_axum::Principal;
use mcp_axum::route::{App, Body, Parameter, Route, Style};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::*;

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Ticket {
    id: u32,
    title: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Page {
    limit: Option<u8>,
    #[serde(rename = "filter[status]")]
    status: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Tree {
    name: String,
    children: Vec<Tree>,
}

#[tokio::test]
async fn a_json_body_holds_any_text_and_says_its_length() {
    let schema = json!({"type": "object", "properties": {"a\"b": {}, "c": {}}});
    let body = Body::new("application/json", schema);
    let optional = client(mirror(), Route::post("/").body(body.clone().optional()));
    let required = client(mirror(), Route::post("/").body(body));
    let long = "\"\\\n\0é".repeat(50);
    for (arguments, body) in [
        (json!({}), json!({})),
        (json!({"a_b": long}), json!({"a\"b": long})),
        (
            json!({"a_b": -1.5, "c": [{"d": null}]}),
            json!({"a\"b": -1.5, "c": [{"d": null}]}),
        ),
    ] {
        let (request, body) = (sent(&required, arguments).await, body.to_string());
        assert_eq!(request["body"], body);
        assert_eq!(request["headers"]["content-length"], body.len().to_string());
    }
    let request = sent(&optional, json!({})).await;
    assert_eq!(request["body"], "");
    assert_eq!(request["headers"].get("content-length"), None);
}

#[tokio::test]
async fn the_headers_do_not_hold_a_large_body() {
    let api = Router::new().fallback(async |request: axum::extract::Request| {
        let (head, mut body) = request.into_parts();
        let bytes = body.frame().await.unwrap().unwrap().into_data().unwrap();
        format!("{:?} {}", head.headers["content-length"], bytes.is_unique())
    });
    let client = client(api, Route::post("/").json::<Ticket>());
    let arguments = json!({"id": 1, "title": "a".repeat(2000)});
    assert_eq!(client.call("t", arguments).await.text(), r#""2019" true"#);
}

#[tokio::test]
async fn a_scalar_is_written_whole_in_a_path_and_a_query() {
    let route = Route::get("/{a}/x?fixed=1")
        .parameter(Parameter::path("a", json!({})))
        .parameter(Parameter::query("b", json!({})));
    let client = client(mirror(), route);
    for (value, text) in [
        (json!(0), "0"),
        (json!(u64::MAX), "18446744073709551615"),
        (json!(-7), "-7"),
        (json!(1.5), "1.5"),
        (json!(true), "true"),
        (json!("é #"), "%C3%A9%20%23"),
    ] {
        let request = sent(&client, json!({"a": value, "b": value})).await;
        assert_eq!(request["uri"], format!("/{text}/x?fixed=1&b={text}"));
    }
}

#[tokio::test]
async fn parameters_and_fields_are_flat() {
    let route = Route::put("/{team}/{n}")
        .path::<(String, u8)>()
        .query::<Page>()
        .json::<Ticket>();
    let client = client(mirror(), route);
    assert_eq!(
        argument_names(&client).await,
        ["filter_status", "id", "limit", "n", "team", "title"]
    );
    let arguments =
        json!({"team": "a/b?c", "n": 7, "filter_status": "x&y", "id": 1, "title": null});
    let request = sent(&client, arguments).await;
    assert_eq!(request["method"], "PUT");
    assert_eq!(request["uri"], "/a%2Fb%3Fc/7?filter%5Bstatus%5D=x%26y");
    assert_eq!(request["body"], r#"{"id":1,"title":null}"#);
    assert_eq!(request["headers"]["content-type"], "application/json");
    let hints = json!({"readOnlyHint": false, "destructiveHint": true, "idempotentHint": true, "openWorldHint": true});
    assert_eq!(listed(&client).await["annotations"], hints);
    let error = client
        .call("t", json!({"team": "a", "n": 1, "id": 1, "titel": "x"}))
        .await
        .tool_error();
    assert!(error.contains("titel"), "{error}");
}

#[tokio::test]
async fn a_body_that_clashes_or_is_no_plain_object_is_one_argument() {
    let clashing = client(
        mirror(),
        Route::post("/{id}").path::<u32>().json::<Ticket>(),
    );
    let request = sent(&clashing, json!({"id": 1, "body": {"id": 2}})).await;
    assert_eq!(
        (&request["uri"], &request["body"]),
        (&json!("/1"), &json!(r#"{"id":2}"#))
    );

    let list = client(mirror(), Route::post("/{body}").json::<Vec<u8>>());
    let request = sent(&list, json!({"body_path": "p", "body": [1]})).await;
    assert_eq!(
        (&request["uri"], &request["body"]),
        (&json!("/p"), &json!("[1]"))
    );
}

#[tokio::test]
async fn a_recursive_body_refers_to_itself_and_not_to_the_arguments() {
    let client = client(mirror(), Route::post("/{id}").json::<Tree>());
    let tree = |child: Value| json!({"id": "1", "name": "a", "children": [child]});
    let request = sent(&client, tree(json!({"name": "b", "children": []}))).await;
    assert_eq!(
        request["body"],
        r#"{"children":[{"children":[],"name":"b"}],"name":"a"}"#
    );
    let error = client
        .call("t", tree(json!({"name": "b"})))
        .await
        .tool_error();
    assert!(error.contains("children.0.children"), "{error}");
}

#[tokio::test]
async fn each_style_is_written_as_openapi_says() {
    let (list, object) = (json!([3, "a,b"]), json!({"a": 1, "b": 2}));
    for (style, explode, of_list, of_object) in [
        (Style::Simple, false, "/3,a%2Cb", "/a,1,b,2"),
        (Style::Simple, true, "/3,a%2Cb", "/a=1,b=2"),
        (Style::Label, false, "/.3,a%2Cb", "/.a,1,b,2"),
        (Style::Label, true, "/.3.a%2Cb", "/.a=1.b=2"),
        (Style::Matrix, false, "/;v=3,a%2Cb", "/;v=a,1,b,2"),
        (Style::Matrix, true, "/;v=3;v=a%2Cb", "/;a=1;b=2"),
        (Style::Form, false, "/?v=3,a%2Cb", "/?v=a,1,b,2"),
        (Style::Form, true, "/?v=3&v=a%2Cb", "/?a=1&b=2"),
        (
            Style::SpaceDelimited,
            false,
            "/?v=3%20a%2Cb",
            "/?v=a%201%20b%202",
        ),
        (
            Style::PipeDelimited,
            false,
            "/?v=3%7Ca%2Cb",
            "/?v=a%7C1%7Cb%7C2",
        ),
        (
            Style::DeepObject,
            true,
            "/?v%5B0%5D=3&v%5B1%5D=a%2Cb",
            "/?v%5Ba%5D=1&v%5Bb%5D=2",
        ),
    ] {
        let (path, parameter) = match of_list.contains('?') {
            true => ("/", Parameter::query("v", json!({}))),
            false => ("/{v}", Parameter::path("v", json!({}))),
        };
        let client = client(
            mirror(),
            Route::get(path).parameter(parameter.style(style).explode(explode)),
        );
        assert_eq!(sent(&client, json!({"v": list})).await["uri"], of_list);
        assert_eq!(sent(&client, json!({"v": object})).await["uri"], of_object);
    }
}

#[tokio::test]
async fn no_path_value_reaches_another_route() {
    let api = Router::new()
        .route("/tickets/{id}", get(async |Path(id): Path<String>| id))
        .route("/tickets/export", get(async || "everything"))
        .route("/files/{*name}", get(async |Path(name): Path<String>| name));
    let wrapped =
        tower::ServiceExt::<axum::extract::Request>::map_response(api.clone(), |response| response);
    for app in [
        App::new(api.clone()),
        App::new(wrapped).paths(["/tickets/{id}", "/tickets/export"]),
    ] {
        let client = client(app, Route::get("/tickets/{id}"));
        for id in ["../x", "a/b?c#d", "%2e%2e", "Export", "é {}"] {
            assert_eq!(client.call("t", json!({"id": id})).await.text(), id);
        }
        for id in ["export", "", ".", ".."] {
            let error = client.call("t", json!({"id": id})).await.tool_error();
            assert!(error.contains("`id`"), "{error}");
        }
    }
    let files = client(api, Route::get("/files/{*name}"));
    assert_eq!(
        files.call("t", json!({"name": "a/b c"})).await.text(),
        "a/b c"
    );
    assert!(
        files
            .call("t", json!({"name": "a/../../x"}))
            .await
            .tool_error()
            .contains("`name`")
    );
}

#[tokio::test]
async fn no_argument_sets_a_credential_or_a_proxys_header() {
    let names = [
        "Authorization",
        "Cookie",
        "X-API-Key",
        "api_key",
        "X-Auth-Token",
        "Host",
        "X-Forwarded-For",
        "x_real_ip",
        "Content-Length",
        "X-Tenant",
        "X-Author",
    ];
    let route = names.into_iter().fold(Route::get("/"), |route, name| {
        route.parameter(Parameter::header(name, json!({"type": "string"})))
    });
    let client = client(App::new(mirror()).pass_header("x-tenant"), route);
    assert_eq!(argument_names(&client).await, ["X-Author"]);
    assert_eq!(
        sent(&client, json!({"X-Author": "me"})).await["headers"]["x-author"],
        "me"
    );
    let error = client
        .call("t", json!({"X-Author": "a\r\nHost: b"}))
        .await
        .tool_error();
    assert!(error.contains("line break"), "{error}");
}

#[tokio::test]
async fn a_fixed_value_comes_from_the_caller_alone() {
    let variant = |name: &str| json!({"type": "object", "properties": {"tenant": {}, name: {}}, "required": ["tenant", name]});
    let route = Route::post("/{tenant}")
        .parameter(Parameter::query("tenant", json!({})))
        .parameter(Parameter::query("filter", json!({"type": "object"})))
        .body(Body::new(
            "application/json",
            json!({"oneOf": [variant("a"), {"$ref": "#/$defs/B"}]}),
        ))
        .definitions([("B".to_owned(), variant("b"))].into_iter().collect())
        .fix("tenant", |who| Some(who?.tenant()?.into()));
    let anonymous = client(mirror(), route);
    let client = anonymous.clone().principal(member_of("acme"));
    assert_eq!(argument_names(&client).await, ["body", "filter"]);
    let posing = json!({"body": {"b": 1, "tenant": "other"}});
    let refusal = client.call("t", posing).await.tool_error();
    assert!(refusal.contains("unknown argument 'body.tenant'"));
    let arguments = json!({"body": {"b": 1}});
    let request = sent(&client, arguments.clone()).await;
    assert_eq!(request["uri"], "/acme?tenant=acme");
    assert_eq!(request["body"], r#"{"b":1,"tenant":"acme"}"#);

    let smuggled = client
        .call(
            "t",
            json!({"body": {"a": 1}, "filter": {"tenant": "other"}}),
        )
        .await;
    assert!(smuggled.tool_error().contains("another parameter"));
    assert_eq!(anonymous.call("t", arguments.clone()).await.status(), 401);
    let without_tenant = anonymous.principal(Principal::builder("tests", "user").build());
    assert!(
        without_tenant
            .call("t", arguments)
            .await
            .tool_error()
            .contains("`tenant`")
    );
}

#[tokio::test]
async fn forms_files_and_bytes_are_sent_in_their_own_form() {
    let form = client(mirror(), Route::post("/").form::<Ticket>());
    assert_eq!(
        sent(&form, json!({"id": 1, "title": "a&b=c"})).await["body"],
        "id=1&title=a%26b%3Dc"
    );

    let bytes = json!({"type": "string", "contentEncoding": "base64"});
    let raw = client(
        mirror(),
        Route::post("/").body(Body::new("image/*", bytes.clone())),
    );
    for text in [
        "aGk/Pw==",
        "aGk_Pw",
        "aGk/\nPw==",
        "data:image/png;base64,aGk/Pw==",
    ] {
        assert_eq!(sent(&raw, json!({"body": text})).await["body"], "hi??");
    }
    for bad in ["not base64!", "aGk==", "aGlp=", "====", "aGk=aGk="] {
        let refusal = raw.call("t", json!({"body": bad})).await.tool_error();
        assert!(refusal.contains("base64"), "{bad}");
    }

    let schema =
        json!({"type": "object", "properties": {"file": bytes, "note": {"type": "string"}}});
    let body = Body::new("multipart/form-data", schema).part_type("file", "text/plain");
    let upload = client(mirror(), Route::post("/").body(body));
    let request = sent(
        &upload,
        json!({"file": "aGk=", "file_filename": "é\"\r\n.txt", "note": "n"}),
    )
    .await;
    let boundary = request["headers"]["content-type"]
        .as_str()
        .unwrap()
        .split_once("boundary=")
        .unwrap()
        .1;
    let part = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
    let file = "\"file\"; filename=\"é%22%0D%0A.txt\"\r\nContent-Type: text/plain\r\n\r\nhi";
    assert_eq!(
        request["body"],
        format!("{part}{file}\r\n{part}\"note\"\r\n\r\nn\r\n--{boundary}--\r\n")
    );
}

#[test]
fn a_mistake_in_a_declaration_is_named() {
    for (route, cause) in [
        (Route::get("tickets"), "must be a path"),
        (Route::get("/tickets?x={x}"), "must be a path"),
        (Route::get("/{id"), "must be a path"),
        (Route::get("/{a}/{b}").path::<u32>(), "has 2 variables"),
        (Route::get("/{id}").path::<Ticket>(), "no variable `title`"),
        (
            Route::get("/").query::<Vec<u8>>(),
            "struct with named fields",
        ),
        (Route::get("/").fix("tenant", |_| None), "fixes `tenant`"),
        (
            Route::post("/").body(Body::new("application/xml", json!({"type": "object"}))),
            "cannot be written",
        ),
    ] {
        let tool = tool(mirror(), route);
        let error = tool.check().unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        let built =
            mcp_axum::Mcp::builder("tests", "1").build(mcp_axum::McpRouter::new().tool(tool));
        assert_eq!(built.unwrap_err(), error);
    }
}

#[tokio::test]
async fn a_write_refuses_an_empty_list_that_would_arrive_as_no_value() {
    let ids = || Parameter::query("ids", json!({}));
    let form = |media_type| {
        let schema = json!({"type": "object", "properties": {"ids": {}}});
        Route::post("/").body(Body::new(media_type, schema))
    };
    let deep = Route::delete("/").parameter(ids().style(Style::DeepObject));
    for (route, value) in [
        (Route::delete("/").parameter(ids()), json!([])),
        (Route::delete("/").parameter(ids()), json!([null])),
        (deep, json!({"state": "old", "in": []})),
        (form("application/x-www-form-urlencoded"), json!([])),
        (form("multipart/form-data"), json!([])),
    ] {
        let reply = client(mirror(), route)
            .call("t", json!({"ids": value}))
            .await;
        assert!(reply.tool_error().contains("empty list"), "{reply:?}");
    }
    for (route, uri) in [
        (Route::get("/").parameter(ids()), "/"),
        (
            Route::delete("/").parameter(ids().as_json()),
            "/?ids=%5B%5D",
        ),
        (form("application/json"), "/"),
    ] {
        let request = sent(&client(mirror(), route), json!({"ids": []})).await;
        assert_eq!(request["uri"], uri);
    }
}
