//! Schemas as people and generators get them wrong.

use serde_json::{Value, json};

use crate::support::{Api, assert_has, field, reference, routes, taking, taking_field};

fn named() -> Value {
    let closed = json!({"type": "object", "additionalProperties": false, "properties": {"a": {"enum": ["x"]}}});
    json!({"Text": {"type": "string"}, "Closed": closed, "Choices": ["a", "b"]})
}

#[tokio::test]
async fn a_slip_with_one_meaning_is_read_as_it_was_meant() {
    let list = |items| json!({"type": "array", "items": items, "enum": [1, 2]});
    let extended = |fields| json!({"allOf": [reference("Closed"), {"properties": fields}]});
    for (schema, good, bad) in [
        (
            json!({"type": "string", "enum": [1, 2.5, true]}),
            json!("2.5"),
            json!("3"),
        ),
        (
            json!({"allOf": [reference("Text")], "enum": [1]}),
            json!("1"),
            json!("2"),
        ),
        (
            json!({"type": "integer", "enum": ["1", "2"]}),
            json!(2),
            json!(3),
        ),
        (
            json!({"type": "boolean", "const": "true"}),
            json!(true),
            json!(false),
        ),
        (list(json!({"type": "integer"})), json!([2, 1]), json!([3])),
        (list(reference("Text")), json!(["1"]), json!(["3"])),
        (
            json!({"type": "object", "allOf": [reference("Text")]}),
            json!("a"),
            json!({}),
        ),
        (
            json!({"type": "object", "oneOf": [reference("Text")]}),
            json!("a"),
            json!({}),
        ),
        (
            json!({"additionalProperties": false, "oneOf": [reference("Closed")]}),
            json!({"a": "x"}),
            json!({"b": 1}),
        ),
        (
            extended(json!({"b": {}})),
            json!({"a": "x", "b": 1}),
            json!({"c": 1}),
        ),
        (
            extended(json!({"a": {"enum": ["y"]}})),
            json!({"a": "y"}),
            json!({"a": "x"}),
        ),
        (
            json!({"type": "string", "pattern": "/^a+$/i"}),
            json!("aA"),
            json!("b"),
        ),
        (
            json!({"type": "integer", "maximum": "10"}),
            json!(10),
            json!(11),
        ),
        (
            json!({"minimum": " -0.5", "exclusiveMinimum": "true"}),
            json!(0),
            json!(-0.5),
        ),
        (
            json!({"type": "string", "maxLength": "2"}),
            json!("ab"),
            json!("abc"),
        ),
        (
            json!({"maxItems": "2", "uniqueItems": "true"}),
            json!([1, 2]),
            json!([1, 1]),
        ),
        (
            json!({"enum": reference("Choices")}),
            json!("a"),
            json!("c"),
        ),
    ] {
        let api = field(schema.clone(), named());
        let advertised = jsonschema::validator_for(&api.schema().await).unwrap();
        let (good, bad) = (json!({"v": good}), json!({"v": bad}));
        assert!(advertised.is_valid(&good), "{schema}");
        assert_eq!(api.sent_json(good.clone()).await, good, "{schema}");
        assert_has(&api.refused(bad).await, "v");
    }
}

#[test]
fn with_no_single_meaning_the_operation_is_skipped() {
    for (schema, reason) in [
        (
            json!({"type": "integer", "enum": ["low"]}),
            "no value of its `enum` is of its type",
        ),
        (
            json!({"type": "array", "items": {"type": "object"}, "enum": ["a"]}),
            "for its items",
        ),
        (
            json!({"type": "string", "enum": ["abc"], "maxLength": 2}),
            "within its bounds",
        ),
        (
            json!({"minimum": 5, "maximum": "1"}),
            "`minimum` is 5 and its `maximum` is 1",
        ),
        (
            json!({"type": "array", "minItems": 2, "maxItems": 1}),
            "`minItems`",
        ),
        (
            json!({"allOf": [reference("Text"), {"type": "integer"}]}),
            "share no `type`",
        ),
        (
            json!({"type": "integer", "oneOf": [reference("Text")]}),
            "none of its variants",
        ),
    ] {
        let skipped = routes(taking_field(schema, named()))
            .all()
            .skipped()
            .unwrap();
        assert_has(&skipped[0].reason, reason);
        assert_has(&skipped[0].reason, "#/paths/~1it/post/requestBody");
    }
}

