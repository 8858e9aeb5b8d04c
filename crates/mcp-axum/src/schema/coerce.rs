use serde_json::{Number, Value};

/// Prompt arguments and URI variables are always text. This gives each the type that `schema`
/// asks for. Text that does not fit stays text, for the validator to name.
pub(crate) fn coerce_text(arguments: &mut Value, schema: &Value) {
    let Value::Object(members) = arguments else {
        return;
    };
    members.retain(|name, value| {
        let property = &schema["properties"][name];
        // A form sends a field that was left blank as empty text.
        let is_blank = value == ""
            && !super::is_required(schema, name)
            && (property["type"] != "string"
                || property.get("enum").or(property.get("oneOf")).is_some())
            && !property.is_null();
        coerce(value, property);
        !is_blank
    });
}

fn coerce(value: &mut Value, schema: &Value) {
    match (schema["type"].as_str(), &mut *value) {
        (Some("integer" | "number" | "boolean"), Value::String(text)) => {
            if let Some(parsed) = scalar(text.trim()) {
                *value = parsed;
            }
        }
        (Some("array"), Value::String(text)) => {
            *value = text.split(',').map(str::trim).collect();
            coerce(value, schema);
        }
        (Some("array"), Value::Array(items)) => items
            .iter_mut()
            .for_each(|item| coerce(item, &schema["items"])),
        _ => {}
    }
}

/// People write `007`, `+1`, `.5` and `True`, none of which is JSON.
pub(super) fn scalar(text: &str) -> Option<Value> {
    if let Ok(whole) = text.parse::<i128>() {
        return Number::from_i128(whole).map(Value::Number);
    }
    let json = match text.parse::<f64>() {
        Ok(number) => format!("{number:?}"),
        Err(_) => text.to_ascii_lowercase(),
    };
    super::parse::parse(&json)
        .ok()
        .filter(|value| value.is_number() || value.is_boolean())
}
