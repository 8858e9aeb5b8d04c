use serde_json::{Value, json};

use crate::support::{Api, assert_has, body, document, posting};

#[tokio::test]
async fn query_and_additional_operations_are_tools() {
    let mut query = body("application/json", json!({"properties": {"q": {}}}));
    query["operationId"] = "it".into();
    let item = json!({"query": query, "additionalOperations": {"COPY": {"operationId": "copy"}}});
    let api = Api::of(document(json!({"/it": item}), json!({})));
    let sent = api.sent(json!({"q": 1})).await;
    assert_eq!([&sent["method"], &sent["body"]], ["QUERY", r#"{"q":1}"#]);
    assert_eq!(
        api.0.call("copy", json!({})).await.structured()["method"],
        "COPY"
    );
    assert_eq!(api.tool("it").await["annotations"]["readOnlyHint"], true);
    assert_eq!(api.tool("copy").await["annotations"]["readOnlyHint"], false);
}

fn querying(media_type: &str, schema: Value) -> Api {
    let content = json!({media_type: {"$ref": "#/components/mediaTypes/Q"}});
    let parameter = json!({"name": "q", "in": "querystring", "required": true, "content": content});
    let mut document = posting("/it", json!({"parameters": [parameter]}), json!({}));
    document["components"]["mediaTypes"]["Q"]["schema"] = schema;
    Api::of(document)
}

#[tokio::test]
async fn a_querystring_is_written_as_its_media_type_says() {
    const FORM: &str = "application/x-www-form-urlencoded";
    let fields = json!({"required": ["a"], "properties": {"a": {}, "b": {}}});
    for (media_type, schema, arguments, uri) in [
        (
            FORM,
            fields.clone(),
            json!({"a": "x&y", "b": [1, 2]}),
            "/it?a=x%26y&b=1&b=2",
        ),
        (
            FORM,
            json!({"type": "object"}),
            json!({"q": {"a": 1}}),
            "/it?a=1",
        ),
        (
            "application/json",
            fields.clone(),
            json!({"q": {"a": 1}}),
            "/it?%7B%22a%22%3A1%7D",
        ),
        (
            "application/jsonpath",
            json!({"type": "string"}),
            json!({"q": "$.a&b=#"}),
            "/it?%24.a%26b%3D%23",
        ),
    ] {
        assert_eq!(
            querying(media_type, schema).sent(arguments).await["uri"],
            uri
        );
    }
    assert_has(
        &querying(FORM, fields).refused(json!({})).await,
        "`a` is required",
    );
}
