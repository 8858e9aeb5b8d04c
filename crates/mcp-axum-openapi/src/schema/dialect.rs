//! Where OpenAPI, and the documents that people write, differ from JSON Schema 2020-12.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Schema;

/// Keywords that say something of a value, and refuse none.
pub(super) const NOTES: [&str; 5] = ["title", "description", "default", "deprecated", "examples"];

/// Whether a keyword that holds no schema is copied. One that is unknown, or whose value is of
/// the wrong kind (such as `required: true`), tells a model nothing and makes clients refuse.
pub(super) fn is_kept(keyword: &str, value: &Value) -> bool {
    match keyword {
        "const" | "default" => true,
        "type" => value.is_string() || value.is_array(),
        "title" | "description" | "format" | "pattern" => value.is_string(),
        "contentEncoding" | "contentMediaType" => value.is_string(),
        "enum" | "examples" | "required" => value.as_array().is_some_and(|list| !list.is_empty()),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
        "minLength" | "maxLength" | "minItems" | "maxItems" => is_count(value),
        "minProperties" | "maxProperties" | "minContains" | "maxContains" => is_count(value),
        "uniqueItems" | "deprecated" => *value == true,
        "dependentRequired" => value.is_object(),
        _ => false,
    }
}

fn is_count(value: &Value) -> bool {
    value.as_f64().is_some_and(|count| count >= 0.0)
}

/// Finishes `schema`, which holds what was copied and converted from `source`.
pub(super) fn modernize(mut schema: Schema, source: &Value) -> Schema {
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if source[flag] == true
            && let Some(limit) = schema.remove(bound)
        {
            schema.insert(flag.to_owned(), limit);
        }
    }
    if let Some(Value::Array(names)) = schema.get_mut("required") {
        let mut seen = HashSet::new();
        names.retain(|name| name.as_str().is_some_and(|it| seen.insert(it.to_owned())));
    }
    if source["type"] == "file" {
        schema.insert("type".to_owned(), "string".into());
        schema.insert("format".to_owned(), "binary".into());
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        // YAML reads the `null` of `[string, null]` as no value.
        for name in types.iter_mut().filter(|name| name.is_null()) {
            *name = "null".into();
        }
    }
    loosen_one_of(&mut schema);
    if source["nullable"] == true {
        schema = or_null(schema);
    }
    schema
}

/// The branches of a real `oneOf` often overlap, since a discriminator or their order tells them
/// apart. Enforcing "exactly one" would refuse what the route accepts.
fn loosen_one_of(schema: &mut Schema) {
    let Some(branches) = schema.remove("oneOf") else {
        return;
    };
    if schema.contains_key("anyOf") {
        also(schema, json!({"anyOf": branches}));
    } else {
        schema.insert("anyOf".to_owned(), branches);
    }
}

/// Adds a member to the schema's `allOf`.
pub(super) fn also(schema: &mut Schema, member: Value) {
    if let Value::Array(members) = schema.entry("allOf").or_insert_with(|| json!([])) {
        members.push(member);
    }
}

fn or_null(mut schema: Schema) -> Schema {
    let nothing = json!({"type": "null"});
    if ["$ref", "allOf", "not", "const"]
        .iter()
        .any(|keyword| schema.contains_key(*keyword))
    {
        let notes = NOTES.iter().filter_map(|note| schema.remove_entry(*note));
        let mut outer: Schema = notes.collect();
        outer.insert("anyOf".to_owned(), json!([schema, nothing]));
        return outer;
    }
    if let Some(name @ Value::String(_)) = schema.get_mut("type") {
        *name = json!([name]);
    }
    for (keyword, addition) in [
        ("type", "null".into()),
        ("enum", Value::Null),
        ("anyOf", nothing),
    ] {
        if let Some(Value::Array(list)) = schema.get_mut(keyword)
            && !list.contains(&addition)
        {
            list.push(addition);
        }
    }
    schema
}
