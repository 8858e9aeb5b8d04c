//! One error type for handlers, layers and the router, with public and internal text kept apart.

mod build;
mod challenge;
mod refusal;
mod response;
mod retry_advice;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{HeaderValue, StatusCode};
use mcp_axum_protocol::{ToolResult, code};
use serde_json::{Value, json};

pub use build::BuildError;
pub(crate) use build::name_a_store;
pub(crate) use challenge::Challenge;
pub(crate) use refusal::CANCELLED;
pub(crate) use retry_advice::{Effect, Retry};

/// The longest message sent to a client, since messages can quote its input.
const MAX_MESSAGE_BYTES: usize = 8 * 1024;

/// Why an operation failed.
///
/// It is an `IntoResponse`, so a handler that returns it also serves a REST route, and it keeps
/// its meaning when your own error type wraps it and calls `into_response`.
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    delivery: Delivery,
    status: StatusCode,
    code: i32,
    message: String,
    data: Option<Value>,
    challenge: Option<HeaderValue>,
    /// Whether it is a 401 of the app's own, which says nothing of the endpoint's token.
    is_apps_401: bool,
    retry: Option<Retry>,
    /// The label under which a refusal is counted.
    reason: Option<&'static str>,
    detail: Option<Arc<Detail>>,
}

/// How an error reaches an MCP client. A REST client always gets its status.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Delivery {
    /// As a tool result that the model reads, or as `InBand` for any other method.
    ToolError,
    /// As a JSON-RPC error with status 200.
    InBand,
    /// As a JSON-RPC error with the error's own status.
    Status,
}

struct Detail {
    text: String,
    logged: AtomicBool,
}

