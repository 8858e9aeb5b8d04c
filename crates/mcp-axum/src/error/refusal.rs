//! The errors with which the library refuses or ends a request.

use std::fmt::Display;
use std::time::Duration;

use http::{HeaderValue, StatusCode};
use mcp_axum_protocol::{Revision, code};
use serde_json::{Value, json};

use super::{Challenge, Delivery, Error, Retry, name_a_store};

/// The reason of [`Error::cancelled`].
pub(crate) const CANCELLED: &str = "cancelled";

const SOON: Duration = Duration::from_secs(1);

impl Error {
    /// The caller lacks one of `scopes`. The client gets a 403 that lets it ask for them all.
    pub fn insufficient_scope<I>(scopes: I) -> Self
    where
        I: IntoIterator,
        I::Item: AsRef<str>,
    {
        let scopes = Challenge::scope_list(scopes);
        let message = format!("the token lacks a scope; this needs: {scopes}");
        Self::refusal(
            "insufficient_scope",
            StatusCode::FORBIDDEN,
            code::FORBIDDEN,
            message,
        )
        .with_challenge(
            Challenge::new()
                .param("error", "insufficient_scope")
                .param("scope", &scopes)
                .finish(),
        )
    }

    /// An error that keeps its HTTP status in an MCP reply too. The metric `mcp.server.refusals`
    /// counts it under `reason`.
    pub fn refusal(
        reason: &'static str,
        status: StatusCode,
        code: i32,
        message: impl Into<String>,
    ) -> Self {
        Self::new(Delivery::Status, status, code, message).with_reason(reason)
    }

    pub(super) fn with_challenge(mut self, challenge: HeaderValue) -> Self {
        self.0.challenge = Some(challenge);
        self
    }

    pub(crate) fn unauthenticated(scopes: &[String]) -> Self {
        Self::refusal(
            "unauthenticated",
            StatusCode::UNAUTHORIZED,
            code::UNAUTHORIZED,
            "a bearer token is required",
        )
        .with_challenge(
            Challenge::new()
                .param("scope", &Challenge::scope_list(scopes))
                .finish(),
        )
    }

    pub(crate) fn not_signed_in() -> Self {
        Self::unauthenticated(&[])
            .with_message("the request has no credentials that this app accepts")
    }

    /// `sent` is the part of the request that seems to name its caller.
    pub(crate) fn no_principal(sent: impl Display) -> Self {
        let message = format!(
            "the request has {sent} but no principal, so it would share idempotency keys, tasks and handles with other users; \
             the server must name its callers with `.login(…)`, ahead of any idempotency layer, or say that they are `.anonymous()`"
        );
        Self::refusal(
            "no_principal",
            StatusCode::FORBIDDEN,
            code::FORBIDDEN,
            message,
        )
    }

    pub(crate) fn route_names_no_scope() -> Self {
        let message = "this route names no scope, so no token may write to it; \
             the server must give its `bearer_layer()` a `.scope(…)`, or say `.any_signed_in_caller()`";
        Self::refusal(
            "unscoped_route",
            StatusCode::FORBIDDEN,
            code::FORBIDDEN,
            message,
        )
    }

    /// `feature` must remember something across a restart, and the builder was given no store.
    pub(crate) fn needs_a_store(feature: &str) -> Self {
        let (status, message) = (StatusCode::INTERNAL_SERVER_ERROR, name_a_store(feature));
        Self::new(Delivery::InBand, status, code::INTERNAL_ERROR, &message).with_detail(message)
    }

    pub(crate) fn invalid_token(cause: &str) -> Self {
        Self::unauthorized("invalid_token", cause)
    }

    pub(crate) fn invalid_proof(cause: &str) -> Self {
        Self::unauthorized("invalid_dpop_proof", cause)
    }

    fn unauthorized(error: &'static str, cause: &str) -> Self {
        let challenge = Challenge::new()
            .param("error", error)
            .param("error_description", cause);
        Self::refusal(error, StatusCode::UNAUTHORIZED, code::UNAUTHORIZED, cause)
            .with_challenge(challenge.finish())
    }

