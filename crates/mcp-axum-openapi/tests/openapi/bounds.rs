//! Small documents that stand for huge ones. A missing bound shows as a test that never ends.

use serde_json::{Value, json};

use crate::support::{
    Api, assert_has, body, document, keys, posting, reference, refusal, routes, taking,
};

/// A body of `S0`, where each schema is made from a reference to the next.
fn chain(length: usize, link: impl Fn(Value) -> Value) -> Value {
    let schema = |at| (format!("S{at}"), link(reference(&format!("S{}", at + 1))));
    let mut schemas: Value = (0..length).map(schema).collect();
    schemas[format!("S{length}")] = json!({"type": "object"});
    taking(reference("S0"), schemas)
}

#[test]
fn references_that_double_in_place_are_refused() {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let doubling = |next: Value| json!({keyword: [next, next]});
        assert_has(&refusal(chain(25, doubling)), "would expand");
        assert_has(&refusal(chain(60, doubling)), "#/components/schemas/S");
    }
}

#[tokio::test]
async fn references_that_double_in_fields_stay_references() {
    let api = Api::of(chain(
        40,
        |next| json!({"properties": {"a": next, "b": next}}),
    ));
    assert_eq!(keys(&api.schema().await["$defs"]).len(), 39);
    let nested = json!({"a": {"b": {"a": {}}}});
    assert_eq!(api.sent_json(nested.clone()).await, nested);
}

#[tokio::test]
async fn a_long_chain_of_definitions_is_a_tool_up_to_the_limit() {
    let link = |next| json!({"properties": {"a": next}});
    assert_eq!(Api::of(chain(999, link)).arguments().await, ["a"]);
    let skipped = routes(chain(1001, link)).all().skipped().unwrap();
    assert_has(&skipped[0].reason, "more than 1000 other schemas");
}

#[test]
fn circles_are_refused() {
    for schemas in [
        json!({"A": reference("A")}),
        json!({"A": reference("B"), "B": {"allOf": [reference("A")]}}),
        json!({"A": {"properties": {"b": reference("B")}}, "B": {"anyOf": [reference("B")]}}),
    ] {
        assert_has(&refusal(taking(reference("A"), schemas)), "circle");
    }
    let own = json!({"parameters": [{"$ref": "#/paths/~1it/post/parameters/0"}]});
    assert_has(&refusal(posting("/it", own, json!({}))), "circle");
}

#[test]
fn deep_nesting_is_refused() {
    let nested = (0..70).fold(json!({}), |items, _| json!({"items": items}));
    assert_has(
        &refusal(taking(nested, json!({}))),
        "nest more than 64 deep",
    );
    let brackets = "[".repeat(100_000);
    assert_has(&refusal(format!("{{\"x\": {brackets}")), "line 1");
    assert_has(&refusal(format!("x: {brackets}")), "line 1");
    assert_has(&refusal("- ".repeat(100_000)), "line 1");
}

#[test]
fn a_large_schema_that_every_operation_shares_is_refused() {
    let operation = body("application/json", json!({"items": reference("Large")}));
    let path = |at| (format!("/p{at}"), json!({"post": operation}));
    let schemas = json!({"Large": {"description": "x".repeat(1 << 20)}});
    let document = document((0..500).map(path).collect(), schemas);
    assert_has(&refusal(document), "MiB of schemas");
}

#[test]
fn yaml_aliases_cannot_multiply_a_document() {
    let level = |at: usize| format!("x{0}: &x{0} [{1}]\n", at + 1, format!("*x{at},").repeat(9));
    let levels: String = (0..30).map(level).collect();
    assert_has(
        &refusal(format!("openapi: 3.1.0\nx0: &x0 a\n{levels}")),
        "at line",
    );
    let (long, uses) = ("a".repeat(100_000), "*x,".repeat(100_000));
    assert_has(
        &refusal(format!("openapi: 3.1.0\nx: &x {long}\ny: [{uses}]")),
        "at line",
    );
}

#[tokio::test]
async fn nested_tuples_and_lists_of_types_do_not_double() {
    let types = json!(["object", "array", "string"]);
    for keyword in ["items", "additionalProperties", "not", "prefixItems"] {
        let level = |inner, _| match keyword {
            "prefixItems" => json!({"type": "array", keyword: [inner], "maxItems": 1}),
            _ => json!({"type": types, keyword: inner}),
        };
        let nested = (0..20).fold(json!({}), level);
        let api = Api::of(taking(json!({"properties": {"v": nested}}), json!({})));
        assert!(api.schema().await.to_string().len() < 10_000);
    }
}