impl Error {
    pub(crate) fn new(
        delivery: Delivery,
        status: StatusCode,
        code: i32,
        message: impl Into<String>,
    ) -> Self {
        let mut message = message.into();
        if message.len() > MAX_MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
            message.push('…');
        }
        Self(Box::new(Inner {
            delivery,
            status,
            code,
            message,
            data: None,
            challenge: None,
            is_apps_401: false,
            retry: None,
            reason: None,
            detail: None,
        }))
    }

    pub(crate) fn readable(status: StatusCode, message: impl Into<String>) -> Self {
        Self::new(Delivery::ToolError, status, code::INVALID_PARAMS, message)
    }

    /// The request cannot be done as asked. From a tool, the model reads `message` as a tool
    /// error. On a REST route it is a 422.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::readable(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    /// There is no such `noun`, as in "order not found". See also
    /// [`Principal::own`](crate::Principal::own).
    pub fn not_found(noun: &str) -> Self {
        Self::readable(StatusCode::NOT_FOUND, format!("{noun} not found"))
    }

    /// The server failed. `detail` goes to the log, and the client sees "internal error".
    pub fn internal(detail: impl fmt::Display) -> Self {
        Self::new(
            Delivery::InBand,
            StatusCode::INTERNAL_SERVER_ERROR,
            code::INTERNAL_ERROR,
            "internal error",
        )
        .with_detail(detail)
    }

    /// A JSON-RPC error with a code of your own, which should lie outside -32768 to -32000.
    pub fn rpc(code: i32, message: impl Into<String>) -> Self {
        Self::new(Delivery::InBand, StatusCode::BAD_REQUEST, code, message)
    }

    /// Sets the `data` of the JSON-RPC error.
    #[must_use]
    pub fn with_data(mut self, data: Value) -> Self {
        self.0.data = Some(data);
        self
    }

    /// The HTTP status that a REST route answers with.
    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    /// The JSON-RPC error code.
    pub fn code(&self) -> i32 {
        self.0.code
    }

    /// The text that the client sees.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The cause that goes to the log, and that no client sees.
    pub fn detail(&self) -> Option<&str> {
        self.0.detail.as_ref().map(|detail| &*detail.text)
    }

    /// The `data` of the JSON-RPC error.
    pub fn data(&self) -> Option<&Value> {
        self.0.data.as_ref()
    }

    /// Tells the client that nothing was done, and to try again after `delay`.
    #[must_use]
    pub fn with_retry_after(self, delay: Duration) -> Self {
        self.with_retry(Retry::after(delay))
    }

    /// How long the client is told to wait before it tries again.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry.and_then(|retry| retry.after)
    }

    pub(crate) fn with_detail(mut self, detail: impl fmt::Display) -> Self {
        self.0.detail = Some(Arc::new(Detail {
            text: detail.to_string(),
            logged: AtomicBool::new(false),
        }));
        self
    }

    /// Replaces the JSON-RPC error code.
    #[must_use]
    pub fn with_code(mut self, code: i32) -> Self {
        self.0.code = code;
        self
    }

    pub(crate) fn with_message(mut self, message: &str) -> Self {
        message.clone_into(&mut self.0.message);
        self
    }

    pub(crate) fn with_reason(mut self, reason: &'static str) -> Self {
        self.0.reason = Some(reason);
        self
    }

    pub(crate) fn with_retry(mut self, retry: Retry) -> Self {
        self.0.retry = Some(retry);
        self
    }

    pub(crate) fn delivery(&self) -> Delivery {
        self.0.delivery
    }

    /// Whether [`rpc`](Self::rpc) made it.
    pub(crate) fn is_custom(&self) -> bool {
        self.0.delivery == Delivery::InBand && self.0.status == StatusCode::BAD_REQUEST
    }

    pub(crate) fn is_cancellation(&self) -> bool {
        self.0.reason == Some(CANCELLED)
    }

    pub(crate) fn reason(&self) -> Option<&'static str> {
        self.0.reason
    }

    /// What the error says of the work's effect, if it says anything.
    pub(crate) fn effect(&self) -> Option<Effect> {
        self.0.retry.map(|retry| retry.effect)
    }

    /// Logs the internal detail, once, however many forms the error takes on its way out.
    pub(crate) fn log_detail(&self) {
        if let Some(detail) = &self.0.detail
            && !detail.logged.swap(true, Ordering::Relaxed)
        {
            match self.reason() {
                // An outage gives every call this error.
                Some("store_unavailable") => crate::util::repeats::log_repeated(
                    tracing::Level::ERROR,
                    "the server's store is unavailable",
                    &detail.text,
                ),
                _ => tracing::error!(detail = detail.text.as_str(), "{}", self.0.message),
            }
        }
    }

    /// The `error` member of a JSON-RPC reply.
    pub(crate) fn to_rpc(&self) -> Value {
        self.log_detail();
        let mut error = json!({"code": self.0.code, "message": self.0.message});
        let mut data = self.0.data.clone();
        if let Some(retry) = self.0.retry
            && let Value::Object(data) = data.get_or_insert_with(|| json!({}))
        {
            data.insert("retry".to_owned(), retry.to_json());
        }
        if let Some(data) = data {
            error["data"] = data;
        }
        error
    }

    /// An error with the code, message and data that [`to_rpc`](Self::to_rpc) wrote.
    pub(crate) fn from_rpc(error: &Value) -> Self {
        let code = error["code"].as_i64().and_then(|code| code.try_into().ok());
        let mut rebuilt = Self::rpc(
            code.unwrap_or(code::INTERNAL_ERROR),
            error["message"].as_str().unwrap_or_default(),
        );
        rebuilt.0.data = error.get("data").cloned();
        rebuilt
    }

    /// The tool result for an error that the model should read, or else the error itself.
    pub(crate) fn into_tool_result(self) -> Result<ToolResult, Self> {
        if self.0.delivery != Delivery::ToolError {
            return Err(self);
        }
        self.log_detail();
        let result = ToolResult::error(self.0.message);
        Ok(match self.0.retry {
            Some(retry) => result.meta("mcp-axum/retry", retry.to_json()),
            None => result,
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("status", &self.0.status)
            .field("code", &self.0.code)
            .field("message", &self.0.message)
            .field("detail", &self.detail())
            .finish_non_exhaustive()
    }
}

impl std::error::Error for Error {}

impl From<std::convert::Infallible> for Error {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}
