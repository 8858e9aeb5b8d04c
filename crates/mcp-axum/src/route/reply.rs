//! From a route's response to a tool's result.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use http::header::{CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use http::response::Parts;
use http::{HeaderMap, HeaderName, StatusCode, Uri};
use http_body_util::BodyExt;
use mcp_axum_protocol::{Content, ResourceContents, ToolResult, escape_line_breaks};

use super::body::{essence, is_json};
use super::redirect;
use super::tool::RouteTool;
use super::withhold::{Redactor, SentCredentials};

use crate::call::Call;
use crate::error::Error;
use crate::wire::{Outcome, frame};

/// Far more of a failure's text than a message holds, so that a credential is seen whole.
const FAILURE_BYTES: usize = 256 * 1024;

/// A tool's request to its route, with what is needed to read the reply. It is an extension of
/// that request.
pub(super) struct RouteCall {
    pub(super) target: Arc<RouteTool>,
    /// Kept only if a redirect could mean success.
    uri: Option<Uri>,
    credentials: SentCredentials,
    /// Set if the transaction was to commit inside the app's middleware.
    pub(super) committed: OnceLock<Result<Outcome, Error>>,
}

impl RouteCall {
    pub(super) fn new(target: Arc<RouteTool>, request: &Request, fixed: &[String]) -> Self {
        let RouteTool { app, plan, .. } = &*target;
        let has_credentials =
            app.adds_credentials() || !plan.nested.fixed.is_empty() || plan.uri.has_query;
        Self {
            uri: (plan.redirects_when_done || !plan.method.is_safe())
                .then(|| request.uri().clone()),
            credentials: match has_credentials {
                true => SentCredentials::of(request, plan, fixed),
                false => SentCredentials::default(),
            },
            committed: OnceLock::new(),
            target,
        }
    }

