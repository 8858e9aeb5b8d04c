//! A call that is run and rolled back.

use mcp_axum_protocol::{Content, ToolResult};
use serde_json::{Value, json};

use crate::schema::fold;

const ARGUMENT: &str = "preview";

/// Says whether the call is a [preview](crate::Tool::with_preview). It is an extractor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Preview(pub bool);

pub(crate) fn add_preview_argument(schema: &mut Value) -> Result<(), String> {
    if crate::schema::properties(schema).any(|(name, _)| fold(name) == ARGUMENT) {
        return Err(format!(
            "`with_preview` adds the `{ARGUMENT}` argument, so rename that field"
        ));
    }
    schema["properties"][ARGUMENT] = json!({
        "type": "boolean",
        "description": "Set to true to see the result with nothing changed.",
    });
    Ok(())
}

/// Takes the argument out, however it is spelled: one that was missed would make a real call. The
/// error is a fault of the arguments.
pub(crate) fn take_preview(arguments: &mut Value) -> Result<bool, String> {
    let mut given = Vec::new();
    if let Some(members) = arguments.as_object_mut() {
        members.retain(|name, value| {
            let is_it = fold(name) == ARGUMENT;
            given.extend(is_it.then(|| value.take()));
            !is_it
        });
    }
    given.iter().try_fold(false, |is_preview, value| {
        let text = value.as_str().map(|text| text.trim().to_ascii_lowercase());
        match (value, text.as_deref()) {
            (Value::Bool(true), _) | (_, Some("true")) => Ok(true),
            (Value::Bool(false) | Value::Null, _) | (_, Some("false")) => Ok(is_preview),
            _ => Err(format!("`{ARGUMENT}` must be true or false")),
        }
    })
}

/// The key in `_meta` of a preview's result.
pub(crate) const PREVIEWED: &str = "mcp-axum/preview";

pub(crate) fn mark_preview(result: &mut ToolResult) {
    let note =
        "This was a preview, and nothing was changed. Generated ids may differ in the real call.";
    result.content.push(Content::text(note));
    result.meta.insert(PREVIEWED.to_owned(), true.into());
}