    /// Nothing was written, so it can be sent again.
    pub(crate) fn token_expired() -> Self {
        Self::invalid_token("the token expired; send the request again with a new one")
    }

    /// The token expired while a call that may write was running.
    pub(crate) fn token_expired_in_write(has_key: bool) -> Self {
        Self::invalid_token(match has_key {
            true => "the token expired, and the work goes on; with a new token, the same idempotency key gives its result",
            false => "the token expired during the call; its work may or may not have taken effect, so check before you repeat it",
        })
        .with_retry(Retry::UNSAFE)
    }

    pub(crate) fn bad_authorization(cause: &str) -> Self {
        Self::refusal(
            "invalid_token",
            StatusCode::BAD_REQUEST,
            code::UNAUTHORIZED,
            cause,
        )
        .with_challenge(
            Challenge::new()
                .param("error", "invalid_request")
                .param("error_description", cause)
                .finish(),
        )
    }

    pub(crate) fn malformed(code: i32, message: impl Into<String>) -> Self {
        Self::refusal("malformed", StatusCode::BAD_REQUEST, code, message)
    }

    pub(crate) fn bad_params(message: impl Into<String>) -> Self {
        Self::malformed(code::INVALID_PARAMS, message)
    }

    /// A tool error for input that was turned down before any work, so it uses up no key.
    pub(crate) fn refused_input(message: impl Into<String>) -> Self {
        Self::readable(StatusCode::BAD_REQUEST, message)
    }

    /// Well-formed parameters that name something which does not exist for this caller.
    pub(crate) fn unknown(message: impl Into<String>) -> Self {
        Self::new(
            Delivery::InBand,
            StatusCode::NOT_FOUND,
            code::INVALID_PARAMS,
            message,
        )
        .with_reason("unknown")
    }

    pub(crate) fn unknown_resource(uri: &str) -> Self {
        Self::unknown("resource not found").with_data(json!({"uri": uri}))
    }

    pub(crate) fn unknown_method(method: &str) -> Self {
        Self::refusal(
            "unknown",
            StatusCode::NOT_FOUND,
            code::METHOD_NOT_FOUND,
            format!("unknown method: {method}"),
        )
    }

    pub(crate) fn header_mismatch(message: impl Into<String>) -> Self {
        Self::refusal(
            "header_mismatch",
            StatusCode::BAD_REQUEST,
            code::HEADER_MISMATCH,
            message,
        )
    }

    /// The request names a revision that is not among those `served`. `conflict` says where else
    /// it names another than in its header.
    pub fn unsupported_revision(
        requested: &str,
        served: &[Revision],
        conflict: Option<&str>,
    ) -> Self {
        let requested: String = requested.chars().take(64).collect();
        let served: Vec<_> = served.iter().map(|revision| revision.as_str()).collect();
        let cause = match conflict {
            Some(other) => {
                format!("the MCP-Protocol-Version header says `{requested}`, but {other}")
            }
            None => format!("revision `{requested}` is not supported"),
        };
        let message = format!("{cause}; this server speaks {}", served.join(", "));
        let (status, code) = (StatusCode::BAD_REQUEST, code::UNSUPPORTED_REVISION);
        match served.contains(&&*requested) {
            // Such a request lacks the `_meta` of that revision.
            true => Self::bad_params(message),
            false => Self::refusal("unsupported_revision", status, code, message),
        }
        .with_data(json!({"supported": served, "requested": requested}))
    }

    pub(crate) fn missing_capability(required: Value) -> Self {
        let message =
            format!("this request needs client capabilities that were not declared: {required}");
        Self::refusal(
            "missing_capability",
            StatusCode::BAD_REQUEST,
            code::MISSING_CAPABILITY,
            message,
        )
        .with_data(json!({"requiredCapabilities": required}))
    }

