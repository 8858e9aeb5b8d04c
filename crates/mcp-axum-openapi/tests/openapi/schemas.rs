use serde_json::{Value, json};

use crate::support::{Api, assert_has, field, keys, reference, taking};

#[tokio::test]
async fn a_null_for_a_nullable_field_is_sent_on() {
    let schemas =
        json!({"Id": {"type": "integer"}, "MaybeId": {"type": "integer", "nullable": true}});
    for schema in [
        json!({"type": "integer", "nullable": true}),
        json!({"type": "integer", "enum": [1, 2], "nullable": true}),
        json!({"allOf": [reference("Id")], "nullable": true}),
        json!({"$ref": "#/components/schemas/Id", "nullable": true}),
        json!({"oneOf": [reference("Id"), {"type": "boolean"}], "nullable": true}),
        json!({"type": ["integer", "null"]}),
        reference("MaybeId"),
    ] {
        let api = field(schema.clone(), schemas.clone());
        for value in [json!({"v": null}), json!({"v": 1}), json!({})] {
            assert_eq!(api.sent_json(value.clone()).await, value, "{schema}");
        }
        assert_has(&api.refused(json!({"v": "one"})).await, "`v`");
    }
}

#[tokio::test]
async fn a_boolean_exclusive_bound_keeps_its_meaning() {
    let range = json!({
        "type": "number",
        "minimum": 0, "exclusiveMinimum": true,
        "maximum": 9, "exclusiveMaximum": false,
    });
    let api = field(range, json!({}));
    assert_has(&api.refused(json!({"v": 0})).await, "`v`");
    assert_has(&api.refused(json!({"v": 9.5})).await, "`v`");
    for value in [json!({"v": 0.5}), json!({"v": 9})] {
        assert_eq!(api.sent_json(value.clone()).await, value);
    }
}

#[tokio::test]
async fn all_of_at_the_root_is_one_object() {
    let schemas = json!({
        "Named": {"type": "object", "required": ["name"], "additionalProperties": false,
                  "properties": {"name": {"type": "string", "maxLength": 9}}},
        "Pet": {"allOf": [reference("Named"), {"properties": {"age": {"type": "integer"}}}]},
    });
    let own = json!({"required": ["age"], "properties": {"name": {"maxLength": 3}, "tag": {}}});
    let api = Api::of(taking(json!({"allOf": [reference("Pet"), own]}), schemas));
    assert_eq!(api.arguments().await, ["age", "name", "tag"]);
    assert_eq!(api.schema().await.get("$defs"), None);
    let pet = json!({"name": "Rex", "age": 2, "tag": "x"});
    assert_eq!(api.sent_json(pet.clone()).await, pet);
    assert_has(
        &api.refused(json!({"name": "Rex"})).await,
        "`age` is required",
    );
    assert_has(&api.refused(json!({"age": 2})).await, "`name` is required");
    assert_has(
        &api.refused(json!({"name": "Rexy", "age": 2})).await,
        "`name`",
    );
}

#[tokio::test]
async fn a_model_that_refers_to_itself_gets_only_the_definitions_that_it_uses() {
    let children = json!({"type": "array", "items": reference("Tree")});
    let schemas = json!({
        "Tree": {"type": "object", "properties": {"size": {"type": "integer"}, "children": children}},
        "Unused": {"type": "string"},
    });
    let api = Api::of(taking(reference("Tree"), schemas));
    assert_eq!(keys(&api.schema().await["$defs"]), ["Tree"]);
    let tree = json!({"children": [{"children": [{"size": 1}]}]});
    assert_eq!(api.sent_json(tree.clone()).await, tree);
    let wrong = json!({"children": [{"children": [{"size": "big"}]}]});
    assert_has(&api.refused(wrong).await, "children.0.children.0.size");
}

#[tokio::test]
async fn definitions_with_odd_or_equal_names_stay_apart() {
    let schemas = json!({
        "Page«A»": {"type": "integer"},
        "Page<A>": {"type": "boolean"},
        "a/b": {"properties": {"Page_A": {"type": "array"}}},
    });
    let properties = json!({
        "a": reference("Page«A»"),
        "b": reference("Page%3CA%3E"),
        "c": reference("a~1b/properties/Page_A"),
    });
    let api = Api::of(taking(json!({"properties": properties}), schemas));
    let good = json!({"a": 1, "b": true, "c": []});
    assert_eq!(api.sent_json(good.clone()).await, good);
    assert_has(&api.refused(json!({"b": [1]})).await, "`b`");
}

#[tokio::test]
async fn a_read_only_field_is_not_an_input() {
    let schemas = json!({
        "Id": {"type": "integer", "readOnly": true},
        "Stamped": {"properties": {"at": {"type": "string", "readOnly": true}}},
        "Secret": {"properties": {"key": {"type": "string"}}},
        "Note": {"allOf": [reference("Stamped"), {
            "required": ["id", "at", "text"],
            "properties": {"id": reference("Id"), "text": {}, "parent": reference("Note")},
        }]},
    });
    let hides_key = json!({"properties": {"key": {"readOnly": true}}});
    let root = json!({"allOf": [reference("Note"), reference("Secret"), hides_key]});
    let api = Api::of(taking(root, schemas));
    assert_eq!(api.arguments().await, ["parent", "text"]);
    let note = json!({"text": "a", "parent": {"text": "b"}});
    assert_eq!(api.sent_json(note.clone()).await, note);
    assert_has(&api.refused(json!({"text": "a", "id": 1})).await, "id");
}

