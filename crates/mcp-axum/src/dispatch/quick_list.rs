//! A list that no layer sees and that waits for nothing, so that it needs no call and no driver.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use axum::response::Response;

use super::reply::{self, Format, Ticket};
use super::resolve::Target;
use super::{Arrival, Server, listing};
use crate::auth::Principal;
use crate::call::SpareHeaders;
use crate::config::Kind;
use crate::error::Error;
use crate::routing::Selection;
use crate::wire::Envelope;

pub(super) struct QuickList {
    kind: Kind,
    who: Option<Principal>,
    headers: SpareHeaders,
}

impl QuickList {
    /// Takes what it needs from an admitted request, if that is for such a list.
    pub(super) fn of(server: &Server, target: &Target<'_>, arrival: &mut Arrival) -> Option<Self> {
        if target.entry.is_some() || target.chain.has_layers() || server.has_outlooks {
            return None;
        }
        // A progress token has a limit, which a call checks.
        let kind = listing::kind(arrival.envelope.method())
            .filter(|_| arrival.envelope.progress_token().is_none())?;
        let headers = SpareHeaders::default();
        headers.keep(&mut arrival.parts.headers);
        Some(Self {
            kind,
            who: arrival.who.take(),
            headers,
        })
    }

    pub(super) fn answer(
        self,
        server: &Server,
        envelope: &Envelope,
        ticket: Ticket,
        format: Format,
    ) -> Response {
        let (ticket, catalogue) = (Arc::new(ticket), &server.catalogue);
        let in_span = ticket.observation.span().enter();
        // A `visible_if` predicate is the user's code.
        let listed = catch_unwind(AssertUnwindSafe(|| {
            let shared = catalogue.entries();
            let view = catalogue.view(&shared, Selection::all(), self.who.as_ref());
            listing::list(&server.runtime, envelope, catalogue, view, self.kind)
        }));
        let result = listed.unwrap_or_else(|_| Err(Error::panicked()));
        let most = server.runtime.settings.limits.result_size;
        let message = reply::conclude(&server.runtime, envelope, result, most, &ticket);
        drop(in_span);
        reply::whole(envelope, message, format, ticket, self.headers.take())
    }
}