    /// A request that passed `limit`, which is the name of its setter.
    pub fn over_limit(status: StatusCode, limit: &'static str, value: impl Display) -> Self {
        Self::refusal(
            limit,
            status,
            code::LIMIT_EXCEEDED,
            format!("passed the {limit} limit of {value}"),
        )
        .with_data(json!({"limit": limit}))
    }

    /// A quota that is used up for now.
    pub(crate) fn over_quota(status: StatusCode, limit: &'static str, value: impl Display) -> Self {
        Self::over_limit(status, limit, value).with_retry(Retry::after(SOON))
    }

    /// A call that passed `limit` after it started.
    pub(crate) fn cut_off(limit: &'static str, value: impl Display) -> Self {
        let mut error = Self::over_limit(StatusCode::INTERNAL_SERVER_ERROR, limit, value);
        error.0.delivery = Delivery::InBand;
        error
    }

    /// The server cannot start the work now.
    pub(crate) fn not_now(reason: &'static str, cause: &str) -> Self {
        Self::refusal(
            reason,
            StatusCode::SERVICE_UNAVAILABLE,
            code::UNAVAILABLE,
            format!("{cause}; retry shortly"),
        )
        .with_retry(Retry::after(SOON))
    }

    /// The server is shutting down, and nothing was done.
    pub fn shutting_down() -> Self {
        Self::not_now("shutting_down", "the server is shutting down")
    }

    pub(crate) fn stopped_by_shutdown() -> Self {
        let message = "the server shut down before the work finished";
        Self::new(
            Delivery::InBand,
            StatusCode::SERVICE_UNAVAILABLE,
            code::UNAVAILABLE,
            message,
        )
        .with_reason("drain_time")
        .with_retry(Retry::UNSAFE)
    }

    pub(crate) fn task_lost() -> Self {
        let message = "the server instance that ran this task stopped before the task finished; its work may or may not have taken effect";
        Self::new(
            Delivery::InBand,
            StatusCode::INTERNAL_SERVER_ERROR,
            code::INTERNAL_ERROR,
            message,
        )
        .with_retry(Retry::UNSAFE)
    }

    /// The store stayed full when a task's result was to be stored.
    pub(crate) fn result_not_kept() -> Self {
        let message = "the task finished, but the server's store had no room for its result; its work may have taken effect";
        let status = StatusCode::INTERNAL_SERVER_ERROR;
        Self::new(Delivery::InBand, status, code::UNAVAILABLE, message).with_retry(Retry::UNSAFE)
    }

    pub(crate) fn too_heavy(limit: usize) -> Self {
        let limit = format_args!("{limit} bytes once parsed; send fewer or flatter values");
        Self::over_limit(StatusCode::PAYLOAD_TOO_LARGE, "json_memory", limit)
    }

    pub(crate) fn revoked() -> Self {
        Self::invalid_token("the token has been revoked; sign in again")
    }

    /// The store failed a handler that may already have acted.
    pub(crate) fn interrupted_by_store(cause: &Self) -> Self {
        let message =
            "the server's store failed during the call; its work may or may not have taken effect";
        let status = StatusCode::INTERNAL_SERVER_ERROR;
        Self::new(Delivery::InBand, status, code::UNAVAILABLE, message)
            .with_reason("store_unavailable")
            .with_retry(Retry::UNSAFE)
            .with_detail(format_args!("{cause:?}"))
    }

    /// The caller no longer wants the result, so nobody reads this but the telemetry.
    pub(crate) fn cancelled() -> Self {
        Self::new(
            Delivery::InBand,
            StatusCode::REQUEST_TIMEOUT,
            code::INTERNAL_ERROR,
            "cancelled",
        )
        .with_reason(CANCELLED)
    }

    pub(crate) fn panicked() -> Self {
        Self::internal("a handler, layer or predicate panicked")
    }

    /// An extractor or service was used without the layer that feeds it.
    pub(crate) fn missing_layer(what: &str, fix: &str) -> Self {
        let mut error = Self::internal(format_args!("{what} is not available here: {fix}"));
        error.0.delivery = Delivery::Status;
        error
    }
}
