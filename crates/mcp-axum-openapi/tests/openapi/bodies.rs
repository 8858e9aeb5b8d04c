use axum::extract::Multipart;
use axum::routing::post;
use axum::{Json, Router};
use mcp_axum_openapi::Routes;
use serde_json::{Value, json};

use crate::support::{Api, assert_has, body, posting, reference, taking};

fn sending(media_type: &str, schema: Value) -> Api {
    Api::of(posting("/it", body(media_type, schema), json!({})))
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

#[tokio::test]
async fn parameters_and_fields_are_flat_until_their_names_clash() {
    let api = |field: &str| {
        let mut operation = body(
            "application/json",
            object(json!({field: {"type": "string"}})),
        );
        operation["parameters"] =
            json!([{"name": "id", "in": "path", "schema": {"type": "integer"}}]);
        Api::of(posting("/it/{id}", operation, json!({})))
    };
    assert_eq!(
        api("title").sent_json(json!({"id": 1, "title": "a"})).await,
        json!({"title": "a"})
    );
    let sent = api("id").sent(json!({"id": 1, "body": {"id": "a"}})).await;
    assert_eq!([&sent["uri"], &sent["body"]], ["/it/1", r#"{"id":"a"}"#]);
}

#[tokio::test]
async fn what_is_not_a_plain_object_goes_under_body() {
    let choice = json!({"oneOf": [object(json!({"a": {}})), {"type": "string"}]});
    for (schema, value) in [
        (
            json!({"type": "array", "items": {"type": "integer"}}),
            json!([1, 2]),
        ),
        (json!({"type": "string"}), json!("text")),
        (
            json!({"type": "object", "additionalProperties": {"type": "integer"}}),
            json!({"k": 1}),
        ),
        (json!({"type": "object"}), json!({"any": "thing"})),
        (json!({}), json!({"any": "thing"})),
        (choice, json!({"a": 1})),
    ] {
        let api = Api::of(taking(schema.clone(), json!({})));
        assert_eq!(api.arguments().await, ["body"], "{schema}");
        assert_eq!(api.sent_json(json!({"body": value})).await, value);
    }
}

#[tokio::test]
async fn a_body_that_may_be_null_is_still_flat() {
    let schemas = json!({"Note": {"properties": {"text": {"type": "string"}}}});
    for schema in [
        json!({"oneOf": [{"type": "null"}, reference("Note")]}),
        json!({"allOf": [reference("Note")], "nullable": true}),
        json!({"type": ["object", "null"], "properties": {"text": {}}}),
    ] {
        assert_eq!(
            Api::of(taking(schema, schemas.clone())).arguments().await,
            ["text"]
        );
    }
}

#[tokio::test]
async fn json_is_preferred_and_a_range_is_made_concrete() {
    for (offered, chosen) in [
        (["application/xml", "application/json"], "application/json"),
        (
            ["application/*+json", "application/merge-patch+json"],
            "application/merge-patch+json",
        ),
        (["text/xml", "application/*+json"], "application/json"),
        (["*/*", "application/octet-stream"], "application/json"),
        (
            ["multipart/form-data", "application/x-www-form-urlencoded"],
            "application/x-www-form-urlencoded",
        ),
    ] {
        let media = json!({"schema": object(json!({"a": {"type": "integer"}}))});
        let content: Value = offered.iter().map(|name| (*name, media.clone())).collect();
        let api = Api::of(posting(
            "/it",
            json!({"requestBody": {"content": content}}),
            json!({}),
        ));
        assert_eq!(
            api.sent(json!({"a": 1})).await["headers"]["content-type"],
            chosen
        );
    }
}

#[tokio::test]
async fn a_form_is_sent_as_a_form() {
    let fields = object(json!({"text": {"type": "string"}, "to": {"type": "array"}}));
    let api = sending("application/x-www-form-urlencoded", fields);
    let sent = api.sent(json!({"text": "a&b=c", "to": [1, 2]})).await;
    assert_eq!(sent["body"], "text=a%26b%3Dc&to=1&to=2");
}

#[tokio::test]
async fn a_forms_fields_are_written_as_their_encoding_says() {
    let media_type = "application/x-www-form-urlencoded";
    let fields = object(json!({"items": {"type": "array"}, "tags": {"type": "array"}}));
    let mut operation = body(media_type, fields);
    operation["requestBody"]["content"][media_type]["encoding"] = json!({
        "items": {"style": "deepObject", "explode": true},
        "tags": {"explode": false},
    });
    let api = Api::of(posting("/it", operation, json!({})));
    let sent = api
        .sent(json!({"items": [{"price": "p"}], "tags": ["a", "b"]}))
        .await;
    assert_eq!(sent["body"], "items%5B0%5D%5Bprice%5D=p&tags=a,b");
}

#[tokio::test]
async fn bytes_are_given_as_base64() {
    for (media_type, schema) in [
        (
            "application/octet-stream",
            json!({"type": "string", "format": "binary"}),
        ),
        ("image/png", json!({})),
        (
            "application/pdf",
            json!({"type": "array", "items": {"type": "integer"}}),
        ),
    ] {
        let sent = sending(media_type, schema)
            .sent(json!({"body": "AP8K"}))
            .await;
        assert_eq!(sent["bytes"], json!([0, 255, 10]));
        assert_eq!(sent["headers"]["content-type"], media_type);
    }
    assert_has(
        &sending("image/png", json!({}))
            .refused(json!({"body": "!"}))
            .await,
        "base64",
    );
}

#[tokio::test]
async fn text_is_sent_as_it_is() {
    for (media_type, schema) in [
        ("text/csv", json!({"type": "string"})),
        ("application/xml", object(json!({"a": {}}))),
    ] {
        let sent = sending(media_type, schema)
            .sent(json!({"body": "<a>\"é\"</a>"}))
            .await;
        assert_eq!(sent["body"], "<a>\"é\"</a>");
    }
}

#[tokio::test]
async fn multipart_carries_files_however_the_document_writes_them() {
    async fn parts(mut form: Multipart) -> Json<Value> {
        let mut parts = Vec::new();
        while let Some(part) = form.next_field().await.unwrap() {
            let name = part.name().unwrap().to_owned();
            let media_type = part.content_type().filter(|it| it.starts_with("image"));
            let media_type = media_type.map(str::to_owned);
            parts.push(json!([name, media_type, part.text().await.unwrap()]));
        }
        Json(json!({"parts": parts}))
    }
    let fields = object(json!({
        "a": {"type": "string", "format": "binary"},
        "b": {"type": "string", "contentMediaType": "image/gif"},
        "c": {"anyOf": [reference("File"), {"type": "null"}]},
        "d": {"type": "array", "items": reference("File")},
        "e": {"type": "string", "contentEncoding": "base64"},
        "f": {"type": "string"},
        "g": object(json!({"n": {"type": "integer"}})),
    }));
    let mut operation = body("multipart/form-data", fields);
    operation["requestBody"]["content"]["multipart/form-data"]["encoding"] =
        json!({"a": {"contentType": "image/png, image/jpeg"}});
    let document = posting(
        "/it",
        operation,
        json!({"File": {"type": "string", "format": "binary"}}),
    );
    let api = Api::serving(
        Routes::new(Router::new().route("/it", post(parts)), document)
            .unwrap()
            .all(),
    );
    let hi = "aGk=";
    let arguments =
        json!({"a": hi, "b": hi, "c": hi, "d": [hi, hi], "e": hi, "f": hi, "g": {"n": 1}});
    let expected = json!([
        ["a", "image/png", "hi"],
        ["b", "image/gif", "hi"],
        ["c", null, "hi"],
        ["d", null, "hi"],
        ["d", null, "hi"],
        ["e", null, hi],
        ["f", null, hi],
        ["g", null, r#"{"n":1}"#],
    ]);
    assert_eq!(api.sent(arguments).await["parts"], expected);
}

#[tokio::test]
async fn an_optional_body_is_left_out_and_an_impossible_one_is_not_offered() {
    let optional = |schema| {
        let content = json!({"application/json": {"schema": schema}});
        Api::of(posting(
            "/it",
            json!({"requestBody": {"content": content}}),
            json!({}),
        ))
    };
    assert_eq!(
        optional(json!({"type": "array"})).sent(json!({})).await["body"],
        ""
    );
    let closed = json!({"type": "object", "properties": {}, "additionalProperties": false});
    assert_eq!(optional(closed).arguments().await, [""; 0]);
}

#[tokio::test]
async fn a_body_is_found_by_reference() {
    let by_reference = json!({"requestBody": {"$ref": "#/components/requestBodies/Note"}});
    let mut document = posting("/it", by_reference, json!({}));
    document["components"]["requestBodies"]["Note"] =
        body("application/json", object(json!({"text": {}})))["requestBody"].take();
    assert_eq!(Api::of(document).arguments().await, ["text"]);
}

#[tokio::test]
async fn the_fields_of_multipart_variants_are_pooled() {
    let file = object(
        json!({"file": {"type": "string", "format": "binary"}, "size": {"type": "integer"}}),
    );
    let link = object(json!({"url": {"type": "string"}, "size": {"type": "boolean"}}));
    let api = sending("multipart/form-data", json!({"oneOf": [file, link]}));
    assert_eq!(
        api.arguments().await,
        ["file", "file_filename", "size", "url"]
    );
    let sent = api.sent(json!({"file": "aGk=", "size": true})).await;
    assert_has(sent["body"].as_str().unwrap(), "\r\n\r\nhi\r\n");
}

#[tokio::test]
async fn a_list_of_bytes_with_a_media_type_is_one_file() {
    let file = json!({"type": "array", "items": {"type": "integer"}, "contentMediaType": "application/octet-stream"});
    let operation = body("multipart/form-data", object(json!({"file": file})));
    let sent = Api::of(posting("/it", operation, json!({})))
        .sent(json!({"file": "aGVsbG8="}))
        .await;
    assert_has(sent["body"].as_str().unwrap(), "\r\n\r\nhello\r\n");
}
