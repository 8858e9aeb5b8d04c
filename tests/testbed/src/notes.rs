//! Resources that can be subscribed to, and the tool that updates them.

use axum::Json;
use mcp_axum::{Error, McpRouter, Notifier, Resource, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) fn router() -> McpRouter {
    let note = Resource::new(
        "test://notes/{id}{?lang,page}",
        "note",
        async |note: Json<Note>| note,
    );
    McpRouter::new()
        .resource(note.description("Its own variables."))
        .tool(Tool::new("touch", "Publish a resource update.", touch))
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Note {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    lang: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Touch {
    uri: String,
}

async fn touch(notifier: Notifier, Json(Touch { uri }): Json<Touch>) -> Result<(), Error> {
    notifier.resource_updated(&uri)
}
