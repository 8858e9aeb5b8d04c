use std::any::{TypeId, type_name};
use std::fmt;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::request::Parts;
use mcp_axum::internal::events::{CommitStep, Entry, UnitOfWork};
use mcp_axum::internal::{now_ms, random};
use mcp_axum::store::{StoreFuture, Transaction};
use mcp_axum::{Error, Mcp, Principal};

use crate::event::Event;
use crate::kind::stream_of;
use crate::log::Log;
use crate::meters;
use crate::service::Service;

const LONGEST_ID: usize = 255;

/// Emits events to one tenant. As an extractor it has the caller's tenant, and joins the request's
/// transaction. One with no tenant reaches the subscribers that have none.
///
/// A REST route gets it from the idempotency layer, or from `.layer(Extension(mcp.clone()))`.
#[derive(Clone)]
pub struct Emitter {
    work: UnitOfWork,
    tenant: Option<String>,
}

impl Emitter {
    /// An emitter for work outside a request. Choose whom it reaches with
    /// [`for_tenant`](Self::for_tenant).
    pub fn new(mcp: &Mcp) -> Self {
        Self {
            work: UnitOfWork::outside(mcp),
            tenant: None,
        }
    }

    /// An emitter that reaches the subscribers of `tenant`, of any issuer.
    #[must_use]
    pub fn for_tenant(&self, tenant: &str) -> Self {
        Self {
            work: self.work.clone(),
            tenant: Some(tenant.to_owned()),
        }
    }

    /// In a request with a transaction, the event commits or rolls back with it, and an emit after
    /// its end is an error. Elsewhere the event is stored when this returns.
    pub async fn emit<E: Event>(&self, event: &E) -> Result<(), Error> {
        if let Some(alone) = self.work.join_commit(self.prepare(event)?)? {
            let appended = alone.log.journal.append(&alone.entry).await;
            return Ok(appended.map(|()| alone.committed())?);
        }
        Ok(())
    }

    /// Emits in a transaction that the app has begun on the store's database, as in
    /// `emit_in(&mut *transaction, &event)`. The event commits or rolls back with it.
    #[cfg(feature = "sqlx")]
    pub async fn emit_in<E: Event>(
        &self,
        transaction: &mut (impl sqlx_core::connection::Connection + 'static),
        event: &E,
    ) -> Result<(), Error> {
        let Emission { name, log, entry } = self.prepare(event)?;
        log.journal.append_in(transaction, &entry).await?;
        meters::emitted(name);
        log.expect_commit();
        Ok(())
    }

    fn prepare<E: Event>(&self, event: &E) -> Result<Emission, Error> {
        let (name, service) = (E::NAME, self.work.events::<Service>());
        let declares = |service: &Arc<Service>| {
            let kind = service.kinds.get(name);
            kind.is_some_and(|kind| kind.rules.payload == TypeId::of::<E>())
        };
        let service = service.filter(declares).ok_or_else(|| {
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
        let id = (event.id()).unwrap_or_else(|| format!("evt_{}", hex::encode(random::<16>())));
        if !(1..=LONGEST_ID).contains(&id.len()) || id.contains(char::is_control) {
            return Err(Error::invalid(format!(
                "The id of the event `{name}` must be 1 to {LONGEST_ID} bytes, with no control character."
            )));
        }
        Ok(Emission {
            name,
            log: service.log.clone(),
            entry: Entry {
                position: 0,
                stream: stream_of(name, self.tenant.as_deref()),
                id,
                at_ms: now_ms(),
                data,
            },
        })
    }
}

struct Emission {
    name: &'static str,
    log: Arc<Log>,
    entry: Entry,
}

impl CommitStep for Emission {
    fn write<'a>(&'a self, transaction: &'a mut dyn Transaction) -> StoreFuture<'a, ()> {
        self.log.journal.append_in(transaction, &self.entry)
    }

    fn committed(&self) {
        meters::emitted(self.name);
        self.log.note_commit();
    }
}

impl<S: Sync> FromRequestParts<S> for Emitter {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let tenant = parts.extensions.get().and_then(Principal::tenant);
        Ok(Self {
            tenant: tenant.map(str::to_owned),
            work: UnitOfWork::from_request_parts(parts, state).await?,
        })
    }
}

impl fmt::Debug for Emitter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emitter")
            .field("tenant", &self.tenant)
            .finish_non_exhaustive()
    }
}
