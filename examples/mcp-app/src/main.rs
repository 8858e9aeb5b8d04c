//! A tool whose result a host shows as a chart, through the MCP Apps extension.
//!
//! `cargo run -p mcp-app` serves `http://127.0.0.1:3000/mcp`, or another address given as its
//! argument. A host without the extension gets the same result as text.

use std::collections::BTreeMap;

use axum::Json;
use mcp_axum::apps::View;
use mcp_axum::{BuildError, Mcp, McpRouter, Tool};
use mcp_axum_legacy::Legacy;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
struct Text {
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Counts {
    /// How often each word occurs.
    words: BTreeMap<String, usize>,
}

async fn count_words(Json(Text { text }): Json<Text>) -> Json<Counts> {
    let mut words = BTreeMap::new();
    for word in text.split_whitespace() {
        *words.entry(word.to_lowercase()).or_default() += 1;
    }
    Json(Counts { words })
}

fn endpoint() -> Result<Mcp, BuildError> {
    let chart = View::new("ui://words/chart.html", include_str!("chart.html")).border(true);
    let tool = Tool::new("count_words", "Count each word of a text.", count_words);
    Mcp::builder("words", "1.0.0")
        // Most hosts that show views speak a 2025 revision.
        .legacy(Legacy::v2025())
        .build(McpRouter::new().tool(tool.read_only().view(chart)))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1);
    let address = address.as_deref().unwrap_or("127.0.0.1:3000");
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on http://{}/mcp", listener.local_addr()?);
    Ok(axum::serve(listener, endpoint()?.router::<()>()).await?)
}

#[cfg(test)]
mod tests {
    use mcp_axum::testing::TestClient;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_host_finds_the_view_from_the_tool_and_gets_its_data() {
        let host = TestClient::new(&endpoint().unwrap());
        let list = host.request("tools/list", json!({})).await;
        let uri = &list.result()["tools"][0]["_meta"]["ui"]["resourceUri"];
        let view = host.read(uri.as_str().unwrap()).await;
        assert_eq!(
            view.result()["contents"][0]["mimeType"],
            "text/html;profile=mcp-app"
        );
        assert!(view.text().starts_with("<!doctype html>"));

        let counted = host.call("count_words", json!({"text": "To be to"})).await;
        assert_eq!(*counted.structured(), json!({"words": {"be": 1, "to": 2}}));
    }
}
