//! The router as a tower service.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::response::{IntoResponse, Response};
use futures_util::future::{BoxFuture, Either};
use http::{Request, StatusCode};
use tower::{Layer, Service};

use super::arrival::Kept;
use super::methods::LISTEN;
use super::outlook::{Outlook, settle_and_serve};
use super::prepare::prepare;
use super::quick_list::QuickList;
use super::reply::{self, Driver, Format, Ticket};
use super::resolve::resolve;
use super::{Arrival, Server, subscription};
use crate::config::{Reads, Work};
use crate::error::Error;
use crate::layers::{Accepted, Cancel, CancelFuture, CancelLayer, Version, VersionLayer};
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
        self.version_layer().layer(CancelLayer.layer(self))
    }

    pub(crate) fn version_layer(&self) -> VersionLayer {
        let settings = &self.0.runtime.settings;
        VersionLayer::v2026_07_28(&settings.limits).before_router(&settings.revisions)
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
        let parts = request.into_parts().0;
        let Some(envelope) = parts.extensions.get::<Envelope>().cloned() else {
            let error = Error::missing_layer("`McpService`", "put `VersionLayer` in front of it");
            return Box::pin(std::future::ready(Ok(error.reply(None))));
        };
        let arrival = Arrival {
            who: parts.extensions.get().cloned(),
            accepted: Accepted::by(&parts.headers),
            is_bare: false,
            parts,
            envelope,
        };
        Box::pin(dispatch(&self.0, arrival))
    }
}

/// A reply on its way. That of the usual call needs no box.
pub(crate) type Answer =
    CancelFuture<Either<Driver, BoxFuture<'static, Result<Response, Infallible>>>>;

pub(crate) fn later(
    reply: impl Future<Output = Result<Response, Infallible>> + Send + 'static,
) -> Answer {
    Answer::new(None, Either::Right(Box::pin(reply)))
}

pub(crate) fn dispatch(server: &Arc<Server>, arrival: Arrival) -> Answer {
    let Arrival {
        parts,
        envelope,
        who,
        ..
    } = &arrival;
    if envelope.id().is_none() {
        let quotas = &server.runtime.quotas;
        let reply = match quotas.pay_for_nothing(who.as_ref(), envelope.body_size()) {
            Ok(()) => StatusCode::ACCEPTED.into_response(),
            Err(error) => Caller::known_as(who.as_ref(), &parts.extensions).refuse(&error, None),
        };
        return later(std::future::ready(Ok(reply)));
    }
    match server.has_outlooks {
        true => settle_and_serve(server, arrival),
        false => serve(server, arrival, None),
    }
}

#[inline]
pub(super) fn serve(server: &Arc<Server>, arrival: Arrival, outlook: Option<&Outlook>) -> Answer {
    let (runtime, envelope) = (&server.runtime, arrival.envelope.clone());
    let format = Format::choose(runtime.settings.reply_mode, arrival.accepted);
    let (who, extensions) = (arrival.who.clone(), &arrival.parts.extensions);
    let mut ticket = Ticket {
        observation: Observation::start(&envelope, who, extensions, &runtime.quotas.meters),
        permit: None,
    };
    let mut kept = Kept::default();
    // A `visible_if` predicate is the user's code.
    let admitted = catch_unwind(AssertUnwindSafe(|| {
        admit(server, arrival, outlook, &mut ticket, &mut kept)
    }))
    .unwrap_or_else(|_| Err(Error::panicked()));
    match ticket.permit.take_if(|permit| permit.needs_confirming()) {
        None => answer(server, &envelope, admitted, ticket, format, kept),
        Some(mut permit) => {
            let server = server.clone();
            later(async move {
                let admitted = permit.confirm().await.and(admitted);
                ticket.permit = Some(permit);
                answer(&server, &envelope, admitted, ticket, format, kept).await
            })
        }
    }
}

enum Admitted {
    Operation(Operation),
    List(QuickList),
}

fn answer(
    server: &Arc<Server>,
    envelope: &Envelope,
    admitted: Result<Admitted, Error>,
    ticket: Ticket,
    format: Format,
    kept: Kept,
) -> Answer {
    let reply: BoxFuture<'static, _> = match admitted {
        Ok(Admitted::Operation(operation)) if envelope.method() == LISTEN => {
            Box::pin(subscription::listen(server.clone(), operation, ticket))
        }
        Ok(Admitted::Operation(operation))
            if operation.call.spec.as_ref().is_some_and(|spec| spec.feeds) =>
        {
            Box::pin(subscription::feed(operation, ticket))
        }
        Ok(Admitted::Operation(operation)) => {
            let driver = Driver::new(operation, ticket, format, kept.spares_headers);
            return Answer::new(kept.guard, Either::Left(driver));
        }
        Ok(Admitted::List(list)) => {
            let reply = list.answer(server, envelope, ticket, format);
            Box::pin(std::future::ready(Ok(reply)))
        }
        Err(error) => {
            let refusal = reply::refuse(&server.runtime, envelope, error, Arc::new(ticket), format);
            Box::pin(std::future::ready(Ok(refusal)))
        }
    };
    Answer::new(kept.guard, Either::Right(reply))
}

fn admit(
    server: &Arc<Server>,
    mut arrival: Arrival,
    outlook: Option<&Outlook>,
    ticket: &mut Ticket,
    kept: &mut Kept,
) -> Result<Admitted, Error> {
    let (envelope, who) = (&arrival.envelope, arrival.who.as_ref());
    let (settings, quotas) = (&server.runtime.settings, &server.runtime.quotas);
    settings.policy.admit(who)?;
    let entries = server.catalogue.entries();
    server.resume(&entries);

    let view = server.catalogue.view(&entries, Selection::all(), who);
    let target = match outlook {
        Some(outlook) => outlook.resolve(server, view, envelope),
        None => resolve(server, view, envelope),
    };
    let target = target.and_then(|target| {
        if let Some(entry) = target.entry {
            ticket.observation.name(envelope, &entry.spec);
        }
        target.authorize(who, settings.policy).map(|()| target)
    });
    let target = target.or_else(|refusal| {
        quotas
            .pay_for_nothing(who, envelope.body_size())
            .and(Err(refusal))
    })?;
    let (work, cost) = match envelope.method() {
        LISTEN => (
            Work::Subscription,
            subscription::cost(envelope, &arrival.parts, &settings.limits),
        ),
        _ if target.entry.is_some_and(|entry| entry.spec.feeds) => (Work::Subscription, 1),
        _ => (Work::Call, 1),
    };
    ticket.permit = Some(quotas.admit_at(cost, work, who)?);
    if let Some(list) = QuickList::of(server, &target, &mut arrival) {
        return Ok(Admitted::List(list));
    }
    *kept = arrival.furnish(match work {
        Work::Subscription => Reads::Anything,
        Work::Call | Work::Task => target.reads(),
    });
    let mut operation = prepare(
        server,
        arrival.parts,
        &arrival.envelope,
        arrival.who,
        target,
    )?;
    operation.is_for_route = kept.is_for_route;
    Ok(Admitted::Operation(operation))
}
