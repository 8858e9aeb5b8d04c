//! The three tools that search adds.

use axum::Json;
use mcp_axum_protocol::ToolResult;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::find;
use super::query::Ranker;
use crate::config::SearchRole;
use crate::dispatch::caller;
use crate::error::Error;
use crate::routing::{CallerCatalogue, Catalogue, Entry, McpRouter, Tool};

const USUAL_LIMIT: u32 = 5;
const MOST_FOUND: u32 = 100;

#[derive(Deserialize, JsonSchema)]
struct Wanted {
    /// What you want to do, in a few words, or the name of a tool.
    #[schemars(length(max = 4000))]
    query: String,
    /// The most tools to give. The default is 5, and no search gives more than 100.
    #[schemars(range(min = 1))]
    limit: Option<u32>,
}

/// `are_public` opens them to anonymous callers. What they lead to has its own access.
pub(super) fn router(ranker: Option<Ranker>, are_public: bool) -> McpRouter {
    let description = "Find tools by what they do. This server has more tools than it lists, so search before you conclude that it cannot do something. \
        Gives the best matches first, each with its input schema and, in `callWith`, the tool that calls it. Call one that has no `callWith` directly.";
    let handler =
        move |catalogue, allowed, Json(wanted)| search(ranker, catalogue, allowed, wanted);
    let search = Tool::new("search_tools", description, handler)
        .read_only()
        .open_world(false)
        .with_role(SearchRole::Searches);
    let read = calling(true, "It takes only tools that change nothing.").read_only();
    let write = calling(
        false,
        "It takes only tools that may change or delete something.",
    );
    [search, read, write.destructive(true)]
        .into_iter()
        .map(|tool| if are_public { tool.public() } else { tool })
        .fold(McpRouter::new(), McpRouter::tool)
}

fn calling(read_only: bool, targets: &str) -> Tool {
    let schema = json!({
        "type": "object",
        "properties": {
            "name": {"type": "string", "minLength": 1, "maxLength": 128, "description": "The name of the tool."},
            "arguments": {"type": "object", "additionalProperties": true, "description": "Its arguments, as its input schema has them."},
        },
        "required": ["name"],
        "additionalProperties": false,
    });
    let description = format!("Call a tool that `search_tools` found. {targets}");
    let never_run = async || Err::<(), _>(Error::internal("a call by name was not rerouted"));
    Tool::new(caller(read_only), description, never_run)
        .input_schema(schema)
        .with_role(SearchRole::Calls)
}

async fn search(
    ranker: Option<Ranker>,
    catalogue: Catalogue,
    allowed: CallerCatalogue,
    Wanted { query, limit }: Wanted,
) -> Result<ToolResult, Error> {
    let limit = limit.unwrap_or(USUAL_LIMIT).min(MOST_FOUND) as usize;
    let (own, shared) = (allowed.toolset().await?, catalogue.snapshot());
    let view = allowed.view(&shared, own.as_deref())?;
    let found = match &ranker {
        Some(ranker) => find::with_ranker(view, ranker, query, limit).await?,
        None => {
            find::index(&shared, own.as_ref()).await?;
            find::with_bm25(view, &query, limit)
        }
    };
    let tools: Vec<_> = found.iter().map(|tool| described(tool)).collect();
    ToolResult::json(&json!({"tools": tools})).map_err(Error::internal)
}

/// What a model needs to call the tool.
fn described(tool: &Entry) -> Value {
    let mut described = json!({"name": tool.spec.name, "inputSchema": tool.input_schema});
    for member in ["title", "description", "annotations"] {
        if let Some(value) = tool.spec.listing.get(member) {
            described[member] = value.clone();
        }
    }
    if tool.is_called_by_name() {
        described["callWith"] = caller(tool.read_only).into();
    }
    described
}
