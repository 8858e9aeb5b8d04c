//! rmcp at its fastest: no sessions, JSON replies, no authentication, and a catalogue built once.
//! `/session` has its default settings, which give a 2025 client a session and streamed replies.

#[path = "../../../testbed/src/catalogue.rs"]
mod catalogue;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use common::{Echo, Sleep};
use rmcp::handler::server::tool::{parse_json_object, schema_for_type};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};

#[derive(Clone)]
struct Server(Arc<HashMap<String, Tool>>);

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_tool_list_changed()
                .build(),
        )
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.0.get(name).cloned()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.0.values().cloned().collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let text = match &*request.name {
            "echo" => parse_json_object::<Echo>(arguments)?.text,
            "echo_later" => {
                tokio::task::yield_now().await;
                parse_json_object::<Echo>(arguments)?.text
            }
            "sleep" => {
                tokio::time::sleep(Duration::from_millis(
                    parse_json_object::<Sleep>(arguments)?.ms,
                ))
                .await;
                "Slept.".to_owned()
            }
            _ => format!("{:?}", parse_json_object::<catalogue::Search>(arguments)?),
        };
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let fillers = catalogue::fillers(common::filler_count()).map(|(name, description)| {
        Tool::new(name, description, schema_for_type::<catalogue::Search>())
    });
    let tools = [
        Tool::new("echo", "Return the text.", schema_for_type::<Echo>()),
        Tool::new(
            "echo_later",
            "Return the text, after a yield.",
            schema_for_type::<Echo>(),
        ),
        Tool::new("sleep", "Wait in silence.", schema_for_type::<Sleep>()),
    ];
    let server = Server(Arc::new(
        tools
            .into_iter()
            .chain(fillers)
            .map(|tool| (tool.name.to_string(), tool))
            .collect(),
    ));
    let service = |json| {
        let (server, config) = (
            server.clone(),
            StreamableHttpServerConfig::default()
                .with_legacy_session_mode(false)
                .with_json_response(json),
        );
        StreamableHttpService::new(
            move || Ok(server.clone()),
            Arc::new(NeverSessionManager::default()),
            config,
        )
    };
    let in_session = server.clone();
    let sessions = StreamableHttpService::new(
        move || Ok(in_session.clone()),
        Arc::new(LocalSessionManager::default()),
        StreamableHttpServerConfig::default(),
    );
    common::serve(
        axum::Router::new()
            .route_service("/session", sessions)
            .route_service("/mcp", service(true))
            .route_service("/sse", service(false)),
    )
    .await
}
