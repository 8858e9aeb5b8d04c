//! `events/subscribe` and `events/unsubscribe`.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use mcp_axum::Error;
use mcp_axum::host::Checks;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{EventParams, EventsRequest};
use crate::subscriber::Subscriber;
use crate::telemetry;
use crate::webhook::{DeliveryStatus, Secret, Webhooks};
use crate::wire::{self, EventsError, Mode};

const USUAL_LIFETIME: Duration = Duration::from_hours(1);
const SHORTEST_LIFETIME: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct SubscribeParams {
    delivery: WebhookParams,
}

#[derive(Deserialize)]
struct WebhookParams {
    mode: Option<String>,
    url: String,
    secret: Option<String>,
}

impl EventsRequest {
    fn webhooks(&self) -> Result<&Arc<Webhooks>, EventsError> {
        let webhooks = self.service.webhooks.as_ref();
        webhooks.ok_or_else(|| EventsError::unsupported_mode(Mode::Webhook.name()))
    }
}

pub(super) async fn subscribe(
    request: EventsRequest,
    Json(params): Json<Value>,
) -> Result<Json<Value>, Error> {
    let (subscriber, start) = request.admit(&params, Mode::Webhook).await?;
    let (webhooks, SubscribeParams { delivery }) = (request.webhooks()?, wire::parse(&params)?);
    if let Some(mode) = delivery.mode.filter(|mode| mode != Mode::Webhook.name()) {
        return Err(EventsError::unsupported_mode(&mode).into());
    }
    let secret = Secret::parse(&delivery.secret.unwrap_or_default())?;
    let address = webhooks.address(&subscriber, &delivery.url)?;
    let lifetime = match params.get("ttlMs") {
        None => USUAL_LIFETIME,
        // No token stands behind a stored subscription, so none is granted for ever.
        Some(Value::Null) => Duration::MAX,
        Some(asked) => (asked.as_f64().map(wire::milliseconds))
            .ok_or_else(|| Error::invalid("`ttlMs` must be a number, or `null`"))?,
    };
    let lifetime = lifetime.max(SHORTEST_LIFETIME);
    let granted = webhooks
        .subscribe(&subscriber, &address, secret, lifetime, start.position)
        .await?;
    let truncated = (granted.before.as_ref()).map_or(start.truncated, |status| status.has_missed);
    if truncated {
        telemetry::gap(subscriber.name(), Mode::Webhook);
    }
    let mut result = json!({
        "id": address.key.id(),
        "refreshBefore": wire::timestamp(granted.expires_at_ms),
        "cursor": start.cursors.at(granted.position),
        "truncated": truncated,
    });
    if let Some(status) = granted.before {
        result["deliveryStatus"] = delivery_status(&status);
    }
    Ok(Json(result))
}

fn delivery_status(status: &DeliveryStatus) -> Value {
    let mut shown = json!({
        "active": !status.is_suspended,
        "lastDeliveryAt": status.delivered_at_ms.map(wire::timestamp),
        "lastError": status.failure.map(|(failure, _)| failure.name()),
    });
    if let Some((_, since_ms)) = status.failure {
        shown["failedSince"] = wire::timestamp(since_ms).into();
    }
    shown
}

pub(super) async fn unsubscribe(
    request: EventsRequest,
    Json(params): Json<Value>,
) -> Result<Json<Value>, Error> {
    let end = async |subscriber: Subscriber| {
        let (webhooks, SubscribeParams { delivery }) = (request.webhooks()?, wire::parse(&params)?);
        let address = webhooks.address(&subscriber, &delivery.url)?;
        webhooks.unsubscribe(&address.key).await
    };
    let refusal = match request.identify(&params, Mode::Webhook) {
        Ok(subscriber) => match end(subscriber).await? {
            true => return Ok(Json(json!({}))),
            false => return Err(EventsError::unknown_subscription().into()),
        },
        Err(refusal) => refusal,
    };
    // A caller who has lost its access can still end what it began, and learns nothing else.
    let EventParams { name, arguments } = wire::parse(&params)?;
    Checks::check_name(&request.envelope, &request.headers, &name)?;
    let kind = request.service.event_types.get(name.as_str());
    let own = kind.and_then(|kind| request.subscriber(kind, arguments).ok());
    match end(own.ok_or_else(|| refusal.clone())?).await {
        Ok(true) => Ok(Json(json!({}))),
        _ => Err(refusal),
    }
}
