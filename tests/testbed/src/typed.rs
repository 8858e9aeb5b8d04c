//! Tools with arguments of the kinds that models and proxies get wrong.

use axum::Json;
use mcp_axum::{McpRouter, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) fn router() -> McpRouter {
    let typed = async |arguments: Json<Typed>| arguments;
    let routed = async |Json(Routed { user_id })| user_id;
    McpRouter::new()
        .tool(Tool::new("typed", "Return the parsed arguments.", typed).read_only())
        .tool(Tool::new("user_header", "Return the user.", routed).read_only())
}

#[derive(Deserialize, JsonSchema)]
struct Routed {
    #[schemars(extend("x-mcp-header" = "user_id"))]
    user_id: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Typed {
    n: Option<i64>,
    ratio: Option<f64>,
    flag: Option<bool>,
    user_id: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default = "ten")]
    limit: u32,
    point: Option<(f64, f64)>,
    shape: Option<Shape>,
}

fn ten() -> u32 {
    10
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Shape {
    Circle { radius: f64 },
    Square { side: f64 },
}
