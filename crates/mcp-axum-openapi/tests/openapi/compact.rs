//! What is listed is short, and means what the document does.

use serde_json::json;

use crate::support::{Api, document, field, keys, reference, taking};

#[tokio::test]
async fn a_definition_that_is_used_once_is_written_in_place() {
    let long = json!({"type": "string", "description": "Which one. ".repeat(20)});
    let schemas = json!({
        "Once": {"type": "integer", "format": "int64", "description": "A count.\n", "title": "Once"},
        "Twice": long,
    });
    let once = json!({"allOf": [reference("Once")], "description": "How many."});
    let fields = json!({"once": once, "a": reference("Twice"), "b": reference("Twice")});
    let schema = Api::of(taking(json!({"properties": fields}), schemas))
        .schema()
        .await;
    assert_eq!(
        schema["properties"]["once"],
        json!({"type": "integer", "description": "How many.\nA count."})
    );
    assert_eq!(keys(&schema["$defs"]), ["Twice"]);
}

#[tokio::test]
async fn variants_that_differ_only_in_their_tag_become_one() {
    let variant =
        |tag| json!({"type": "object", "required": ["op"], "properties": {"op": {"const": tag}}});
    let mut schemas =
        json!({"OpRead": variant("read"), "OpList": variant("list"), "OpDrop": variant("drop")});
    schemas["OpDrop"]["description"] = "For good.".into();
    let api = field(
        json!({"oneOf": (["OpRead", "OpDrop", "OpList"].map(reference))}),
        schemas,
    );
    let variants = &api.schema().await["properties"]["v"]["anyOf"];
    assert_eq!(
        variants[0]["properties"]["op"]["enum"],
        json!(["read", "list"])
    );
    assert_eq!(variants[1]["description"], "For good.");
    assert_eq!(variants.get(2), None);
}

#[tokio::test]
async fn parts_are_joined_only_where_each_rule_survives() {
    let parts = json!([{"maximum": 9}, {"maximum": 5}, {"minimum": 2}]);
    let map = json!([{"additionalProperties": {"type": "string"}}, {"properties": {"a": {}}}]);
    for (parts, good, bad) in [
        (parts, json!(5), json!(6)),
        (map, json!({"a": "x"}), json!({"a": 1})),
    ] {
        let schema = field(json!({"allOf": parts}), json!({})).schema().await;
        assert!(jsonschema::is_valid(&schema, &json!({"v": good})));
        assert!(!jsonschema::is_valid(&schema, &json!({"v": bad})));
    }
}

#[tokio::test]
async fn a_title_is_the_summary_or_else_says_what_is_called() {
    let item = json!({
        "get": {"operationId": "a", "summary": " List pets. "},
        "put": {"operationId": "bPets", "summary": "Long. ".repeat(20)},
        "post": {},
    });
    let tools = Api::of(document(json!({"/pets": item}), json!({})))
        .tools()
        .await;
    let titles: Vec<_> = tools.iter().map(|it| &it["title"]).collect();
    assert_eq!(titles, ["List pets", "B pets", "POST /pets"]);
}
