//! A request that has passed the HTTP checks.

use http::request::Parts;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::auth::Principal;
use crate::config::Reads;
use crate::layers::{Accepted, Cancellation, hide_token};
use crate::wire::{Envelope, addresses_only};

pub(crate) struct Arrival {
    pub(crate) parts: Parts,
    pub(crate) envelope: Envelope,
    pub(crate) who: Option<Principal>,
    pub(crate) accepted: Accepted,
    /// Set if it came through the fused service, and so lacks what the layers add to its parts.
    pub(crate) is_bare: bool,
}

/// What a call's exchange keeps of its arrival.
#[derive(Default)]
pub(super) struct Kept {
    /// For a [`Cancellation`] that no layer guards.
    pub(super) guard: Option<DropGuard>,
    /// Whether nobody will read the request's headers.
    pub(super) spares_headers: bool,
    /// Whether its extensions were replaced by those of a route's request.
    pub(super) is_for_route: bool,
}

impl Arrival {
    /// Adds as much of that as can be read.
    pub(super) fn furnish(&mut self, reads: Reads) -> Kept {
        let mut kept = Kept {
            guard: None,
            spares_headers: reads < Reads::Route,
            is_for_route: self.is_bare && reads == Reads::Route,
        };
        if !self.is_bare {
            return kept;
        }
        let extensions = &mut self.parts.extensions;
        if kept.is_for_route {
            *extensions = addresses_only(extensions);
        }
        if reads >= Reads::Principal
            && let Some(who) = &self.who
        {
            extensions.insert(who.clone());
        }
        if reads >= Reads::Route {
            let token = CancellationToken::new();
            extensions.insert(Cancellation(token.clone()));
            extensions.insert(self.envelope.clone());
            kept.guard = Some(token.drop_guard());
        }
        if reads == Reads::Anything {
            hide_token(&mut self.parts.headers);
        }
        kept
    }
}
