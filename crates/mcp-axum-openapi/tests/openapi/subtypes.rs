//! A parent with a `discriminator`, whose children extend it with `allOf`.

use serde_json::{Value, json};

use crate::support::{Api, assert_has, field, reference, taking};

/// Each is closed, as .NET writes them.
fn pets(mapping: Value) -> Value {
    let child = |parent, name: &str| {
        json!({
            "allOf": [reference(parent)], "additionalProperties": false,
            "required": [name], "properties": {name: {"type": "integer"}},
        })
    };
    json!({
        "Pet": {
            "type": "object", "required": ["kind", "name"], "additionalProperties": false,
            "properties": {"kind": {"type": "string"}, "name": {"type": "string"}, "friend": reference("Pet")},
            "discriminator": {"propertyName": "kind", "mapping": mapping},
        },
        "Cat": child("Pet", "lives"),
        "Dog": child("Pet", "tricks"),
        "Puppy": child("Dog", "weeks"),
    })
}

fn mapped() -> Value {
    pets(json!({"cat": "#/components/schemas/Cat", "dog": "Dog", "hound": "Dog"}))
}

#[tokio::test]
async fn at_the_root_the_fields_of_all_are_arguments() {
    for root in [
        reference("Pet"),
        json!({"allOf": [reference("Pet")], "nullable": true}),
    ] {
        let api = Api::of(taking(root, mapped()));
        assert_eq!(
            api.arguments().await,
            ["friend", "kind", "lives", "name", "tricks", "weeks"]
        );
        let schema = api.schema().await;
        assert_eq!(schema["required"], json!(["kind", "name"]));
        assert_eq!(
            schema["properties"]["kind"]["enum"],
            json!(["cat", "dog", "hound", "Puppy"])
        );
        assert_eq!(
            schema["properties"]["lives"]["description"],
            r#"Only when `kind` is "cat", and then required."#
        );
        let friend = json!({"kind": "hound", "name": "Rex", "tricks": 2});
        let cat = json!({"kind": "cat", "name": "Tom", "lives": 9, "friend": friend});
        assert_eq!(api.sent_json(cat.clone()).await, cat);
    }
}

#[tokio::test]
async fn deeper_the_tag_picks_the_child_that_is_checked() {
    let api = field(
        json!({"type": "array", "items": reference("Pet")}),
        mapped(),
    );
    let all = json!({"v": [
        {"kind": "cat", "name": "a", "lives": 9},
        {"kind": "Puppy", "name": "b", "tricks": 0, "weeks": 8},
    ]});
    assert_eq!(api.sent_json(all.clone()).await, all);
    let advertised = jsonschema::validator_for(&api.schema().await).unwrap();
    assert!(advertised.is_valid(&all));
    for (pet, fault) in [
        (
            json!({"kind": "cat", "name": "a"}),
            "`v.0.lives` is required",
        ),
        (
            json!({"kind": "cat", "name": "a", "lives": 1, "tricks": 1}),
            "'v.0.tricks'",
        ),
        (
            json!({"kind": "fish", "name": "a"}),
            r#"["cat","dog","hound","Puppy"]"#,
        ),
    ] {
        assert_has(&api.refused(json!({"v": [pet]})).await, fault);
    }
}

#[tokio::test]
async fn with_no_mapping_a_tag_is_a_schemas_name() {
    let api = field(reference("Pet"), pets(json!(null)));
    for pet in [
        json!({"kind": "Cat", "name": "a", "lives": 9}),
        json!({"kind": "Pet", "name": "a"}),
    ] {
        assert_eq!(api.sent_json(json!({"v": pet})).await["v"], pet);
    }
}

#[tokio::test]
async fn a_child_that_is_asked_for_does_not_offer_its_siblings() {
    let api = Api::of(taking(reference("Cat"), mapped()));
    assert_eq!(api.arguments().await, ["friend", "kind", "lives", "name"]);
    assert_eq!(
        api.schema().await["properties"]["kind"]["enum"],
        json!(["cat"])
    );
    let api = Api::of(taking(reference("Dog"), mapped()));
    assert_eq!(
        api.arguments().await,
        ["friend", "kind", "name", "tricks", "weeks"]
    );
}

#[tokio::test]
async fn tags_that_the_schemas_declare_are_kept() {
    let mut schemas = pets(json!(null));
    schemas["Pet"]["properties"]["kind"] =
        json!({"enum": ["feline", "dog", "puppy", "other"], "readOnly": true});
    schemas["Cat"]["properties"]["kind"] = json!({"const": "feline"});
    let api = Api::of(taking(reference("Pet"), schemas));
    assert_eq!(
        api.schema().await["properties"]["kind"]["enum"],
        json!(["feline", "dog", "puppy", "other"])
    );
}

#[tokio::test]
async fn a_default_mapping_takes_any_other_tag() {
    let mut schemas = mapped();
    schemas["Pet"]["discriminator"]["defaultMapping"] = "Dog".into();
    let wolf = json!({"v": {"kind": "wolf", "name": "a", "tricks": 0}});
    assert_eq!(
        field(reference("Pet"), schemas)
            .sent_json(wolf.clone())
            .await,
        wolf
    );
}

#[tokio::test]
async fn listed_children_show_the_tags_of_the_mapping() {
    let discriminator = json!({"propertyName": "kind", "mapping": {"feline": "Cat"}});
    let api = field(
        json!({"oneOf": [reference("Cat")], "discriminator": discriminator}),
        mapped(),
    );
    assert_has(&api.schema().await.to_string(), "feline");
    let cat = json!({"v": {"kind": "feline", "name": "a", "lives": 9}});
    assert_eq!(api.sent_json(cat.clone()).await, cat);
}

#[tokio::test]
async fn a_family_that_takes_any_field_still_does() {
    let mut schemas = mapped();
    for name in ["Pet", "Cat"] {
        schemas[name]["additionalProperties"] = true.into();
    }
    let cat = json!({"kind": "cat", "name": "a", "lives": 9, "extra": 1});
    let api = Api::of(taking(reference("Pet"), schemas));
    assert_eq!(api.sent_json(json!({"body": cat})).await, cat);
}

#[tokio::test]
async fn a_child_that_no_value_fits_leaves_its_siblings() {
    let mut schemas = mapped();
    schemas["Cat"]["properties"]["lives"] = json!({"type": "integer", "enum": ["nine"]});
    let api = Api::of(taking(reference("Pet"), schemas));
    assert_eq!(
        api.schema().await["properties"]["kind"]["enum"],
        json!(["dog", "hound", "Puppy"])
    );
    let dog = json!({"kind": "dog", "name": "Rex", "tricks": 2});
    assert_eq!(api.sent_json(dog.clone()).await, dog);
}

#[tokio::test]
async fn the_secret_of_any_subtype_is_withheld() {
    for subtype in ["Puppy", "Named", "Beside", "Fallback"] {
        let mut schemas = pets(json!({"named": "Named"}));
        schemas["Pet"]["discriminator"]["defaultMapping"] = "Fallback".into();
        schemas["Beside"] = reference("Pet");
        schemas[subtype]["properties"]["method"] = json!({"writeOnly": true});
        let mut document = taking(json!({}), schemas);
        let content = json!({"application/json": {"schema": reference("Pet")}});
        document["paths"]["/it"]["post"]["responses"] = json!({"200": {"content": content}});
        let reply = Api::of(document).sent(json!({"body": 1})).await;
        assert_eq!(reply["method"], "[credential withheld]", "{subtype}");
    }
}
