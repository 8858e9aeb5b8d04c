use axum::Router;
use axum::extract::Path;
use axum::routing::post;
use mcp_axum_openapi::Routes;
use serde_json::{Value, json};

use crate::support::{Api, assert_has, body, document, posting, reference, routes};

fn with(path: &str, parameters: Value) -> Value {
    posting(path, json!({"parameters": parameters}), json!({}))
}

fn text(location: &str, name: &str) -> Value {
    json!({"name": name, "in": location, "schema": {"type": "string"}})
}

#[tokio::test]
async fn a_path_value_is_one_segment() {
    let api = Api::of(with("/files/{name}/meta", json!([text("path", "name")])));
    let sent = api.sent(json!({"name": "a/b?c#d%2e"})).await;
    assert_eq!(sent["uri"], "/files/a%2Fb%3Fc%23d%252e/meta");
    for name in ["", ".", ".."] {
        assert_has(&api.refused(json!({"name": name})).await, "name");
    }
    assert_has(&api.refused(json!({})).await, "`name` is required");
}

#[tokio::test]
async fn a_query_is_written_as_its_style_says() {
    let (list, object) = (json!(["a", "b"]), json!({"x": 1, "y": 2}));
    for (settings, value, query) in [
        (json!({}), &list, "q=a&q=b"),
        (json!({"explode": false}), &list, "q=a,b"),
        (json!({"style": "spaceDelimited"}), &list, "q=a%20b"),
        (json!({"style": "pipeDelimited"}), &list, "q=a|b"),
        (
            json!({"style": "pipeDelimited", "explode": true}),
            &list,
            "q=a&q=b",
        ),
        (json!({"style": "form"}), &object, "x=1&y=2"),
        (json!({"explode": false}), &object, "q=x,1,y,2"),
        (json!({"style": "deepObject"}), &object, "q[x]=1&q[y]=2"),
    ] {
        let mut parameter = settings.clone();
        parameter["name"] = "q".into();
        parameter["in"] = "query".into();
        parameter["schema"]["type"] = if value.is_array() { "array" } else { "object" }.into();
        let sent = Api::of(with("/it", json!([parameter])))
            .sent(json!({"q": value}))
            .await;
        let uri = sent["uri"].as_str().unwrap();
        let plain = uri
            .replace("%5B", "[")
            .replace("%5D", "]")
            .replace("%7C", "|");
        assert_eq!(plain, format!("/it?{query}"), "{settings}");
    }
}

#[tokio::test]
async fn a_path_has_styles_too() {
    for (style, segment) in [("simple", "1,2"), ("label", ".1,2"), ("matrix", ";id=1,2")] {
        let id = json!({"name": "id", "in": "path", "style": style, "schema": {"type": "array"}});
        let sent = Api::of(with("/it/{id}", json!([id])))
            .sent(json!({"id": [1, 2]}))
            .await;
        assert_eq!(sent["uri"], format!("/it/{segment}"));
    }
}

#[tokio::test]
async fn a_parameter_with_content_is_sent_as_json() {
    let content = json!({"application/json": {"schema": {"type": "object"}}});
    let api = Api::of(with(
        "/it",
        json!([{"name": "q", "in": "query", "content": content}]),
    ));
    assert_eq!(
        api.sent(json!({"q": {"a": 1}})).await["uri"],
        "/it?q=%7B%22a%22%3A1%7D"
    );
}

#[tokio::test]
async fn a_header_with_a_line_break_is_refused() {
    let api = Api::of(with("/it", json!([text("header", "X-Note")])));
    assert_eq!(
        api.sent(json!({"X-Note": "hi"})).await["headers"]["x-note"],
        "hi"
    );
    assert_has(
        &api.refused(json!({"X-Note": "a\r\nX-Admin: 1"})).await,
        "X-Note",
    );
}

