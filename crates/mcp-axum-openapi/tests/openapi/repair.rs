//! Arguments as models write them, for a document's schemas.

use mcp_axum::Mcp;
use mcp_axum::search::Search;
use mcp_axum::testing::TestClient;
use serde_json::{Value, json};

use crate::support::{Api, assert_has, document, routes, taking_field};

#[tokio::test]
async fn a_lone_choice_that_reads_as_a_placeholder_is_still_an_item() {
    let list = json!({"type": "array", "items": {"type": "string", "enum": ["none", "all"]}});
    let parameters = json!([{"name": "v", "in": "query", "schema": list}]);
    let paths = json!({"/it": {"get": {"operationId": "it", "parameters": parameters}}});
    let api = Api::of(document(paths, json!({})));
    for (sent, uri) in [
        ("none", "/it?v=none"),
        ("None", "/it?v=none"),
        ("n/a", "/it"),
    ] {
        assert_eq!(api.sent(json!({"v": sent})).await["uri"], uri);
    }
}

#[tokio::test]
async fn a_fraction_is_no_text_however_it_arrives() {
    let list = json!({"type": "array", "items": {"type": "string"}});
    let tools = routes(taking_field(list, json!({}))).all().build().unwrap();
    let mcp = Mcp::builder("test", "1").search(Search::new()).build(tools);
    let client = TestClient::new(&mcp.unwrap());
    let ways = |list: Value| {
        let by_name = |arguments| {
            (
                "call_write_tool",
                json!({"name": "it", "arguments": arguments}),
            )
        };
        [
            ("it", json!({"v": list.to_string()})),
            by_name(json!({"v": list})),
            by_name(json!({"v": list}).to_string().into()),
        ]
    };
    for (tool, arguments) in ways(json!([2])) {
        assert_eq!(
            client.call(tool, arguments).await.structured()["body"],
            r#"{"v":["2"]}"#
        );
    }
    for (tool, arguments) in ways(json!([2.0])) {
        assert_has(&client.call(tool, arguments).await.tool_error(), "string");
    }
}
