//! Content blocks, and the results that hold them.

use mcp_axum::operation::Outcome;
use mcp_axum::{Content, ToolResult};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Revision::{self, V2025_03_26, V2025_06_18};

pub(super) fn adapt(outcome: &mut Outcome, revision: Revision) -> serde_json::Result<()> {
    if let Some(result) = outcome.tool_result_mut() {
        structured_content(result, revision);
    }
    if revision < V2025_06_18 {
        for content in outcome
            .content_mut()
            .filter(|it| it.as_bare_text().is_none())
        {
            edit(content, |json| block(json, revision))?;
        }
        for contents in outcome.resource_contents_mut() {
            contents.clear_meta();
        }
    }
    Ok(())
}

/// It had to be an object, and before 2025-06-18 there was none. The client still gets it as text.
fn structured_content(result: &mut ToolResult, revision: Revision) {
    let is_allowed = |json: &str| json.starts_with('{') && revision >= V2025_06_18;
    let Some(json) = result
        .structured_content
        .take_if(|json| !is_allowed(json.get()))
    else {
        return;
    };
    let mut texts = result.content.iter().filter_map(Content::as_text);
    // A first part's structured content only repeats its text and its note.
    let is_part = result.meta.contains_key("mcp-axum/part");
    if !is_part && !texts.any(|text| text.trim() == json.get()) {
        result.content.push(Content::text(json.get()));
    }
}

fn edit<T: Serialize + DeserializeOwned>(
    item: &mut T,
    change: impl FnOnce(&mut Value),
) -> serde_json::Result<()> {
    let mut json = serde_json::to_value(&*item)?;
    change(&mut json);
    *item = serde_json::from_value(json)?;
    Ok(())
}

fn remove(object: Option<&mut Value>, member: &str) {
    object
        .and_then(Value::as_object_mut)
        .map(|members| members.remove(member));
}

/// For a revision before 2025-06-18. A client fails the whole result on a type that it does not
/// know, so such a block becomes text.
pub(super) fn block(block: &mut Value, revision: Revision) {
    if let Value::Array(blocks) = block {
        return blocks.iter_mut().for_each(|one| self::block(one, revision));
    }
    let member = |key: &str| block[key].as_str().unwrap_or_default();
    let words = match member("type") {
        "resource_link" => Some(format!("{}: {}", member("name"), member("uri"))),
        "audio" if revision < V2025_03_26 => Some(format!(
            "(Audio of type {} is left out: revision {revision} cannot carry it.)",
            member("mimeType")
        )),
        _ => None,
    };
    if let Some(words) = words {
        let annotations = block.get_mut("annotations").map(Value::take);
        *block = json!({"type": "text", "text": words});
        if let Some(annotations) = annotations {
            block["annotations"] = annotations;
        }
    }
    remove(Some(block), "_meta");
    remove(block.get_mut("annotations"), "lastModified");
    remove(block.get_mut("resource"), "_meta");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_part_is_sent_once() {
        let structured = json!({"items": [1], "mcp-axum/more": "A note."});
        let mut result = ToolResult::json(&structured)
            .unwrap()
            .meta("mcp-axum/part", json!({"number": 1}));
        result.content = vec![Content::text(r#"{"items":[1]}"#), Content::text("A note.")];
        structured_content(&mut result, V2025_03_26);
        assert!(result.structured_content.is_none());
        assert_eq!(result.content.len(), 2);
    }
}
