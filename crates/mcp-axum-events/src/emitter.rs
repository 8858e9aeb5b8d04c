use std::any::{TypeId, type_name};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use data_encoding::HEXLOWER;
use http::request::Parts;
use mcp_axum::host::{CommitStep, Host, Share, UnitOfWork};
use mcp_axum::store::journal::{AppTransaction, Entry};
use mcp_axum::store::record::{now_ms, random};
use mcp_axum::store::{StoreFuture, Transaction};
use mcp_axum::{Error, Mcp, Principal};

use crate::audience::{EventAudience, tenant_name_stream, tenant_stream};
use crate::event::Event;
use crate::log::EventLog;
use crate::service::EventService;
use crate::subscriber::Rules;
use crate::telemetry;

const LONGEST_ID: usize = 255;

/// Emits events. As an extractor, its events are about the caller and join the request's
/// transaction. Where there is no caller, say whom they are [`about`](Self::about).
///
/// A REST route gets it from a `TxLayer` or the idempotency layer, or from `.layer(Extension(mcp.clone()))`.
#[derive(Clone)]
pub struct Emitter {
    work: UnitOfWork,
    about: About,
}

#[derive(Debug, Clone)]
enum About {
    Nobody,
    /// A caller who sent credentials and has no principal.
    UnnamedUser,
    Principal(Principal),
    Tenant {
        issuer: String,
        name: String,
    },
    TenantNamed(String),
}

impl About {
    fn stream(&self, rules: &Rules, host: &Host) -> Result<String, Error> {
        let (event, audience) = (rules.name, rules.audience);
        match self {
            Self::Principal(who) => Ok(audience.stream(event, Some(who))),
            Self::Nobody | Self::UnnamedUser if audience == EventAudience::Everyone => {
                Ok(audience.stream(event, None))
            }
            // With no authentication, all callers are one.
            Self::Nobody if !host.authenticates() => Ok(audience.stream(event, None)),
            Self::Nobody | Self::UnnamedUser => Err(Error::internal(format_args!(
                "the event `{event}` has no audience, since there is no principal here; \
                 name one with the builder's `login`, `about(&principal)` or `for_tenant(…)`, \
                 or add `.to_everyone()` to its type"
            ))),
            _ if audience != EventAudience::Tenant => Err(Error::internal(format_args!(
                "the event `{event}` was emitted for a tenant, which is not its type's audience; \
                 give the type `.to_tenant()`, or emit it `about(&principal)`"
            ))),
            Self::Tenant { issuer, name } => Ok(tenant_stream(event, issuer, name)),
            Self::TenantNamed(name) => {
                host.require_unambiguous_tenants()?;
                Ok(tenant_name_stream(event, Some(name)))
            }
        }
    }
}

impl Emitter {
    /// An emitter for work outside a request. Choose whom it reaches with [`about`](Self::about)
    /// or [`for_tenant`](Self::for_tenant).
    pub fn new(mcp: &Mcp) -> Self {
        Self {
            work: mcp.unit_of_work(),
            about: About::Nobody,
        }
    }

    fn with(&self, about: About) -> Self {
        let work = self.work.clone();
        Self { work, about }
    }

    /// An emitter whose events are about `who`. Its issuer, subject and tenant must be those of
    /// that user's tokens.
    #[must_use]
    pub fn about(&self, who: &Principal) -> Self {
        self.with(About::Principal(who.clone()))
    }

    /// An emitter of [`to_tenant`](crate::EventType::to_tenant) events for `tenant`, on an endpoint
    /// with one issuer. With several, its emits fail: use [`for_tenant_of`](Self::for_tenant_of).
    #[must_use]
    pub fn for_tenant(&self, tenant: &str) -> Self {
        self.with(About::TenantNamed(tenant.to_owned()))
    }

    /// The same, for the tenant which `issuer` knows as `tenant`.
    #[must_use]
    pub fn for_tenant_of(&self, issuer: &str, tenant: &str) -> Self {
        let (issuer, name) = (issuer.to_owned(), tenant.to_owned());
        self.with(About::Tenant { issuer, name })
    }

    /// In a request with a transaction, the event commits or rolls back with it, and an emit after
    /// its end is an error. Elsewhere the event is stored when this returns.
    ///
    /// In a database it counts against the `stored_bytes` of the request's principal.
    pub async fn emit<E: Event>(&self, event: &E) -> Result<(), Error> {
        if let Some(alone) = self
            .work
            .join_commit(self.admit(self.prepare(event)?).await?)?
        {
            let appended = alone.log.journal.append(&alone.entry).await;
            return Ok(appended.map(|()| alone.committed())?);
        }
        Ok(())
    }

