//! From a route's response to a tool's result.

use std::sync::{Arc, OnceLock};

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use http::header::{LOCATION, WWW_AUTHENTICATE};
use http::response::Parts;
use http::{StatusCode, Uri};
use http_body_util::BodyExt;
use mcp_axum_protocol::ToolResult;

use super::body::is_json;
use super::content::{self, header, is_text, media_type};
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

pub(super) enum Success {
    /// Withheld from, and shaped.
    Body(Vec<u8>),
    Redirect(String),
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

    fn redactor(&self, call: &Call) -> Redactor<'_> {
        Redactor {
            rules: self.target.rules(call),
            credentials: &self.credentials,
        }
    }

    pub(super) fn outcome(
        &self,
        head: &Parts,
        bytes: Vec<u8>,
        call: &Call,
    ) -> Result<Outcome, Error> {
        let (redactor, media_type) = (self.redactor(call), media_type(head));
        let result = match self.read(head, &media_type, bytes, call)? {
            Success::Body(bytes) => content::result(head, media_type, bytes, &redactor, call),
            Success::Redirect(report) => ToolResult::text(format!("Done. {report}")),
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

    /// Credentials are withheld before shaping, while each field is still where its schema has it.
    pub(super) fn read(
        &self,
        head: &Parts,
        media_type: &str,
        mut bytes: Vec<u8>,
        call: &Call,
    ) -> Result<Success, Error> {
        let (redactor, shape) = (self.redactor(call), &self.target.shape);
        if bytes.starts_with(BYTE_ORDER_MARK) && is_text(media_type) {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        if !head.status.is_success() {
            let bytes = shape.omit_from_error(bytes);
            return match head.status.is_redirection() {
                true => self
                    .redirect(head, bytes, &redactor, call)
                    .map(Success::Redirect),
                false => Err(self.failure(head, bytes, &redactor, call)),
            };
        }
        if is_text(media_type) || str::from_utf8(&bytes).is_ok() {
            bytes = redactor.success(bytes);
        }
        // JSON under another type is shaped too, so that a wrong header shows no omitted field.
        if shape.changes_anything()
            && (is_json(media_type)
                || matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'[')))
        {
            match call.reading(bytes.len(), || shape.apply(&bytes)) {
                Ok(shaped) => bytes = shaped,
                // Text such as `[error] taken` has no fields. Broken JSON may have one that is left out.
                Err(error)
                    if media_type.contains("json")
                        || (bytes.contains(&b'{') && bytes.contains(&b'"')) =>
                {
                    return Err(Error::internal(format_args!(
                        "a route's reply cannot be shaped: {error}"
                    )));
                }
                Err(_) => {}
            }
        }
        Ok(Success::Body(bytes))
    }

    /// Gives a report, if the redirect means success.
    #[inline(never)]
    fn redirect(
        &self,
        head: &Parts,
        bytes: Vec<u8>,
        redactor: &Redactor<'_>,
        call: &Call,
    ) -> Result<String, Error> {
        let (status, location) = (head.status, header(&head.headers, LOCATION));
        let target = location
            .as_ref()
            .map(|it| format!(" to {}", redactor.text(it)));
        let report = format!(
            "The app answered {status}, a redirect{} that was not followed. {}",
            target.unwrap_or_default(),
            String::from_utf8_lossy(&redactor.bytes(bytes)),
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
            StatusCode::SEE_OTHER if may_be_done => Ok(report.to_owned()),
            StatusCode::FOUND if may_be_done && plan.redirects_when_done => Ok(report.to_owned()),
            // Apps answer so after a form, and also for a page that has moved.
            StatusCode::FOUND if may_be_done && !call.unit().has_transacted() => Err(
                Error::maybe_done(status, report.trim_end_matches('.'), None),
            ),
            _ => Err(Error::readable(status, report)),
        }
    }

    #[inline(never)]
    fn failure(&self, head: &Parts, bytes: Vec<u8>, redactor: &Redactor<'_>, call: &Call) -> Error {
        let is_ours = head.extensions.get::<Error>().is_some();
        let response = Response::from_parts(head.clone(), Body::from(redactor.bytes(bytes)));
        let error =
            Error::from_response(response).map_text(|text| redactor.text(text).into_owned());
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
