//! A tool's part in an MCP App.

use std::sync::Arc;

use mcp_axum_protocol::Content;
use serde_json::{Value, json};

use super::Tool;
use crate::config::View;

impl<S: Clone + Send + Sync + 'static> Tool<S> {
    /// Has a host show the tool's results in `view`, which is served as a resource. Tools can
    /// share a view. A caller who sees one of them sees it, and needs the scopes that all need.
    ///
    /// Other clients read the result's text. A result with only structured content gets that as
    /// its text.
    pub fn view(mut self, view: View) -> Self {
        self.ui()["resourceUri"] = view.uri.as_str().into();
        self.0.spec.view = Some(view);
        let handler = self.0.handler;
        self.0.handler = Arc::new(move |invocation, state| {
            let running = handler(invocation, state);
            Box::pin(async move {
                let mut outcome = running.await?;
                if let Some(result) = outcome.tool_result_mut()
                    && result.content.is_empty()
                    && let Some(json) = &result.structured_content
                {
                    result.content.push(Content::text(json.get()));
                }
                Ok(outcome)
            })
        });
        self
    }

    /// Keeps the tool from the model, for views to call. It is listed only to hosts that declare
    /// Apps, and search does not find it.
    pub fn app_only(mut self) -> Self {
        self.ui()["visibility"] = json!(["app"]);
        self
    }

    /// Tells hosts not to let views call the tool.
    pub fn model_only(mut self) -> Self {
        self.ui()["visibility"] = json!(["model"]);
        self
    }

    fn ui(&mut self) -> &mut Value {
        let ui = &mut self.0.spec.listing["_meta"]["ui"];
        if !ui.is_object() {
            *ui = json!({});
        }
        ui
    }
}