#[tokio::test]
async fn no_credential_is_an_argument() {
    let headers = [
        "Authorization",
        "Host",
        "X-Forwarded-For",
        "Cookie",
        "Accept",
        "Desk-Pass",
    ];
    let mut parameters = headers.map(|name| text("header", name)).to_vec();
    parameters.extend([
        text("query", "k"),
        text("cookie", "visit"),
        text("query", "page"),
    ]);
    let mut document = with("/it", parameters.into());
    document["components"]["securitySchemes"] = json!({
        "a": {"type": "apiKey", "in": "header", "name": "desk-pass"},
        "b": {"type": "apiKey", "in": "query", "name": "k"},
        "c": {"type": "apiKey", "in": "cookie", "name": "visit"},
    });
    let api = Api::of(document);
    assert_eq!(api.arguments().await, ["page"]);
    assert_has(
        &api.refused(json!({"Authorization": "Bearer x"})).await,
        "Authorization",
    );
}

#[tokio::test]
async fn parameters_are_found_by_reference_and_on_the_path_item() {
    let by_reference = |name| json!({"$ref": format!("#/components/parameters/{name}")});
    let own = json!([by_reference("alias"), {"name": "page", "in": "query", "required": true}]);
    let item = json!({
        "parameters": [by_reference("id"), text("query", "page")],
        "get": {"operationId": "it", "parameters": own},
    });
    let paths = json!({"/it/{id}": {"$ref": "#/components/pathItems/one%20item"}});
    let mut document = document(paths, json!({"Id": {"type": "integer"}}));
    document["components"]["pathItems"] = json!({"one item": item});
    document["components"]["parameters"] = json!({
        "id": {"name": "id", "in": "path", "description": "Which.", "schema": reference("Id")},
        "alias": by_reference("sort"),
        "sort": text("query", "sort"),
    });
    let api = Api::of(document);
    let id = json!({"type": "integer", "description": "Which."});
    assert_eq!(api.schema().await["properties"]["id"], id);
    let sent = api.sent(json!({"id": 1, "page": 2, "sort": "up"})).await;
    assert_eq!(sent["uri"], "/it/1?sort=up&page=2");
    assert_has(&api.refused(json!({"id": 1})).await, "`page` is required");
}

#[tokio::test]
async fn the_path_decides_which_path_parameters_there_are() {
    let api = Api::of(with("/it/{forgotten}.json", json!([text("path", "stray")])));
    assert_eq!(api.arguments().await, ["forgotten"]);
    assert_eq!(
        api.sent(json!({"forgotten": "a"})).await["uri"],
        "/it/a.json"
    );
}

#[tokio::test]
async fn axums_wildcard_gets_its_whole_value() {
    let app = Router::new().route(
        "/files/{*rest}",
        post(async |Path(rest): Path<String>| rest),
    );
    let document = with("/files/{*rest}", json!([text("path", "rest")]));
    let api = Api::serving(Routes::new(app, document).unwrap().all());
    assert_eq!(
        api.0.call("it", json!({"rest": "a/b c"})).await.text(),
        "a/b c"
    );
}

#[tokio::test]
async fn odd_names_become_keys_that_model_apis_accept() {
    let names = ["filter[status]", "StartTime<", "StartTime>", "StartTime"];
    let parameters = names.map(|name| {
        json!({"name": name, "in": "query", "description": name, "schema": {"type": "string"}})
    });
    let api = Api::of(with("/it", json!(parameters)));
    let mut queries = Vec::new();
    for key in api.arguments().await {
        assert!(
            key.chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)),
            "{key}"
        );
        queries.push(
            api.sent(json!({key: "1"})).await["uri"]
                .as_str()
                .unwrap()
                .to_owned(),
        );
    }
    queries.sort();
    let expected = [
        "StartTime%3C",
        "StartTime%3E",
        "StartTime",
        "filter%5Bstatus%5D",
    ];
    assert_eq!(queries, expected.map(|name| format!("/it?{name}=1")));
}

#[tokio::test]
async fn an_unknown_argument_is_refused_with_the_nearest_name() {
    let api = Api::of(with(
        "/it",
        json!([text("query", "status"), text("query", "page")]),
    ));
    assert_has(
        &api.refused(json!({"staus": "open"})).await,
        "did you mean `status`",
    );
}