    /// Emits in a transaction that the app has begun on the store's database, with the store's
    /// driver. The event commits or rolls back with it.
    ///
    /// | Driver | `transaction` |
    /// |---|---|
    /// | sqlx | `&mut *transaction` |
    /// | SeaORM | `&transaction` |
    /// | diesel-async | `&mut *connection`, inside `transaction` |
    /// | tokio-postgres | `transaction.client()` |
    pub async fn emit_in<E: Event>(
        &self,
        transaction: impl Into<AppTransaction<'_>>,
        event: &E,
    ) -> Result<(), Error> {
        let emission = self.admit(self.prepare(event)?).await?;
        let Emission { log, entry, .. } = &emission;
        log.journal.append_in(transaction.into(), entry).await?;
        emission.count();
        log.expect_commit();
        Ok(())
    }

    /// A log in memory bounds itself, and drops events long before a charge for them would end.
    async fn admit(&self, mut emission: Emission) -> Result<Emission, Error> {
        if emission.log.journal.is_durable() {
            emission.share = self.work.share().await?;
        }
        Ok(emission)
    }

    fn prepare<E: Event>(&self, event: &E) -> Result<Emission, Error> {
        let (name, service) = (E::NAME, self.work.plugin_state::<EventService>());
        let declared = service.as_ref().and_then(|service| {
            let rules = &service.event_types.get(name)?.rules;
            (rules.payload == TypeId::of::<E>()).then_some((service, rules))
        });
        let (service, rules) = declared.ok_or_else(|| {
            Error::internal(format_args!(
                "the endpoint has no event type for `{}`, or has been dropped; add one to the builder's `events`",
                type_name::<E>()
            ))
        })?;
        service.start();
        let data = serde_json::to_string(event).map_err(Error::internal)?;
        let most = service.limits.payload_size;
        if data.len() > most {
            return Err(Error::invalid(format!(
                "The event `{name}` has {} bytes, and the limit `payload_size` is {most}.",
                data.len()
            )));
        }
        // What cannot be read back could never be filtered or sent.
        serde_json::from_str::<serde_json::Map<_, _>>(&data)
            .and_then(|members| E::deserialize(members))
            .map_err(|_| Error::internal(format_args!("a `{name}` does not read back as one")))?;
        let id =
            (event.id()).unwrap_or_else(|| format!("evt_{}", HEXLOWER.encode(&random::<16>())));
        if !(1..=LONGEST_ID).contains(&id.len()) || id.contains(char::is_control) {
            return Err(Error::invalid(format!(
                "The id of the event `{name}` must be 1 to {LONGEST_ID} bytes, with no control character."
            )));
        }
        Ok(Emission {
            name,
            log: service.log.clone(),
            share: None,
            retention: service.limits.retention,
            entry: Entry {
                position: 0,
                stream: self.about.stream(rules, &service.host)?,
                id,
                at_ms: now_ms(),
                data,
            },
        })
    }
}

struct Emission {
    name: &'static str,
    log: Arc<EventLog>,
    entry: Entry,
    share: Option<Share>,
    retention: Duration,
}

impl Emission {
    fn count(&self) {
        telemetry::emitted(self.name);
        if let Some(share) = &self.share {
            share.charge(self.entry.id.len() + self.entry.data.len(), self.retention);
        }
    }
}

impl CommitStep for Emission {
    fn write<'a>(&'a self, transaction: &'a mut dyn Transaction) -> StoreFuture<'a, ()> {
        self.log
            .journal
            .append_in(AppTransaction::Exclusive(transaction), &self.entry)
    }

    fn committed(&self) {
        self.count();
        self.log.note_commit();
    }
}

impl<S: Sync> FromRequestParts<S> for Emitter {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let work = UnitOfWork::from_request_parts(parts, state).await?;
        let about = match Principal::from_request_parts(parts, state).await.ok() {
            Some(who) => About::Principal(who),
            None if work.has_unnamed_user(parts) => About::UnnamedUser,
            None => About::Nobody,
        };
        Ok(Self { work, about })
    }
}

impl fmt::Debug for Emitter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emitter")
            .field("about", &self.about)
            .finish_non_exhaustive()
    }
}
