//! The flat schemas that elicitation allows.

use serde_json::{Value, json};

use super::derive::without_optional_nulls;
use super::{Node, properties, require_object};

/// The `requestedSchema` for a type whose enforced schema is `enforced`.
pub(crate) fn form(enforced: &Value) -> Result<Value, String> {
    require_object(enforced)?;
    let schema = without_optional_nulls(enforced);
    let fields = properties(&schema).map(|(name, property)| {
        let field = field(property).ok_or_else(|| format!("its field `{name}` is not a string, number, boolean, unit enum or list of a unit enum"))?;
        Ok((name.clone(), field))
    });
    let mut form =
        json!({"type": "object", "properties": fields.collect::<Result<Node, String>>()?});
    if let Some(required) = schema.get("required") {
        form["required"] = required.clone();
    }
    Ok(form)
}

fn field(property: &Value) -> Option<Value> {
    let mut field = keep(
        property,
        &[
            "type",
            "title",
            "description",
            "default",
            "minimum",
            "maximum",
            "minLength",
            "maxLength",
            "minItems",
            "maxItems",
            "enum",
        ],
    );
    if matches!(
        property["format"].as_str(),
        Some("email" | "uri" | "date" | "date-time")
    ) {
        field["format"] = property["format"].clone();
    }
    match property["type"].as_str() {
        Some("string" | "number" | "integer" | "boolean") if property.get("oneOf").is_none() => {}
        Some("array") if property["items"].get("enum").is_some() => {
            field["items"] = keep(&property["items"], &["type", "enum"])
        }
        Some("array") => field["items"] = json!({"anyOf": choices(&property["items"])?}),
        _ => {
            field["type"] = json!("string");
            field["oneOf"] = choices(property)?.into();
        }
    }
    Some(field)
}

/// An enum with documented variants has a branch for each of those, and one for all the rest.
fn choices(schema: &Value) -> Option<Vec<Value>> {
    let mut choices = Vec::new();
    for branch in schema["oneOf"].as_array()? {
        let values = branch
            .get("const")
            .map(std::slice::from_ref)
            .or(branch["enum"].as_array().map(Vec::as_slice))?;
        for value in values {
            let title = branch
                .get("title")
                .or(branch.get("description"))
                .unwrap_or(value);
            choices.push(json!({"const": value.as_str()?, "title": title}));
        }
    }
    Some(choices)
}

fn keep(schema: &Value, keywords: &[&str]) -> Value {
    keywords
        .iter()
        .filter_map(|keyword| Some((*keyword, schema.get(keyword)?.clone())))
        .collect()
}