#[tokio::test]
async fn an_exploded_object_cannot_pose_as_an_api_key_or_a_constant() {
    let filter = json!({"name": "filter", "in": "query", "schema": {"type": "object"}});
    let mut document = with("/it?view=own", json!([filter, text("query", "view")]));
    document["components"]["securitySchemes"]["a"] =
        json!({"type": "apiKey", "in": "query", "name": "k"});
    let api = Api::of(document);
    assert_eq!(api.arguments().await, ["filter"]);
    assert_eq!(
        api.sent(json!({"filter": {"a": 1}})).await["uri"],
        "/it?view=own&a=1"
    );
    assert_has(
        &api.refused(json!({"filter": {"k": "key"}})).await,
        "cannot hold `k`",
    );
    assert_has(
        &api.refused(json!({"filter": {"view": "all"}})).await,
        "cannot hold `view`",
    );
}

#[tokio::test]
async fn an_api_key_can_be_fixed() {
    let mut document = with("/it", json!([text("header", "Desk-Pass")]));
    document["components"]["securitySchemes"]["a"] =
        json!({"type": "apiKey", "in": "header", "name": "Desk-Pass"});
    let api = Api::serving(
        routes(document)
            .all()
            .route("it", |route| route.reveal("desk-pass"))
            .fix("desk-pass", |_| Some("open".into())),
    );
    assert_eq!(api.sent(json!({})).await["headers"]["desk-pass"], "open");
}

#[tokio::test]
async fn no_value_leads_to_an_operation_that_was_not_chosen() {
    let mut document = with("/tickets/{id}", json!([]));
    document["paths"]["/tickets/purge"]["post"] = json!({});
    document["servers"] = json!([{"url": "/api"}]);
    let api = Api::serving(routes(document).operation("it"));
    assert_eq!(api.sent(json!({"id": "7"})).await["uri"], "/api/tickets/7");
    assert_has(&api.refused(json!({"id": "purge"})).await, "another route");
}

#[tokio::test]
async fn a_required_value_with_a_default_is_optional_and_sent() {
    let needed = |place, name, schema| json!({"name": name, "in": place, "required": true, "schema": schema});
    let parameters = json!([
        needed("path", "user", json!({"default": "me"})),
        needed("query", "v", reference("Version")),
        needed("Header", "X-Mode", json!({"default": "fast"})),
        needed("query", "blank", json!({"default": ""})),
        {"name": "page", "in": "query", "schema": {"default": 1}},
    ]);
    let fields =
        json!({"required": ["n"], "properties": {"n": {"type": "integer", "default": "3"}}});
    let mut operation = body("application/json", fields);
    operation["parameters"] = parameters;
    let mut document = posting("/{user}", operation, json!({"Version": {"default": 2}}));
    let api = Api::of(&document);
    assert_eq!(api.schema().await["required"], json!(["blank"]));
    let sent = api.sent(json!({"blank": "a"})).await;
    assert_eq!(
        [&sent["uri"], &sent["headers"]["x-mode"], &sent["body"]],
        ["/me?v=2&blank=a", "fast", r#"{"n":3}"#]
    );
    assert_eq!(
        api.sent(json!({"blank": "a", "user": "b", "v": 0})).await["uri"],
        "/b?v=0&blank=a"
    );

    let item = &mut document["paths"]["/{user}"];
    item["put"] = item["post"].take();
    assert_eq!(
        Api::of(document).schema().await["required"],
        json!(["n", "blank"])
    );
}

#[tokio::test]
async fn examples_are_shown_as_arguments() {
    let named = json!({"a": {"value": 1}, "b": {"$ref": "#/components/examples/B"}, "c": {"$ref": "c.yaml"}});
    let list = json!({"type": "array", "items": {"type": "integer"}});
    for (mut parameter, examples) in [
        (
            json!({"example": 5, "schema": {"type": "string"}}),
            json!(["5"]),
        ),
        (json!({"examples": named}), json!([1, 2])),
        (json!({"example": "1,2", "schema": list}), json!([[1, 2]])),
        (
            json!({"schema": {"type": "integer", "example": 5}}),
            json!([5]),
        ),
        (
            json!({"content": {"application/json": {"example": {"a": 1}}}}),
            json!([{"a": 1}]),
        ),
    ] {
        (parameter["name"], parameter["in"]) = ("q".into(), "query".into());
        let mut document = with("/it", json!([parameter]));
        document["components"]["examples"]["B"]["dataValue"] = 2.into();
        assert_eq!(
            Api::of(document).schema().await["properties"]["q"]["examples"],
            examples
        );
    }
}
