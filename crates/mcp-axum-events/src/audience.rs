//! Whom an event reaches. Each event type and audience has its own stream in the log, and so its own
//! backlog. Stored events hold these streams' names, so they never change.

use data_encoding::HEXLOWER;
use mcp_axum::Principal;
use mcp_axum::store::record::{digest, owner_of};

/// Who gets the events of a type.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum EventAudience {
    #[default]
    Principal,
    Tenant,
    Everyone,
}

/// The two streams that a subscriber reads, in the log's order.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct StreamPair {
    /// The events of its own audience.
    pub(crate) own: String,
    /// Those stored under its tenant's name with no issuer: by `for_tenant`, or by release 0.1.
    pub(crate) by_name: String,
}

impl StreamPair {
    pub(crate) fn new(event: &str, audience: EventAudience, who: Option<&Principal>) -> Self {
        Self {
            own: audience.stream(event, who),
            by_name: tenant_name_stream(event, who.and_then(Principal::tenant)),
        }
    }

    pub(crate) fn both(&self) -> [&str; 2] {
        [&self.own, &self.by_name]
    }
}

impl EventAudience {
    /// The stream of an event that is about `who`. A principal with no tenant shares with nobody.
    pub(crate) fn stream(self, event: &str, who: Option<&Principal>) -> String {
        match (
            self,
            who.and_then(|who| Some((who.issuer(), who.tenant()?))),
        ) {
            (Self::Everyone, _) => name(&[event.as_bytes(), b"everyone", b""]),
            (Self::Tenant, Some((issuer, tenant))) => tenant_stream(event, issuer, tenant),
            _ => name(&[event.as_bytes(), b"principal", owner_of(who)]),
        }
    }
}

pub(crate) fn tenant_stream(event: &str, issuer: &str, tenant: &str) -> String {
    name(&[event, "tenant", issuer, tenant].map(str::as_bytes))
}

pub(crate) fn tenant_name_stream(event: &str, tenant: Option<&str>) -> String {
    match tenant {
        Some(tenant) => name(&[event.as_bytes(), tenant.as_bytes()]),
        None => name(&[event.as_bytes()]),
    }
}

fn name(parts: &[&[u8]]) -> String {
    HEXLOWER.encode(&digest(parts)[..16])
}