    pub(super) fn outcome(
        &self,
        head: &Parts,
        mut bytes: Vec<u8>,
        call: &Call,
    ) -> Result<Outcome, Error> {
        let filter = Redactor {
            rules: self.target.rules(call),
            credentials: &self.credentials,
        };
        if bytes.starts_with(BYTE_ORDER_MARK) && !is_file(head) {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        let result = match head.status {
            status if status.is_success() => success(head, bytes, &filter, call),
            status if status.is_redirection() => self.redirect(head, bytes, &filter, call)?,
            _ => return Err(self.failure(head, bytes, &filter, call)),
        };
        if call
            .spec
            .as_ref()
            .is_some_and(|spec| spec.describes_output())
        {
            call.check_output(&result)?;
        }
        Ok(result.into())
    }

    #[inline(never)]
    fn redirect(
        &self,
        head: &Parts,
        bytes: Vec<u8>,
        filter: &Redactor<'_>,
        call: &Call,
    ) -> Result<ToolResult, Error> {
        let (status, location) = (head.status, header(&head.headers, LOCATION));
        let target = location
            .as_ref()
            .map(|it| format!(" to {}", filter.text(it)));
        let report = format!(
            "The app answered {status}, a redirect{} that was not followed. {}",
            target.unwrap_or_default(),
            String::from_utf8_lossy(&filter.bytes(bytes)),
        );
        let report = report[..report.floor_char_boundary(16 * 1024)].trim_end();
        let RouteTool { app, plan, .. } = &*self.target;
        let may_be_done = self
            .uri
            .as_ref()
            .zip(location)
            .is_some_and(|(uri, location)| {
                !redirect::is_refusal(&location, uri.path(), app.login_pages())
            });
        match status {
            StatusCode::SEE_OTHER if may_be_done => Ok(ToolResult::text(format!("Done. {report}"))),
            StatusCode::FOUND if may_be_done && plan.redirects_when_done => {
                Ok(ToolResult::text(format!("Done. {report}")))
            }
            // Apps answer so after a form, and also for a page that has moved.
            StatusCode::FOUND if may_be_done && !call.unit().has_transacted() => Err(
                Error::maybe_done(status, report.trim_end_matches('.'), None),
            ),
            _ => Err(Error::readable(status, report)),
        }
    }

    #[inline(never)]
    fn failure(&self, head: &Parts, bytes: Vec<u8>, filter: &Redactor<'_>, call: &Call) -> Error {
        let is_ours = head.extensions.get::<Error>().is_some();
        let response = Response::from_parts(head.clone(), Body::from(filter.bytes(bytes)));
        let error = Error::from_response(response).map_text(|text| filter.text(text).into_owned());
        let settings = &call.runtime.settings;
        // A challenge sends the client to get a token, so it is passed on only where one could help.
        let judges_token =
            self.target.app.passes("authorization") && head.headers.contains_key(WWW_AUTHENTICATE);
        let a_token_helps = match head.status {
            StatusCode::UNAUTHORIZED if settings.policy.authenticates => {
                settings.scopes.takes_tokens() && call.principal.is_none()
            }
            StatusCode::UNAUTHORIZED => judges_token,
            StatusCode::FORBIDDEN => is_ours || judges_token,
            status if status.is_server_error() && call.unit().is_transactional() => {
                tracing::warn!(
                    tool = call.envelope.name(),
                    "a route failed with its transaction open; if the app's middleware writes on the way out, put `route::commit` inside it"
                );
                return error;
            }
            _ => return error,
        };
        if a_token_helps {
            error
        } else {
            error.without_challenge()
        }
    }
}

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Whether the body is a file, whose first bytes are part of it.
fn is_file(head: &Parts) -> bool {
    !is_text(&essence(
        &header(&head.headers, CONTENT_TYPE).unwrap_or_default(),
    ))
}

fn success(head: &Parts, mut bytes: Vec<u8>, filter: &Redactor<'_>, call: &Call) -> ToolResult {
    let media_type = header(&head.headers, CONTENT_TYPE).unwrap_or_default();
    let media_type = essence(&media_type);
    if is_text(&media_type) || str::from_utf8(&bytes).is_ok() {
        bytes = filter.success(bytes);
    }
    if bytes.is_empty() {
        return ToolResult::text(match header(&head.headers, LOCATION) {
            Some(location) => format!("Done. It is at {}", filter.text(&location)),
            None => "Done.".to_owned(),
        });
    }
    if is_json(&media_type) {
        bytes = on_one_line(bytes);
    }
    content(media_type, bytes, call)
}

/// JSON with no white space around it and no line break in it. Structured content is sent so, and
/// an older client gets it as a second text unless the first is the same.
fn on_one_line(mut json: Vec<u8>) -> Vec<u8> {
    let has_layout =
        json.trim_ascii().len() < json.len() || memchr::memchr2(b'\n', b'\r', &json).is_some();
    if has_layout && serde_json::from_slice::<serde::de::IgnoredAny>(&json).is_ok() {
        let (mut in_string, mut is_escaped) = (false, false);
        json.retain(|&byte| {
            in_string ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            in_string || !byte.is_ascii_whitespace()
        });
    }
    escape_line_breaks(&json).unwrap_or(json)
}

/// A success must fit `result_size`. Of any other body, the start is enough.
pub(super) async fn read_body(
    status: StatusCode,
    body: &mut Body,
    call: &Call,
) -> Result<Vec<u8>, Error> {
    if !status.is_success() {
        let start = Box::pin(read_past(body, FAILURE_BYTES));
        return Ok(start.await.unwrap_or_default());
    }
    let bytes = read_past(body, call.limits.result_size).await?;
    frame::check_size(bytes.len(), call.limits.result_size)?;
    Ok(bytes)
}

/// Reads to the end, or until it has more than `limit` bytes.
async fn read_past(body: &mut Body, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    while bytes.len() <= limit
        && let Some(frame) = body.frame().await
    {
        if let Ok(data) = frame.map_err(Error::internal)?.into_data() {
            if bytes.is_empty() && body.is_end_stream() && data.len() <= limit {
                return Ok(data.into());
            }
            let room = limit.saturating_add(1) - bytes.len();
            bytes.extend_from_slice(&data[..data.len().min(room)]);
        }
        // A body that is always ready must not keep the call's deadline from firing.
        tokio::task::coop::consume_budget().await;
    }
    Ok(bytes)
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<Cow<'_, str>> {
    Some(String::from_utf8_lossy(headers.get(name)?.as_bytes()))
}

fn is_text(media_type: &str) -> bool {
    let endings = ["json", "jsonl", "/xml", "+xml", "yaml", "urlencoded"];
    endings.iter().any(|ending| media_type.ends_with(ending))
        || media_type.is_empty()
        || media_type.starts_with("text/")
}

#[inline(never)]
fn content(media_type: Cow<'_, str>, bytes: Vec<u8>, call: &Call) -> ToolResult {
    let bytes = match is_text(&media_type) {
        true => match String::from_utf8(bytes) {
            Ok(text) if is_json(&media_type) => {
                let json = serde_json::from_str(&text).ok();
                let mut result = ToolResult::text(text);
                result.structured_content = json;
                return result;
            }
            Ok(text) => return ToolResult::text(text),
            Err(error) => error.into_bytes(),
        },
        false => bytes,
    };
    let tool = call.envelope.name().unwrap_or_default();
    ToolResult::new([match media_type.split('/').next() {
        Some("image") => Content::image(bytes, media_type),
        Some("audio") => Content::audio(bytes, media_type),
        Some("") => Content::resource(format!("reply:///{tool}"), ResourceContents::blob(bytes)),
        _ => Content::resource(
            format!("reply:///{tool}"),
            ResourceContents::blob(bytes).mime_type(media_type),
        ),
    }])
}
