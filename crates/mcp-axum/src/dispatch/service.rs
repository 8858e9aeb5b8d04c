//! The router as a tower service.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Request, StatusCode};
use tower::{Layer, Service};

use super::methods::LISTEN;
use super::outlook::{Outlook, settle_and_serve};
use super::prepare::prepare;
use super::reply::{self, Format, Ticket};
use super::resolve::resolve;
use super::{Server, subscription};
use crate::auth::Principal;
use crate::config::Work;
use crate::error::Error;
use crate::layers::{Cancel, CancelLayer, Version, VersionLayer};
use crate::operation::Operation;
use crate::routing::Selection;
use crate::telemetry::{Caller, Observation};
use crate::wire::Envelope;

/// The endpoint without its HTTP layers, for stacking them by hand. See
/// [`Mcp::service`](crate::Mcp::service).
///
/// It dispatches the [`Envelope`] that a [`VersionLayer`](crate::layer::VersionLayer) made, and
/// refuses every request without one.
#[derive(Debug, Clone)]
pub struct McpService(pub(crate) Arc<Server>);

impl McpService {
    /// Behind the two layers that belong to the core revision alone.
    pub(crate) fn pinned(self) -> Version<Cancel<Self>> {
        let settings = &self.0.runtime.settings;
        VersionLayer::v2026_07_28(&settings.limits)
            .before_router(&settings.revisions)
            .layer(CancelLayer.layer(self))
    }
}

impl<B> Service<Request<B>> for McpService {
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let at_once = |response| -> Self::Future { Box::pin(std::future::ready(Ok(response))) };
        let parts = request.into_parts().0;
        let Some(envelope) = parts.extensions.get::<Envelope>().cloned() else {
            return at_once(
                Error::missing_layer("`McpService`", "put `VersionLayer` in front of it")
                    .reply(None),
            );
        };
        if envelope.id().is_none() {
            let quotas = &self.0.runtime.quotas;
            return at_once(
                match quotas.pay_for_nothing(parts.extensions.get(), envelope.body_size()) {
                    Ok(()) => StatusCode::ACCEPTED.into_response(),
                    Err(error) => Caller::of(&parts.extensions).refuse(&error, None),
                },
            );
        }
        match self.0.has_outlooks {
            true => settle_and_serve(&self.0, parts, envelope),
            false => serve(&self.0, parts, envelope, None),
        }
    }
}

#[inline]
pub(super) fn serve(
    server: &Arc<Server>,
    parts: Parts,
    envelope: Envelope,
    outlook: Option<&Outlook>,
) -> BoxFuture<'static, Result<Response, Infallible>> {
    let format = Format::choose(server.runtime.settings.reply_mode, &parts.headers);
    let mut ticket = Ticket {
        observation: Observation::start(
            &envelope,
            &parts.extensions,
            &server.runtime.quotas.meters,
        ),
        permit: None,
    };
    // A `visible_if` predicate is the user's code.
    let admitted = catch_unwind(AssertUnwindSafe(|| {
        admit(server, parts, &envelope, outlook, &mut ticket)
    }))
    .unwrap_or_else(|_| Err(Error::panicked()));
    match ticket.permit.take_if(|permit| permit.needs_confirming()) {
        None => answer(server, &envelope, admitted, ticket, format),
        Some(mut permit) => {
            let server = server.clone();
            Box::pin(async move {
                let admitted = permit.confirm().await.and(admitted);
                ticket.permit = Some(permit);
                answer(&server, &envelope, admitted, ticket, format).await
            })
        }
    }
}

fn answer(
    server: &Arc<Server>,
    envelope: &Envelope,
    admitted: Result<Operation, Error>,
    ticket: Ticket,
    format: Format,
) -> BoxFuture<'static, Result<Response, Infallible>> {
    match admitted {
        Ok(operation) if envelope.method() == LISTEN => {
            Box::pin(subscription::listen(server.clone(), operation, ticket))
        }
        Ok(operation) if operation.call.spec.as_ref().is_some_and(|spec| spec.feeds) => {
            Box::pin(subscription::feed(operation, ticket))
        }
        Ok(operation) => reply::drive(operation, ticket, format),
        Err(error) => {
            let refusal = reply::refuse(&server.runtime, envelope, error, Arc::new(ticket), format);
            Box::pin(std::future::ready(Ok(refusal)))
        }
    }
}

fn admit(
    server: &Arc<Server>,
    parts: Parts,
    envelope: &Envelope,
    outlook: Option<&Outlook>,
    ticket: &mut Ticket,
) -> Result<Operation, Error> {
    let who = parts.extensions.get::<Principal>().cloned();
    let (settings, quotas) = (&server.runtime.settings, &server.runtime.quotas);
    settings.policy.admit(who.as_ref())?;
    let entries = server.catalogue.entries();
    server.resume(&entries);
    if who.is_none() && entries.stores_results {
        server.warn_of_credentials(&parts.headers);
    }
    let view = server
        .catalogue
        .view(&entries, Selection::all(), who.as_ref());
    let target = match outlook {
        Some(outlook) => outlook.resolve(server, view, envelope),
        None => resolve(server, view, envelope),
    };
    let target = target.and_then(|target| {
        if let Some(entry) = target.entry {
            ticket.observation.name(envelope, &entry.spec);
        }
        target
            .authorize(who.as_ref(), settings.policy)
            .map(|()| target)
    });
    let target = target.or_else(|refusal| {
        quotas
            .pay_for_nothing(who.as_ref(), envelope.body_size())
            .and(Err(refusal))
    })?;
    let (work, cost) = match envelope.method() {
        LISTEN => (
            Work::Subscription,
            subscription::cost(envelope, &parts, &settings.limits),
        ),
        _ if target.entry.is_some_and(|entry| entry.spec.feeds) => (Work::Subscription, 1),
        _ => (Work::Call, 1),
    };
    ticket.permit = Some(quotas.admit_at(cost, work, who.as_ref())?);
    prepare(server, parts, envelope, who, target)
}