#[tokio::test]
async fn fields_may_be_named_like_keywords() {
    let names = [
        "$ref",
        "example",
        "nullable",
        "properties",
        "readOnly",
        "type",
    ];
    let properties: Value = names
        .iter()
        .map(|name| (*name, json!({"type": "integer"})))
        .collect();
    let default = json!({"$ref": "nowhere"});
    let api = field(
        json!({"type": "object", "properties": properties, "default": default}),
        json!({}),
    );
    assert_eq!(
        keys(&api.schema().await["properties"]["v"]["properties"]),
        names
    );
}

#[tokio::test]
async fn children_that_extend_the_parent_that_lists_them_are_read() {
    let child = |field: &str| json!({"allOf": [reference("Pet"), {"properties": {field: {"type": "integer"}}}]});
    let schemas = json!({
        "Pet": {"required": ["kind"], "oneOf": [reference("Cat"), reference("Dog")],
                "discriminator": {"propertyName": "kind"}},
        "Cat": child("lives"),
        "Dog": child("tricks"),
    });
    let api = field(reference("Pet"), schemas);
    // It fits both branches, as only the discriminator tells them apart.
    let cat = json!({"v": {"kind": "Cat", "lives": 9}});
    assert_eq!(api.sent_json(cat.clone()).await, cat);
    assert_has(&api.refused(json!({"v": {"lives": 9}})).await, "kind");
}

#[tokio::test]
async fn common_slips_do_not_cost_the_tool() {
    for schema in [
        json!({"type": "string", "required": true, "description": null, "enum": []}),
        json!({"type": "string", "examples": {"one": {"value": "a"}}, "xml": {}, "x-mcp-header": 1}),
        json!({"type": "string", "pattern": "^\\p{javaLowerCase}+\\Z"}),
        json!({"type": "string", "$id": "https://example.com/v", "$schema": "https://example.com/s"}),
        json!({"type": "file"}),
        json!({"oneOf": []}),
    ] {
        let api = field(schema, json!({}));
        assert_eq!(api.arguments().await, ["v"]);
        assert_eq!(api.sent_json(json!({"v": "a"})).await, json!({"v": "a"}));
    }
}

#[tokio::test]
async fn a_good_pattern_is_enforced() {
    let api = field(json!({"type": "string", "pattern": "^a+$"}), json!({}));
    assert_has(&api.refused(json!({"v": "b"})).await, "`v`");
}

#[tokio::test]
async fn a_constraint_beside_a_reference_counts_from_3_1() {
    let narrowed = json!({"$ref": "#/components/schemas/Id", "maximum": 5});
    let mut document = taking(
        json!({"properties": {"v": narrowed}}),
        json!({"Id": {"type": "integer"}}),
    );
    assert_eq!(Api::of(&document).sent_json(json!({"v": 6})).await["v"], 6);
    document["openapi"] = "3.1.0".into();
    assert_has(&Api::of(&document).refused(json!({"v": 6})).await, "`v`");
}

#[tokio::test]
async fn a_field_that_is_only_required_is_an_argument() {
    let api = Api::of(taking(
        json!({"required": ["b"], "properties": {"a": {}}}),
        json!({}),
    ));
    assert_eq!(api.sent_json(json!({"b": 1})).await, json!({"b": 1}));
}

#[tokio::test]
async fn a_documents_schema_is_advertised_in_portable_form_and_repaired() {
    let pair = json!({"type": "array", "prefixItems": [{"const": "a"}], "items": false});
    let id = json!({"type": ["integer", "null"], "maximum": i64::MAX});
    let body = json!({"type": "object", "properties": {"user_id": id, "pair": pair}});
    let api = Api::of(taking(body, json!({})));
    let properties = &api.schema().await["properties"];
    let nullable = json!({"anyOf": [{"type": "integer"}, {"type": "null"}]});
    assert_eq!(properties["user_id"], nullable);
    assert_eq!(
        properties["pair"]["items"],
        json!({"type": "string", "enum": ["a"]})
    );

    for (sent, meant) in [
        (
            json!({"userId": "5", "pair": r#"["A"]"#}),
            json!({"user_id": 5, "pair": ["a"]}),
        ),
        (
            json!({"userId": null, "pair": null}),
            json!({"user_id": null}),
        ),
    ] {
        assert_eq!(api.sent_json(sent).await, meant);
    }
    assert_has(
        &api.refused(json!({"usr_id": 1})).await,
        "did you mean `user_id`?",
    );
}

#[tokio::test]
async fn a_tag_with_several_values_tells_variants_apart() {
    let variant = |tags: Value, name: &str| {
        let properties = json!({"op": {"enum": tags}});
        json!({"type": "object", "required": ["op", name], "properties": properties})
    };
    let variants = [
        variant(json!(["and", "or"]), "parts"),
        variant(json!(["lt", "gt"]), "limit"),
        variant(json!(["not"]), "part"),
    ];
    let api = field(json!({"oneOf": variants}), json!({}));
    for (op, fault) in [
        (
            "xor",
            r#"`v.op` must be one of ["and","or","lt","gt","not"]"#,
        ),
        ("GT", "`v.limit` is required"),
        ("not", "`v.part` is required"),
    ] {
        let refusal = api.refused(json!({"v": {"op": op}})).await;
        assert_eq!(refusal, format!("Invalid arguments: {fault}"));
    }
}
