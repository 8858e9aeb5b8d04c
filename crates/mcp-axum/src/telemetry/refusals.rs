//! Requests that are turned away before dispatch. Anyone can cause them, so their audit events
//! come at a bounded rate.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use axum::response::Response;
use http::Extensions;
use parking_lot::Mutex;

use crate::auth::Principal;
use crate::error::Error;
use crate::util::digest::Digest;
use crate::wire::ClientAddress;

const PERIOD: Duration = Duration::from_secs(1);
const MOST_EVENTS_FOR_ONE: u32 = 10;
const MOST_SOURCES: usize = 32;

/// The log is the process's, so all its endpoints and layers share the limit.
static RATE_LIMIT: Mutex<AuditRateLimit> = Mutex::new(AuditRateLimit::new());

/// Marks a reply until it has been audited.
#[derive(Clone, Copy)]
struct PendingAudit {
    reason: &'static str,
    code: i32,
}

/// The HTTP response for a request that is turned away before dispatch. It has the error's own
/// status, and is counted, audited and charged to its caller's rate limit. `id` is JSON text.
pub fn refuse(error: &Error, id: Option<&str>) -> Response {
    let (reason, code) = (error.reason().unwrap_or("other"), error.code());
    super::count_refusal(reason);
    tracing::debug!(reason, cause = error.message(), "request refused");
    let mut response = error.with_status(id);
    response.extensions_mut().insert(Unserved(reason));
    if tracing::enabled!(target: "mcp_axum::audit", tracing::Level::INFO) {
        response
            .extensions_mut()
            .insert(PendingAudit { reason, code });
    }
    response
}

/// A response extension: the request was turned away for this reason, before it reached the quotas.
#[derive(Clone, Copy)]
pub(crate) struct Unserved(pub(crate) &'static str);

/// What is known of who sent a request.
#[derive(Debug)]
pub(crate) struct Caller {
    principal: Option<Principal>,
    address: Option<IpAddr>,
}

impl Caller {
    pub(crate) fn of(extensions: &Extensions) -> Self {
        Self {
            principal: extensions.get().cloned(),
            address: ClientAddress::find(extensions).map(|address| address.0),
        }
    }

    pub(crate) fn principal(&self) -> Option<&Principal> {
        self.principal.as_ref()
    }

    pub(crate) fn refuse(&self, error: &Error, id: Option<&str>) -> Response {
        self.audit(refuse(error, id))
    }

    /// Writes the audit event of a reply that [`refuse`] made. Any other passes untouched.
    pub(crate) fn audit(&self, mut response: Response) -> Response {
        let Some(PendingAudit { reason, code }) = response.extensions_mut().remove() else {
            return response;
        };
        let who = self.principal.as_ref();
        let address = self.address.filter(|_| who.is_none());
        let source = (reason, who.map(|who| *who.owner()), address);
        let Some(suppressed) = RATE_LIMIT.lock().take(source, Instant::now()) else {
            return response;
        };
        tracing::info!(
            target: "mcp_axum::audit",
            issuer = who.map(Principal::issuer),
            subject = who.map(Principal::subject),
            machine = who.is_some_and(Principal::is_machine).then_some(true),
            client = who.and_then(Principal::client),
            tenant = who.and_then(Principal::tenant),
            address = self.address.map(display),
            outcome = "refused",
            status = response.status().as_u16(),
            code,
            reason,
            suppressed = (suppressed > 0).then_some(suppressed),
            "mcp refusal",
        );
        response
    }
}

/// A reason, and a principal or else an address. One caller's flood does not suppress another's events.
type RateKey = (&'static str, Option<Digest>, Option<IpAddr>);

struct AuditRateLimit {
    until: Option<Instant>,
    used: Vec<(RateKey, u32)>,
    suppressed: u64,
}

impl AuditRateLimit {
    const fn new() -> Self {
        Self {
            until: None,
            used: Vec::new(),
            suppressed: 0,
        }
    }

    /// If an event may be written, gives the number that were left out since the last.
    fn take(&mut self, source: RateKey, now: Instant) -> Option<u64> {
        if self.until.is_none_or(|until| until <= now) {
            self.until = Some(now + PERIOD);
            self.used.clear();
        }
        let has_room = self.used.len() < MOST_SOURCES;
        match self.used.iter_mut().find(|(known, _)| *known == source) {
            Some((_, events)) if *events < MOST_EVENTS_FOR_ONE => *events += 1,
            None if has_room => self.used.push((source, 1)),
            _ => {
                self.suppressed += 1;
                return None;
            }
        }
        Some(std::mem::take(&mut self.suppressed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_sources_are_bounded_together_and_what_is_left_out_is_told() {
        let (mut limit, now) = (AuditRateLimit::new(), Instant::now());
        let from = |host| ("host", None, Some(IpAddr::from([10, 0, 0, host])));
        let hosts = (0..100).flat_map(|_| 0..100);
        let told: Vec<_> = hosts
            .filter_map(|host| limit.take(from(host), now))
            .collect();
        assert_eq!(told.len(), 320);
        let rest = limit.take(from(99), now + PERIOD).unwrap();
        assert_eq!(told.iter().sum::<u64>() + rest, 10_000 - 320);
    }
}
