use serde_json::json;

use crate::support::{
    Api, assert_has, body, document, posting, reference, refusal, routes, taking,
};

#[tokio::test]
async fn yaml_is_read_as_openapi_means_it() {
    let text = "\u{feff}
openapi: 3.1
x-shared: &switch {in: query, schema: {type: string, enum: [on, off, no, 2024-01-01]}}
paths:
  x-note: 1
  /it:
    get:
      operationId: it
      parameters:
        - {<<: *switch, name: y}
        - {name: n, in: query, schema: {type: [integer, null], minimum: -9223372036854776000, maximum: .inf}}
      responses: {200: {description: Fine}}
";
    let api = Api::of(text);
    assert_eq!(api.sent(json!({"n": -5})).await["uri"], "/it?n=-5");
    let schema = api.schema().await;
    assert_eq!(
        schema["properties"]["y"]["enum"],
        json!(["on", "off", "no", "2024-01-01"])
    );
}

#[tokio::test]
async fn json_text_is_read() {
    let text = format!("\u{feff}\n {:#}", posting("/it", json!({}), json!({})));
    assert_eq!(Api::of(text).names().await, ["it"]);
}

#[tokio::test]
async fn the_first_server_gives_the_base_path() {
    for (url, uri) in [
        ("https://example.com", "/it"),
        ("https://example.com/", "/it"),
        ("https://example.com:8443/api/v3/", "/api/v3/it"),
        ("//example.com/api", "/api/it"),
        ("/api", "/api/it"),
        ("./api", "/api/it"),
        ("{scheme}://{host}/{base}", "/v2/it"),
    ] {
        let mut document = posting("/it", json!({}), json!({}));
        let variables = json!({"scheme": {"default": "https"}, "base": {"default": "v2"}});
        document["servers"] = json!([{"url": url, "variables": variables}, {"url": "/other"}]);
        assert_eq!(Api::of(document).sent(json!({})).await["uri"], uri, "{url}");
    }
}

#[tokio::test]
async fn an_operations_server_and_the_users_base_path_win() {
    let mut document = posting("/it", json!({"servers": [{"url": "/uploads"}]}), json!({}));
    document["servers"] = json!([{"url": "/api"}]);
    assert_eq!(
        Api::of(&document).sent(json!({})).await["uri"],
        "/uploads/it"
    );
    for (base, uri) in [("", "/it"), ("/", "/it"), ("v1/", "/v1/it")] {
        let api = Api::serving(routes(&document).all().base_path(base));
        assert_eq!(api.sent(json!({})).await["uri"], uri);
    }
}

#[tokio::test]
async fn a_path_may_hold_a_query_or_a_fragment() {
    let page = json!({"parameters": [{"name": "page", "in": "query"}]});
    for (path, uri) in [
        ("/it#again", "/it?page=1"),
        ("/it?beta=true", "/it?beta=true&page=1"),
    ] {
        let api = Api::of(posting(path, page.clone(), json!({})));
        assert_eq!(api.sent(json!({"page": 1})).await["uri"], uri);
    }
}

#[test]
fn text_that_is_no_document_is_refused_with_its_place() {
    for (text, part) in [
        ("{\n\"openapi\": \"3.1.0\",\n}", "at line 3 column 1"),
        ("openapi: 3.1.0\npaths:\n  /a: {get: [}\n", "at line 3"),
        ("openapi: 3.1.0\npaths: {}\npaths: {}\n", "at line 3"),
        ("swagger: '2.0'", "convert it to OpenAPI 3"),
        ("openapi: 4.0.0", "the version is \"4.0.0\""),
        ("", "the document is empty"),
        ("[1]", "give its text"),
        ("api/openapi.yaml", "give the file's text"),
    ] {
        assert_has(&refusal(text), part);
    }
}

#[test]
fn a_broken_document_is_refused_with_its_place() {
    let with = |parameters| posting("/a", json!({"parameters": parameters}), json!({}));
    let field = |schema| taking(reference("A"), json!({"A": {"properties": {"b": schema}}}));
    for (document, part) in [
        (
            document(json!([]), json!({})),
            "#/paths: this must be an object",
        ),
        (
            document(json!({"/a": {"get": 1}}), json!({})),
            "#/paths/~1a/get: this must be an object",
        ),
        (
            with(json!({})),
            "#/paths/~1a/post/parameters: this must be a list",
        ),
        (
            with(json!([{"in": "query"}])),
            "parameters/0: `name` is required",
        ),
        (
            with(json!([{"in": "body", "name": "a"}])),
            "parameters/0: `in` is `body`",
        ),
        (
            with(json!([{"in": "query", "name": "a", "style": "odd"}])),
            "no style `odd`",
        ),
        (
            field(json!("string")),
            "#/components/schemas/A/properties/b: a schema must be",
        ),
        (
            field(reference("Gone")),
            "#/components/schemas/A/properties/b: the `$ref` names `#/components/schemas/Gone`, \
             which is missing, in POST /it (it)",
        ),
    ] {
        assert_has(&refusal(document), part);
    }
}

#[tokio::test]
async fn what_no_chosen_operation_needs_may_be_broken() {
    let mut document = taking(reference("Gone"), json!({"Unused": 1}));
    let responses = json!({"200": {"$ref": "#/nowhere"}});
    document["paths"]["/fine"]["get"] = json!({"operationId": "fine", "responses": responses});
    assert_eq!(
        Api::serving(routes(document).operation("fine"))
            .names()
            .await,
        ["fine"]
    );
}

#[test]
fn each_operation_that_cannot_be_a_tool_has_its_reason() {
    for (document, reason) in [
        (
            taking(json!({"$ref": "pet.json"}), json!({})),
            "`pet.json` is not a pointer",
        ),
        (
            document(json!({"/a": {"$ref": "a.yaml"}}), json!({})),
            "`a.yaml` is not a pointer",
        ),
        (
            taking(json!({"type": "text"}), json!({})),
            "schema is not valid",
        ),
        (
            posting(
                "/a",
                body("multipart/form-data", json!({"type": "array"})),
                json!({}),
            ),
            "must be an object that names its fields",
        ),
    ] {
        let skipped = routes(document).all().skipped().unwrap();
        assert_eq!(skipped.len(), 1);
        assert_has(&skipped[0].reason, reason);
    }
}

#[test]
fn a_split_document_that_gives_no_tool_says_to_bundle_it() {
    let elsewhere = json!({"$ref": "other.yaml"});
    for document in [
        document(elsewhere.clone(), json!({})),
        document(json!({"/a": elsewhere}), json!({})),
        document(json!({"/a": {"get": elsewhere}}), json!({})),
        taking(json!({"properties": elsewhere}), json!({})),
    ] {
        assert_has(&refusal(document), "bundle the document");
    }
    let by_tag = routes(document(json!({"/a": elsewhere}), json!({}))).tag("pets");
    assert_has(
        &by_tag.build().unwrap_err().to_string(),
        "bundle the document",
    );
}
