use std::fmt;
use std::sync::Arc;

use mcp_axum::BuildError;
use mcp_axum::host::{Attachment, ChecksBuilder, Host, Plugin};
use mcp_axum_outbound::Reach;

use crate::audience::EventAudience;
use crate::event::EventType;
use crate::limits::EventLimits;
use crate::methods;
use crate::service::EventService;
use crate::subscriber::{CompiledType, EventTypes, Rules};

/// An endpoint's event types and their settings, for
/// [`McpBuilder::events`](mcp_axum::McpBuilder::events).
#[derive(Default)]
#[must_use]
pub struct Events {
    types: Vec<(ChecksBuilder, Rules)>,
    limits: EventLimits,
    allows_loopback: bool,
    refuses_webhooks: bool,
}

impl Events {
    /// No event types, all three deliveries, and the default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an event type.
    pub fn event<E, A>(mut self, event: EventType<E, A>) -> Self {
        self.types.push((event.checks, event.rules));
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: EventLimits) -> Self {
        self.limits = limits;
        self
    }

    /// Offers only poll and stream, so that the server calls no URL of a client's.
    pub fn without_webhooks(mut self) -> Self {
        self.refuses_webhooks = true;
        self
    }

    /// Lets webhooks go to loopback addresses, also over plain HTTP. It is for development and
    /// tests: any principal can then make the server post to its own machine.
    pub fn allow_loopback_webhooks(mut self) -> Self {
        self.allows_loopback = true;
        self
    }
}

impl Plugin for Events {
    fn attach(self: Box<Self>, host: Host) -> Result<Attachment, BuildError> {
        let limits = self.limits.checked()?;
        let journal = host.store().journal().ok_or_else(|| {
            let problem = "events need a `MemoryStore`, a `SqliteStore` or a `PgStore`, not wrapped in another store";
            BuildError::setting("store", problem)
        })?;
        let mut event_types = EventTypes::new();
        for (checks, rules) in self.types {
            let name = rules.name;
            check_name(name)?;
            let is_public = checks.is_public();
            let checks = checks.build("event type", name, &host)?;
            if is_public && host.authenticates() && rules.audience != EventAudience::Everyone {
                let problem = "anonymous callers get only events that are for everyone; add `.to_everyone()`, or remove `.public()`";
                return Err(BuildError::entry("event type", name, problem));
            }
            if event_types
                .insert(name, Arc::new(CompiledType { checks, rules }))
                .is_some()
            {
                return Err(BuildError::entry(
                    "event type",
                    name,
                    "it is defined twice; rename one",
                ));
            }
        }
        let reach = match self.allows_loopback {
            true => Reach::PublicAndLoopback,
            false => Reach::Public,
        };
        let reach = (!self.refuses_webhooks).then_some(reach);
        let service = EventService::new(host, journal, event_types, limits, reach);
        let mut added = Attachment::new();
        if let Some(webhooks) = service.webhooks.clone() {
            added = added.failing_webhooks(move |tenant| {
                let webhooks = webhooks.clone();
                async move { webhooks.failing(tenant.as_deref()).await }
            });
        }
        Ok(added.router(methods::router(service)))
    }
}

fn check_name(name: &str) -> Result<(), BuildError> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    if (1..=128).contains(&name.len()) && name.bytes().all(is_plain) {
        return Ok(());
    }
    let problem = "its name must be 1 to 128 characters of A-Z, a-z, 0-9, `_`, `-` and `.`";
    Err(BuildError::entry("event type", name, problem))
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.types.iter().map(|(_, rules)| rules.name).collect();
        f.debug_struct("Events")
            .field("types", &names)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
