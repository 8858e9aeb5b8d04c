//! The extension's methods, and the checks that they share.

mod poll;
mod stream;
mod subscribe;

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::FromRequestParts;
use http::HeaderMap;
use http::request::Parts;
use mcp_axum::host::Checks;
use mcp_axum::{Envelope, Error, McpExtension, McpRouter, Principal, Revision};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::log::Start;
use crate::service::EventService;
use crate::subscriber::{CompiledType, Subscriber};
use crate::wire::{self, EventsError, Mode};

pub(crate) fn router(service: Arc<EventService>) -> McpRouter {
    let extension = McpExtension::new(wire::EXTENSION)
        .read_only()
        .method("events/list", list)
        .method("events/poll", poll::poll)
        .subscription("events/stream", stream::open)
        .method("events/subscribe", subscribe::subscribe)
        .method("events/unsubscribe", subscribe::unsubscribe);
    // Each event type says who may have it.
    let extension = match service.host.allows_anonymous() {
        true => extension.public(),
        false => extension.any_signed_in_caller(),
    };
    McpRouter::new().extension(extension).with_state(service)
}

/// The caller, headers and envelope of a request to one of these methods.
struct EventsRequest {
    service: Arc<EventService>,
    envelope: Envelope,
    headers: HeaderMap,
    who: Option<Principal>,
}

impl FromRequestParts<Arc<EventService>> for EventsRequest {
    type Rejection = Error;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<EventService>,
    ) -> Result<Self, Error> {
        service.start();
        Ok(Self {
            service: service.clone(),
            envelope: Envelope::from_request_parts(parts, service).await?,
            headers: std::mem::take(&mut parts.headers),
            who: parts.extensions.get().cloned(),
        })
    }
}

#[derive(Deserialize)]
struct EventParams {
    name: String,
    arguments: Option<Map<String, Value>>,
}

/// Where a subscriber asks to start.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Replay {
    cursor: Option<String>,
    max_age_ms: Option<f64>,
}

impl Replay {
    fn cursor(&self) -> Option<&str> {
        // Some clients send an empty cursor for none.
        let cursor = self.cursor.as_deref().map(str::trim);
        cursor.filter(|cursor| !cursor.is_empty())
    }

    fn max_age(&self) -> Result<Option<Duration>, Error> {
        match self.max_age_ms {
            Some(..0.0) => Err(Error::invalid("`maxAgeMs` cannot be negative")),
            age => Ok(age.map(wire::milliseconds)),
        }
    }
}

impl EventsRequest {
    fn offers(&self, mode: Mode) -> bool {
        match mode {
            Mode::Poll => true,
            // In older revisions a disconnect cancels nothing, so a stream would outlive its reader.
            Mode::Push => self.envelope.revision() >= Revision::V2026_07_28,
            Mode::Webhook => self.service.webhooks.is_some() && self.who.is_some(),
        }
    }

    /// Checks the name, headers, scopes, mode and arguments.
    fn identify(&self, params: &Value, mode: Mode) -> Result<Subscriber, Error> {
        let (EventParams { name, arguments }, who) = (wire::parse(params)?, self.who.as_ref());
        Checks::check_name(&self.envelope, &self.headers, &name)?;
        let kind = self.service.event_types.get(name.as_str());
        let kind = kind.filter(|kind| kind.checks.is_visible(who));
        let kind = kind.ok_or_else(|| EventsError::unknown_event(&name))?;
        kind.checks.authorize(who, wire::FORBIDDEN)?;
        if mode == Mode::Webhook && who.is_none() {
            return Err(EventsError::forbidden("a webhook needs an authenticated caller").into());
        }
        if !self.offers(mode) {
            return Err(EventsError::unsupported_mode(mode.name()).into());
        }
        self.subscriber(kind, arguments)
    }

    /// Checks the arguments alone.
    fn subscriber(
        &self,
        kind: &Arc<CompiledType>,
        arguments: Option<Map<String, Value>>,
    ) -> Result<Subscriber, Error> {
        let mut arguments = Value::Object(arguments.unwrap_or_default());
        let most = self.service.limits.arguments_size;
        if arguments.to_string().len() > most {
            let advice = "send shorter arguments";
            return Err(EventsError::over_limit("arguments_size", most as u64, advice).into());
        }
        (kind.checks).read(&self.envelope, &self.headers, &mut arguments)?;
        Subscriber::new(kind.clone(), self.who.clone(), arguments)
            .map_err(|error| Error::invalid(format!("Invalid arguments: {error}")))
    }

    /// As `identify`, then runs the app's access checks and resolves the cursor.
    async fn admit(&self, params: &Value, mode: Mode) -> Result<(Subscriber, Start), Error> {
        let subscriber = self.identify(params, mode)?;
        let replay: Replay = wire::parse(params)?;
        if !subscriber.is_allowed().await? {
            let reason = "this caller may not subscribe to this event with these arguments";
            return Err(EventsError::forbidden(reason).into());
        }
        self.service.host.note_subscriber(self.who.as_ref());
        let (log, streams) = (&self.service.log, &subscriber.streams);
        let start = log
            .start(streams, replay.cursor(), replay.max_age()?)
            .await?;
        Ok((subscriber, start))
    }
}

/// An app's event types are few, so they all fit on one page.
async fn list(request: EventsRequest, Json(params): Json<Value>) -> Result<Json<Value>, Error> {
    if !params["cursor"].is_null() && params["cursor"] != "" {
        return Err(Error::invalid(
            "the cursor is not one that this list gave out",
        ));
    }
    let modes = [Mode::Poll, Mode::Push, Mode::Webhook].into_iter();
    let modes = modes.filter(|mode| request.offers(*mode));
    let delivery: Vec<_> = modes.map(Mode::name).collect();
    let event_types = request.service.event_types.values();
    let visible = event_types.filter(|kind| kind.checks.is_visible(request.who.as_ref()));
    let describe = |kind: &Arc<CompiledType>| {
        json!({
            "name": kind.rules.name,
            "description": kind.rules.description,
            "delivery": delivery,
            "inputSchema": kind.checks.input_schema,
            "payloadSchema": kind.checks.payload_schema,
        })
    };
    Ok(Json(
        json!({"events": Value::from_iter(visible.map(describe))}),
    ))
}
