use axum::{Json, Router};
use mcp_axum::{Mcp, McpRouter, Tool};
use mcp_axum_legacy::Legacy;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Person {
    name: String,
}

async fn greet(Json(person): Json<Person>) -> String {
    format!("Hello, {}!", person.name)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let tools = McpRouter::new().tool(Tool::new("greet", "Greet someone by name.", greet));
    let mcp = Mcp::builder("hello", "1.0.0")
        .legacy(Legacy::v2025()) // most editors speak a 2025 revision
        .build(tools)?;
    let app = Router::new().merge(mcp.router());

    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("MCP is at http://127.0.0.1:3000/mcp");
    Ok(axum::serve(listener, app).await?)
}
