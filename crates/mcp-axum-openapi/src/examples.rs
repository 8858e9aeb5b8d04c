//! A parameter's examples, which show a model the form of its value.

use serde_json::Value;

use crate::error::Fault;
use crate::node::Node;
use crate::schema::{Schema, Schemas, has_type, retyped};

const MOST_EXAMPLES: usize = 16;

/// The longest list of choices that is still an example, and no second copy of them.
const MOST_CHOICES: usize = 8;

/// Gives `schema` the examples of the parameter and its media type, or else those of its own node.
pub(crate) fn add<'d>(
    schema: &mut Schema,
    holders: [&Node<'d>; 2],
    schemas: &mut Schemas<'d>,
) -> Result<(), Fault> {
    let mut found: Vec<_> = holders.into_iter().flat_map(written).collect();
    if found.is_empty()
        && let Some(node) = holders[1].get("schema")
    {
        let parts = schemas.parts(&node)?;
        found.extend(
            parts
                .iter()
                .find_map(|it| it.get("example"))
                .map(|it| it.value),
        );
    }
    let mut examples = Vec::new();
    for example in found.into_iter().take(MOST_EXAMPLES) {
        schemas.budget.spend_on(example, holders[0])?;
        let example = as_argument(example, schema);
        if !examples.contains(&example) && !repeats_choices(&example, schema) {
            examples.push(example);
        }
    }
    if examples.is_empty() {
        return Ok(());
    }
    // A form's fields are arguments of their own.
    let fields = schema
        .get_mut("properties")
        .filter(|_| holders[0].text("in") == Some("querystring"));
    for (name, field) in fields.and_then(Value::as_object_mut).into_iter().flatten() {
        if let Some(example) = examples.iter().find_map(|it| it.get(name)) {
            field["examples"] = vec![example.clone()].into();
        }
    }
    schema.insert("examples".to_owned(), examples.into());
    Ok(())
}

/// An example that cannot be read, such as one in another file, is not worth the tool.
fn written<'d>(holder: &Node<'d>) -> Vec<&'d Value> {
    let of_object = |(_, example): (_, Node<'d>)| {
        let example = example.followed().ok()?;
        match example.value {
            Value::Object(_) => example
                .get("dataValue")
                .or(example.get("value"))
                .map(|it| it.value),
            bare => Some(bare),
        }
    };
    let named = holder
        .members("examples")
        .unwrap_or_default()
        .into_iter()
        .filter_map(of_object);
    let listed = holder.list("examples").unwrap_or_default();
    let bare = holder.get("example").into_iter().chain(listed);
    let bare = bare.filter_map(|it| Some(it.followed().ok()?.value));
    bare.chain(named).filter(|it| !it.is_null()).collect()
}

/// Authors often give the value as the URL has it: `5` for a string, or `a,b` for a list.
fn as_argument(example: &Value, schema: &Schema) -> Value {
    let items = schema.get("items").and_then(Value::as_object);
    let item = |it: Value| items.map_or(it.clone(), |items| as_argument(&it, items));
    match example {
        Value::Array(all) => all.iter().cloned().map(item).collect(),
        Value::String(text) if has_type(schema, "array") => match serde_json::from_str(text) {
            Ok(Value::Array(all)) => all.into_iter().map(item).collect(),
            _ => text.split(',').map(|it| item(it.trim().into())).collect(),
        },
        _ if has_type(schema, "array") => vec![item(example.clone())].into(),
        _ => schema
            .get("type")
            .and_then(|types| retyped(example, types))
            .unwrap_or_else(|| example.clone()),
    }
}

fn repeats_choices(example: &Value, schema: &Schema) -> bool {
    let has_choices = schema.get("items").is_some_and(|it| it["enum"].is_array());
    has_choices
        && example
            .as_array()
            .is_some_and(|all| all.len() > MOST_CHOICES)
}
