//! tower-mcp at its fastest: JSON replies, no authentication, and a router built once.

#[path = "../../../testbed/src/catalogue.rs"]
mod catalogue;

use std::time::Duration;

use common::{Echo, Sleep};
use tower_mcp::transport::http::SubscriptionLimits;
use tower_mcp::{CallToolResult, HttpTransport, McpRouter, ToolBuilder};

fn router() -> McpRouter {
    let echo = ToolBuilder::new("echo")
        .description("Return the text.")
        .handler(|echo: Echo| async { Ok(CallToolResult::text(echo.text)) });
    let later = ToolBuilder::new("echo_later")
        .description("Return the text, after a yield.")
        .handler(|echo: Echo| async {
            tokio::task::yield_now().await;
            Ok(CallToolResult::text(echo.text))
        });
    let sleep = ToolBuilder::new("sleep")
        .description("Wait in silence.")
        .handler(|sleep: Sleep| async move {
            tokio::time::sleep(Duration::from_millis(sleep.ms)).await;
            Ok(CallToolResult::text("Slept."))
        });
    let router = McpRouter::new()
        .server_info("tower-mcp", "1.0.0")
        .tool(echo.build())
        .tool(later.build())
        .tool(sleep.build());
    catalogue::fillers(common::filler_count()).fold(router, |router, (name, description)| {
        let search = |search: catalogue::Search| async move {
            Ok(CallToolResult::text(format!("{search:?}")))
        };
        router.tool(
            ToolBuilder::new(name)
                .description(description)
                .handler(search)
                .build(),
        )
    })
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let limits = SubscriptionLimits::default()
        .max_active(50_000)
        .max_active_per_principal(50_000);
    let json = HttpTransport::new(router())
        .subscription_limits(limits)
        .into_router_at("/mcp");
    common::serve(
        json.merge(
            HttpTransport::new(router())
                .sse_responses(true)
                .into_router_at("/sse"),
        ),
    )
    .await
}
