//! Errors to HTTP responses, and the app's own error responses back to errors.

use axum::BoxError;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use mcp_axum_protocol::{code, on_one_line};

use super::retry_advice::{retry_after, whole_seconds};
use super::{Delivery, Error, Retry};
use crate::util::response::json_response;

const MAX_ERROR_BODY: usize = 1024 * 1024;

impl Error {
    /// Reads the meaning of any axum error response.
    ///
    /// A 403 with an `insufficient_scope` challenge stays an HTTP challenge, and so does a 401 for
    /// a caller who has not signed in. A 5xx becomes an internal error whose text goes only to the
    /// log. The text of any other status becomes a tool error.
    pub fn from_response(response: impl IntoResponse) -> Self {
        let (mut head, body) = response.into_response().into_parts();
        if let Some(error) = head.extensions.remove::<Self>() {
            return error;
        }
        let status = head.status;
        // Error bodies are in memory. One that streams is described by its status alone.
        let bytes = axum::body::to_bytes(body, MAX_ERROR_BODY)
            .now_or_never()
            .and_then(Result::ok)
            .unwrap_or_default();
        let text = match String::from_utf8_lossy(&bytes).trim() {
            "" => status.to_string(),
            text => text.to_owned(),
        };
        let challenge = head.headers.remove(WWW_AUTHENTICATE);
        let asks_for_scope = |challenge: &HeaderValue| {
            challenge
                .to_str()
                .is_ok_and(|text| text.contains("insufficient_scope"))
        };
        match (status, challenge) {
            (StatusCode::UNAUTHORIZED, challenge) => {
                let challenge = challenge.unwrap_or(HeaderValue::from_static("Bearer"));
                let mut error = Self::refusal("unauthenticated", status, code::UNAUTHORIZED, text);
                // RFC 9470 asks for a stronger sign-in, which a client can do.
                error.0.is_apps_401 = !(challenge.to_str())
                    .is_ok_and(|it| it.contains("insufficient_user_authentication"));
                error.with_challenge(challenge)
            }
            (StatusCode::FORBIDDEN, Some(challenge)) if asks_for_scope(&challenge) => {
                Self::refusal("insufficient_scope", status, code::FORBIDDEN, text)
                    .with_challenge(challenge)
            }
            (StatusCode::TOO_MANY_REQUESTS, _) => Self::try_later(
                status,
                text.trim_end_matches('.'),
                retry_after(&head.headers),
            ),
            (StatusCode::REQUEST_TIMEOUT, _) => {
                let cause = format!("The call ran out of time ({text})");
                Self::maybe_done(status, &cause, None)
            }
            _ if status.is_server_error() => Self::internal(format_args!("{status}: {text}")),
            _ => Self::readable(status, text),
        }
    }

    /// For a caller who has signed in. To challenge them for the app's own 401 would send their
    /// client round sign-in for ever.
    pub(crate) fn for_known_caller(self) -> Self {
        match self.0.is_apps_401 {
            true => self.without_challenge(),
            false => self,
        }
    }

    /// The same refusal as a tool error, which starts no sign-in.
    pub(crate) fn without_challenge(self) -> Self {
        if self.0.challenge.is_none() {
            return self;
        }
        let text = format!("The app refused this call, and signing in again will not help: {self}");
        Self::readable(self.0.status, text)
    }

    /// Changes all that a client reads: the message, and `data` as JSON text.
    pub(crate) fn map_text(mut self, change: impl Fn(&str) -> String) -> Self {
        self.0.message = change(&self.0.message);
        let data = self.0.data.take().map(|data| change(&data.to_string()));
        self.0.data = data.and_then(|data| serde_json::from_str(&data).ok());
        self
    }

    /// Reads the response with which the app's own login turned a request away.
    pub(crate) fn login_refused(response: Response) -> Self {
        let status = response.status();
        let mut error = Self::from_response(response);
        match status.as_u16() {
            // A client can follow no redirect to a login page, and a missing header is no login.
            ..=399 => return Self::not_signed_in(),
            400 | 404 | 422 => {
                return Self::from_response((StatusCode::UNAUTHORIZED, error.0.message));
            }
            403 => error.0.code = code::FORBIDDEN,
            _ => {}
        }
        error.0.reason.get_or_insert("login");
        error
    }

    /// Recovers the error of an operation layer.
    pub(crate) fn from_layer(error: BoxError) -> Self {
        match error.downcast::<Self>() {
            Ok(error) => *error,
            Err(error) if error.is::<tower::timeout::error::Elapsed>() => Self::new(
                Delivery::InBand,
                StatusCode::GATEWAY_TIMEOUT,
                code::LIMIT_EXCEEDED,
                "the call timed out",
            )
            .with_retry(Retry::UNSAFE),
            Err(error) if error.is::<tower::load_shed::error::Overloaded>() => {
                Self::not_now("overloaded", "the server is overloaded")
            }
            Err(error) => Self::internal(error),
        }
    }

    /// The HTTP response to an MCP request whose id is this JSON text. Only a refusal keeps its
    /// status. Any other error has 200.
    pub fn to_response(&self, id: Option<&str>) -> Response {
        let mut response = self.with_status(id);
        if self.0.delivery != Delivery::Status {
            *response.status_mut() = StatusCode::OK;
        }
        response
    }

    /// The JSON-RPC message. `id` is JSON text, and one that could not be read is left out, as
    /// the specification asks.
    pub fn to_message(&self, id: Option<&str>) -> String {
        let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
        let error = self.to_rpc();
        on_one_line(format!(r#"{{"jsonrpc":"2.0",{id}"error":{error}}}"#))
    }

    /// The reply with the error's own status.
    pub(crate) fn with_status(&self, id: Option<&str>) -> Response {
        let mut response = json_response(self.to_message(id).into());
        *response.status_mut() = self.0.status;
        if let Some(challenge) = &self.0.challenge {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, challenge.clone());
        }
        if let Some(delay) = self.retry_after() {
            response
                .headers_mut()
                .insert(RETRY_AFTER, whole_seconds(delay).into());
        }
        response
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut response = self.with_status(None);
        response.extensions_mut().insert(self);
        response
    }
}
