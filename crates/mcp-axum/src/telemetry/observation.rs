//! One request, from its dispatch to its last byte.

use std::sync::{Arc, OnceLock};

use http::request::Parts;
use mcp_axum_protocol::{Revision, code};
use metrics::{Histogram, Label, SharedString, histogram};
use tokio::time::Instant;
use tracing::Span;
use tracing::field::display;

use super::Meters;
use crate::auth::Principal;
use crate::config::{Kind, Spec};
use crate::error::{CANCELLED, Error};
use crate::wire::{ClientAddress, Envelope, Outcome, SERVED, envelope};

/// How a request ended.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ending {
    pub(crate) outcome: &'static str,
    code: Option<i32>,
    /// Why the library refused or ended it.
    pub(crate) reason: Option<&'static str>,
}

impl Ending {
    pub(crate) const OK: Self = Self::plain("ok");
    pub(crate) const CANCELLED: Self = Self::plain(CANCELLED);

    pub(crate) const fn plain(outcome: &'static str) -> Self {
        Self {
            outcome,
            code: None,
            reason: None,
        }
    }

    pub(crate) fn of(result: &Result<Outcome, Error>) -> Self {
        match result {
            Ok(outcome) if outcome.is_tool_error() => Self::plain("tool_error"),
            Ok(outcome) if outcome.result_type() == "complete" => Self::OK,
            Ok(outcome) => Self::plain(outcome.result_type()),
            Err(error) => Self::failed(error),
        }
    }

    pub(crate) fn failed(error: &Error) -> Self {
        match error.reason() {
            Some(CANCELLED) => Self::plain(CANCELLED),
            reason => Self {
                outcome: "error",
                code: Some(error.code()),
                reason,
            },
        }
    }

    pub(crate) fn because(self, reason: Option<&'static str>) -> Self {
        Self { reason, ..self }
    }

    /// OpenTelemetry's `error.type`. A handler may pass on any code, so its own are one label.
    fn error_type(self) -> Option<SharedString> {
        match self.code {
            Some(
                code @ (code::PARSE_ERROR
                | code::INTERNAL_ERROR..=code::INVALID_REQUEST
                | code::UNSUPPORTED_REVISION..=code::HEADER_MISMATCH
                | code::UNAVAILABLE..=code::UNAUTHORIZED),
            ) => Some(code.to_string().into()),
            Some(_) => Some("_OTHER".into()),
            None => ["tool_error", CANCELLED]
                .contains(&self.outcome)
                .then_some(self.outcome.into()),
        }
    }
}

/// Records the duration and the audit event when it is dropped.
pub(crate) struct Observation {
    span: Span,
    started: Instant,
    method: Option<&'static str>,
    revision: Revision,
    entry: Option<Arc<Spec>>,
    meters: Arc<Meters>,
    principal: Option<Principal>,
    address: Option<ClientAddress>,
    ending: OnceLock<Ending>,
    pub(crate) is_preview: bool,
    pub(crate) is_step: bool,
}

impl Observation {
    pub(crate) fn start(
        envelope: &Envelope,
        principal: Option<Principal>,
        parts: &Parts,
        meters: &Arc<Meters>,
    ) -> Self {
        let (method, revision) = (
            envelope::standard_method(envelope.method()),
            envelope.revision(),
        );
        let span = super::span::open(method, envelope, parts);
        // A transport counts the requests of its own revisions, not all of which come here.
        if revision == SERVED {
            meters.requests().increment(1);
        }
        let address = tracing::enabled!(target: "mcp_axum::audit", tracing::Level::INFO)
            .then(|| ClientAddress::find(&parts.extensions))
            .flatten();
        Self {
            span,
            started: Instant::now(),
            method,
            revision,
            entry: None,
            meters: meters.clone(),
            principal,
            address,
            ending: OnceLock::new(),
            is_preview: false,
            is_step: false,
        }
    }

    pub(crate) fn started(&self) -> Instant {
        self.started
    }

    pub(crate) fn principal(&self) -> Option<&Principal> {
        self.principal.as_ref()
    }

    pub(crate) fn entry(&self) -> Option<&Spec> {
        self.entry.as_deref()
    }