#[tokio::test]
async fn a_bundlers_reference_may_lead_back_into_its_fields() {
    let again = json!({"type": "object", "properties": reference("A/properties")});
    let fields = json!({"n": {"type": "integer"}, "next": again, "all": {"items": again}});
    let api = Api::of(taking(reference("A"), json!({"A": {"properties": fields}})));
    let nested = |n| json!({"next": {"all": [{"next": {"next": {"n": n}}}]}});
    assert_eq!(api.sent_json(nested(json!(1))).await, nested(json!(1)));
    assert_has(&api.refused(nested(json!("x"))).await, "integer");
}

#[tokio::test]
async fn yaml_keeps_the_digits_of_a_choice() {
    let document = |kind| {
        format!(
            "openapi: 3.1.0\npaths: {{/it: {{get: {{operationId: it, parameters: [{{name: v, in: query, schema: {{enum: [3.10, 3.5, 007], type: {kind}}}}}]}}}}}}"
        )
    };
    for (kind, choices) in [
        ("string", json!(["3.10", "3.5", "007"])),
        ("number", json!([3.1, 3.5, 7])),
    ] {
        assert_eq!(
            Api::of(document(kind)).schema().await["properties"]["v"]["enum"],
            choices
        );
    }
}

#[tokio::test]
async fn a_rule_that_cannot_be_checked_is_told() {
    let fields = json!({
        "day": {"type": "string", "minimum": "2020-01-01"},
        "java": {"type": "string", "pattern": r"\p{javaLowerCase}"},
        "plain": {"type": "string", "pattern": "^a$"},
    });
    let api = Api::of(taking(json!({"properties": fields}), json!({})));
    let fields = &api.schema().await["properties"];
    assert_eq!(fields["day"]["description"], "Its `minimum` is 2020-01-01.");
    assert_has(
        fields["java"]["description"].as_str().unwrap(),
        "javaLowerCase",
    );
    assert_has(&api.refused(json!({"plain": "b"})).await, "`plain`");
}

#[tokio::test]
async fn a_pattern_that_apis_refuse_is_told_and_enforced() {
    let by_name = json!({"patternProperties": {r"^\p{L}+$": {}}, "additionalProperties": false});
    for (schema, good, bad) in [
        (
            json!({"pattern": r"^[\p{L} ]{1,255}$"}),
            json!("Zoë"),
            json!("R2"),
        ),
        (
            json!({"pattern": r"^(?=.*\d)(?!.*x)"}),
            json!("a1"),
            json!("x1"),
        ),
        (
            json!({"not": {"pattern": r"^\p{Lu}"}}),
            json!("a"),
            json!("A"),
        ),
        (by_name, json!({"é": 1}), json!({"1": 1})),
    ] {
        let api = field(schema, json!({}));
        let advertised = api.schema().await;
        assert_eq!(advertised["properties"]["v"].get("pattern"), None);
        assert_has(
            advertised["properties"]["v"]["description"]
                .as_str()
                .unwrap(),
            "^",
        );
        let good = json!({"v": good});
        assert!(jsonschema::is_valid(&advertised, &good));
        assert_eq!(api.sent_json(good.clone()).await, good);
        assert_has(&api.refused(json!({"v": bad})).await, "v");
    }
}

#[tokio::test]
async fn a_bundlers_reference_to_fields_is_followed() {
    let fields = json!({"id": {"readOnly": true}, "n": {"type": "integer"}, "properties": reference("Text")});
    let schemas =
        json!({"Text": {"type": "string"}, "A": {"type": "object", "properties": fields}});
    for target in ["A/properties", "A"] {
        let mut properties = reference(target);
        properties["own"] = json!({});
        let api = Api::of(taking(json!({"properties": properties}), schemas.clone()));
        assert_eq!(api.arguments().await, ["n", "own", "properties"]);
        assert_has(&api.refused(json!({"n": "x"})).await, "integer");
    }
}

#[tokio::test]
async fn a_secret_among_such_fields_is_withheld() {
    let schemas = json!({"A": {"properties": {"method": {"writeOnly": true}}}});
    let mut document = taking(json!({}), schemas);
    let content =
        json!({"application/json": {"schema": {"properties": reference("A/properties")}}});
    document["paths"]["/it"]["post"]["responses"] = json!({"200": {"content": content}});
    assert_eq!(
        Api::of(document).sent(json!({"body": 1})).await["method"],
        "[credential withheld]"
    );
}
