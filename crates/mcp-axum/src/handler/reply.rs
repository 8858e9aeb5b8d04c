use axum::Json;
use axum::response::IntoResponse;
use bytes::Bytes;
use http::StatusCode;
use mcp_axum_protocol::{Content, PromptMessage, PromptResult, ResourceContents, ToolResult};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::error::Error;
use crate::schema;

/// What a handler can return. `R` is the reply of its kind of operation.
///
/// | Handler of | `R` | Also |
/// |---|---|---|
/// | A tool or extension method | [`ToolResult`] | `String`, `&str`, `Json<T>`, [`Content`], `Vec<Content>`, `()`, `StatusCode` |
/// | A resource | `Vec<ResourceContents>` | `String`, `&str`, `Json<T>`, `Vec<u8>`, `Bytes`, [`ResourceContents`] |
/// | A prompt | [`PromptResult`] | `String`, `&str`, [`PromptMessage`], `Vec<PromptMessage>` |
/// | A completion | `Vec<String>` | |
///
/// Any of these can be in a `Result` whose error is `IntoResponse` (see
/// [`Error::from_response`]), or follow a `StatusCode` in a pair.
#[diagnostic::on_unimplemented(
    message = "an MCP handler cannot return `{Self}` here",
    label = "this handler's return type does not make a `{R}`",
    note = "return a `String`, a `Json<T>` or a `{R}`, alone or in a `Result` whose error is `IntoResponse`",
    note = "in `Json<T>`, `T` must derive `serde::Serialize` and `schemars::JsonSchema`",
    note = "`impl IntoResponse` hides the type that the schema comes from, so name the type",
    note = "to use an existing axum handler as it is, expose its route with `Tool::route` or `mcp-axum-openapi`"
)]
pub trait IntoReply<R>: Sized {
    /// Set it in a reply of your own that can hold a [`HandedOff`](crate::task::HandedOff), so
    /// that the client gets its task's id only once the hand-off is stored.
    const HANDS_OFF: bool = false;

    /// Makes the reply.
    fn into_reply(self) -> Result<R, Error>;

    /// The schema of a tool's structured content. A wrapper of your own can pass on that of
    /// `Json<T>`.
    fn output_schema() -> Option<Value> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl<R, T: IntoReply<R>, E: IntoResponse> IntoReply<R> for Result<T, E> {
    const HANDS_OFF: bool = T::HANDS_OFF;

    fn into_reply(self) -> Result<R, Error> {
        self.map_err(Error::from_response)?.into_reply()
    }

    fn output_schema() -> Option<Value> {
        T::output_schema()
    }
}

#[diagnostic::do_not_recommend]
impl<R, T: IntoReply<R> + IntoResponse> IntoReply<R> for (StatusCode, T) {
    fn into_reply(self) -> Result<R, Error> {
        if self.0.is_success() {
            self.1.into_reply()
        } else {
            Err(Error::from_response(self))
        }
    }

    fn output_schema() -> Option<Value> {
        T::output_schema()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> IntoReply<ToolResult> for Json<T> {
    fn into_reply(self) -> Result<ToolResult, Error> {
        ToolResult::json(&self.0).map_err(Error::internal)
    }

    fn output_schema() -> Option<Value> {
        schema::output::<T>()
    }
}

#[diagnostic::do_not_recommend]
impl IntoReply<ToolResult> for StatusCode {
    fn into_reply(self) -> Result<ToolResult, Error> {
        (self, ()).into_reply()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> IntoReply<Vec<ResourceContents>> for Json<T> {
    fn into_reply(self) -> Result<Vec<ResourceContents>, Error> {
        let text = serde_json::to_string(&self.0).map_err(Error::internal)?;
        Ok(vec![
            ResourceContents::text(text).mime_type("application/json"),
        ])
    }
}

macro_rules! replies {
    ($reply:ty: $($from:ty => $make:expr,)+) => {$(
        #[diagnostic::do_not_recommend]
        impl IntoReply<$reply> for $from {
            fn into_reply(self) -> Result<$reply, Error> {
                Ok($make(self))
            }
        }
    )+};
}

replies! { ToolResult:
    ToolResult => std::convert::identity,
    String => ToolResult::text,
    &'static str => ToolResult::text,
    Content => |block| ToolResult::new([block]),
    Vec<Content> => ToolResult::new,
    // Some model APIs reject a tool result with no content.
    () => |()| ToolResult::text("Done."),
}

replies! { Vec<ResourceContents>:
    Vec<ResourceContents> => std::convert::identity,
    ResourceContents => |contents| vec![contents],
    String => |text| vec![ResourceContents::text(text)],
    &'static str => |text| vec![ResourceContents::text(text)],
    Vec<u8> => |bytes| vec![ResourceContents::blob(bytes)],
    Bytes => |bytes| vec![ResourceContents::blob(bytes)],
}

replies! { PromptResult:
    PromptResult => std::convert::identity,
    PromptMessage => |message| PromptResult::new([message]),
    Vec<PromptMessage> => PromptResult::new,
    String => from_user,
    &'static str => from_user,
}

replies! { Vec<String>:
    Vec<String> => std::convert::identity,
}

fn from_user(text: impl Into<String>) -> PromptResult {
    PromptResult::new([PromptMessage::user(Content::text(text))])
}
