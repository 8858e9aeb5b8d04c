//! The entries of lists.

use serde_json::json;

use super::remove_newer;
use crate::Revision::{self, V2025_03_26, V2025_06_18, V2025_11_25};
use crate::json::Object;

const DESCRIPTIVE: [(&str, Revision); 3] = [
    ("title", V2025_06_18),
    ("_meta", V2025_06_18),
    ("icons", V2025_11_25),
];

pub(super) fn tool(tool: &mut Object, revision: Revision) {
    // The title was one of the annotations.
    if let Some(title) = tool
        .get::<String>("title")
        .filter(|_| revision == V2025_03_26)
    {
        tool.edit("annotations", |hints| hints.set("title", &title));
    }
    remove_newer(tool, revision, &DESCRIPTIVE);
    remove_newer(
        tool,
        revision,
        &[("annotations", V2025_03_26), ("outputSchema", V2025_06_18)],
    );
    // Structured content had to be an object. Any other result is still there as text.
    let output = tool.get::<Object>("outputSchema");
    if !output.is_some_and(|schema| schema.is("type", "object")) {
        tool.remove("outputSchema");
    }
    tool.edit("inputSchema", schema);
    tool.edit("outputSchema", schema);
}

/// The schema of a property had to be an object, never `true` or `false`.
fn schema(schema: &mut Object) {
    let Some(mut properties) = schema.get::<Object>("properties") else {
        return;
    };
    let mut edited = false;
    for name in properties.keys() {
        if let Some(allows) = properties.get::<bool>(&name) {
            properties.set(
                &name,
                if allows {
                    json!({})
                } else {
                    json!({"not": {}})
                },
            );
            edited = true;
        }
    }
    if edited {
        schema.set("properties", properties);
    }
}

pub(super) fn prompt(prompt: &mut Object, revision: Revision) {
    remove_newer(prompt, revision, &DESCRIPTIVE);
    prompt.edit("arguments", |argument| {
        remove_newer(argument, revision, &DESCRIPTIVE)
    });
}

pub(super) fn resource(resource: &mut Object, revision: Revision) {
    remove_newer(resource, revision, &DESCRIPTIVE);
    resource.edit("annotations", |annotations| {
        remove_newer(annotations, revision, &[("lastModified", V2025_06_18)]);
    });
}
