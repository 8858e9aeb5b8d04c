//! The default that can stand in for a required argument.

use serde_json::{Map, Value, json};

use crate::schema::{Validator, target_in};

/// Generators write a blank default, or one that the schema refuses, where there is none.
pub(super) fn usable_default(schema: &Value, definitions: &Map<String, Value>) -> Option<Value> {
    let extended = schema["allOf"].as_array().into_iter().flatten();
    let named = |it: &Value| target_in(&it["$ref"], definitions);
    let mut parts = [schema].into_iter().chain(extended);
    let default = parts.find_map(|it| it.get("default").or_else(|| named(it)?.get("default")))?;
    if default.is_null() || default == "" || *default == json!([]) || *default == json!({}) {
        return None;
    }
    let validator = Validator::given(&json!({"allOf": [schema], "$defs": definitions})).ok()?;
    // The default of a list is often written as its one item.
    [default.clone(), json!([default])]
        .into_iter()
        .find(|it| validator.check(it).is_ok())
}