    pub(crate) fn span(&self) -> &Span {
        &self.span
    }

    pub(crate) fn name(&mut self, envelope: &Envelope, entry: &Arc<Spec>) {
        if let Some(attribute) = name_attribute(entry.kind).filter(|_| !self.span.is_disabled()) {
            self.span.record(attribute, &*entry.name);
            self.span
                .record("otel.name", format!("{} {}", envelope.method(), entry.name));
        }
        self.entry = Some(entry.clone());
    }

    /// Where the histogram for this request's labels is kept, if it succeeds.
    fn usual_duration(&self) -> Option<&OnceLock<Histogram>> {
        match (&self.entry, self.method) {
            (Some(_), Some("completion/complete")) => None,
            (Some(entry), _) => Some(&entry.duration),
            (None, method) => self.meters.duration(method?),
        }
    }

    fn duration(&self, error_type: Option<SharedString>) -> Histogram {
        let method = match &self.entry {
            Some(entry) if entry.kind == Kind::Method => entry.name.clone().into(),
            _ => SharedString::from(self.method.unwrap_or("_OTHER")),
        };
        let name = self
            .entry
            .as_ref()
            .and_then(|entry| Some(Label::new(name_attribute(entry.kind)?, entry.label())));
        let error_type = error_type.map(|error_type| Label::new("error.type", error_type));
        let labels: Vec<_> = [
            Some(Label::new("mcp.method.name", method)),
            name,
            error_type,
        ]
        .into_iter()
        .flatten()
        .collect();
        histogram!("mcp.server.operation.duration", labels)
    }

    /// The first ending counts.
    pub(crate) fn end(&self, ending: Ending) {
        self.ending.get_or_init(|| ending);
    }
}

/// The audit event for the end of a task, whose call was recorded when it was answered.
pub(crate) fn task_ended(who: Option<&Principal>, tool: Option<&str>, ending: Ending) {
    tracing::info!(
        target: "mcp_axum::audit",
        issuer = who.map(Principal::issuer),
        subject = who.map(Principal::subject),
        machine = who.is_some_and(Principal::is_machine).then_some(true),
        client = who.and_then(Principal::client),
        tenant = who.and_then(Principal::tenant),
        name = tool,
        outcome = ending.outcome,
        code = ending.code,
        reason = ending.reason,
        "mcp task",
    );
}

pub(super) fn name_attribute(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Tool => Some("gen_ai.tool.name"),
        Kind::Prompt => Some("gen_ai.prompt.name"),
        _ => None,
    }
}

impl Drop for Observation {
    fn drop(&mut self) {
        let ending = self.ending.get().copied().unwrap_or(Ending::CANCELLED);
        let (elapsed, error_type) = (self.started.elapsed(), ending.error_type());
        if let Some(reason) = ending.reason.filter(|reason| *reason != CANCELLED) {
            super::count_refusal(reason);
        }

        if let Some(code) = ending.code {
            self.span.record("rpc.response.status_code", display(code));
        }
        if let Some(error_type) = &error_type {
            self.span
                .record("error.type", &**error_type)
                .record("otel.status_code", "ERROR");
        }
        match self.usual_duration().filter(|_| error_type.is_none()) {
            Some(known) => known.get_or_init(|| self.duration(None)).record(elapsed),
            None => self.duration(error_type).record(elapsed),
        }

        let who = self.principal.as_ref();
        tracing::info!(
            target: "mcp_axum::audit",
            parent: &self.span,
            issuer = who.map(Principal::issuer),
            subject = who.map(Principal::subject),
            machine = who.is_some_and(Principal::is_machine).then_some(true),
            client = who.and_then(Principal::client),
            tenant = who.and_then(Principal::tenant),
            address = self.address.map(|address| display(address.0)),
            method = self.method.unwrap_or("_OTHER"),
            name = self.entry.as_ref().map(|entry| &*entry.name),
            revision = self.revision.as_str(),
            preview = self.is_preview.then_some(true),
            step = self.is_step.then_some(true),
            outcome = ending.outcome,
            code = ending.code,
            reason = ending.reason,
            duration_ms = crate::util::clock::millis(elapsed),
            "mcp request",
        );
    }
}
