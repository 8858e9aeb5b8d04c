use mcp_axum_protocol::meta::SUBSCRIPTION_ID;
use serde::Serialize;

use super::json::{EVENT_BYTES, append, start_member, write_event};

const START: &str = r#"{"jsonrpc":"2.0","method":""#;
const BETWEEN: &str = r#"","params":"#;

/// A message to the client that needs no answer, such as a progress report.
#[derive(Debug, Clone)]
pub struct Notification {
    method: &'static str,
    /// The JSON text of an object.
    params: String,
    progress: Option<f64>,
}

impl Notification {
    /// A notification whose `params` serialize to an object.
    ///
    /// # Panics
    ///
    /// If they do not.
    pub fn new(method: &'static str, params: &impl Serialize) -> Self {
        let params = serde_json::to_string(params).ok();
        let params = params.filter(|json| json.starts_with('{'));
        Self {
            method,
            params: params.expect("a notification's parameters are an object"),
            progress: None,
        }
    }

    /// `token` is JSON text, so that it is echoed exactly as it was written.
    pub(crate) fn of_progress(token: &str, done: f64, report: &impl Serialize) -> Self {
        let mut notification = Self::new("notifications/progress", report);
        notification.params.pop();
        (notification.params).extend([r#","progressToken":"#, token, "}"]);
        notification.progress = Some(done);
        notification
    }

    /// Its method, such as `notifications/progress`.
    pub fn method(&self) -> &'static str {
        self.method
    }

    /// Its `params`, as JSON text.
    pub fn params(&self) -> &str {
        &self.params
    }

    /// How far the call has come, if this is a progress report.
    pub fn progress(&self) -> Option<f64> {
        self.progress
    }

    /// The whole JSON-RPC message.
    pub fn to_message(&self) -> String {
        [START, self.method, BETWEEN, &self.params, "}"].concat()
    }

    /// The bytes that it takes on a call's stream.
    pub(crate) fn size(&self) -> usize {
        EVENT_BYTES + START.len() + self.method.len() + BETWEEN.len() + self.params.len() + 1
    }

    /// `subscription` is the id of the request that it belongs to, as JSON text.
    pub(crate) fn write_event(&self, buffer: &mut Vec<u8>, subscription: Option<&str>) {
        let mut message = self.to_message().into_bytes();
        if let Some(id) = subscription {
            message.truncate(message.len() - 2);
            start_member(&mut message, "_meta");
            append(&mut message, &["{\"", SUBSCRIPTION_ID, "\":", id, "}}}"]);
        }
        write_event(buffer, &message);
    }
}
