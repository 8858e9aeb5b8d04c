//! The forms of 2025-06-18, which have no lists, no `oneOf`, and defaults for booleans only.

use mcp_axum::Error;
use mcp_axum_protocol::code;
use serde_json::Value;

use crate::Revision;
use crate::json::Object;

pub(super) fn simplify(mut schema: Object, revision: Revision) -> Result<Object, Error> {
    let required: Vec<String> = schema.get("required").unwrap_or_default();
    let mut fields: Object = schema.get("properties").unwrap_or_default();
    for name in fields.keys() {
        let is_list = fields
            .get::<Object>(&name)
            .is_some_and(|field| field.is("type", "array"));
        if !is_list {
            fields.edit(&name, field);
        } else if required.contains(&name) {
            let message = format!(
                "the call needs a list for `{name}`, and a form of revision {revision} cannot ask for one"
            );
            return Err(Error::rpc(code::MISSING_CAPABILITY, message));
        } else {
            fields.remove(&name);
        }
    }
    schema.set("properties", fields);
    Ok(schema)
}

fn field(field: &mut Object) {
    if !field.is("type", "boolean") {
        field.remove("default");
    }
    if let Some(choices) = field.get::<Vec<Value>>("oneOf") {
        let (values, titles): (Vec<_>, Vec<_>) = choices
            .iter()
            .map(|choice| {
                (
                    &choice["const"],
                    choice.get("title").unwrap_or(&choice["const"]),
                )
            })
            .unzip();
        field.remove("oneOf");
        field.set("enum", values);
        field.set("enumNames", titles);
    }
}
