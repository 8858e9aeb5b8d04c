//! An event type with its Rust types erased, and one subscriber's view of it.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mcp_axum::host::{Checks, warn_repeated};
use mcp_axum::store::journal::Entry;
use mcp_axum::{Error, Principal};
use serde_json::Value;

use crate::audience::{EventAudience, StreamPair};
use crate::wire;

/// The time limit for the app's filters and access checks.
const CHECK_TIME: Duration = Duration::from_secs(10);

/// The error is JSON that does not fit the app's type.
type JsonResult<T> = serde_json::Result<T>;
type CheckFuture = BoxFuture<'static, Result<bool, Error>>;
type AccessCheck<T> = Box<dyn Fn(Principal, &T) -> JsonResult<CheckFuture> + Send + Sync>;
type FilterFor = Box<dyn Fn(&Value) -> JsonResult<PayloadFilter> + Send + Sync>;
pub(crate) type PayloadFilter = Box<dyn Fn(&str) -> JsonResult<bool> + Send + Sync>;

pub(crate) type EventTypes = BTreeMap<&'static str, Arc<CompiledType>>;

pub(crate) struct Rules {
    pub(crate) name: &'static str,
    pub(crate) payload: TypeId,
    pub(crate) description: String,
    pub(crate) audience: EventAudience,
    pub(crate) filter_for: Option<FilterFor>,
    pub(crate) subscriber_checks: Vec<AccessCheck<Value>>,
    pub(crate) event_checks: Vec<AccessCheck<str>>,
}

pub(crate) struct CompiledType {
    pub(crate) checks: Checks,
    pub(crate) rules: Rules,
}

pub(crate) struct Subscriber {
    pub(crate) kind: Arc<CompiledType>,
    pub(crate) who: Option<Principal>,
    pub(crate) arguments: Value,
    pub(crate) streams: StreamPair,
    filter: Option<PayloadFilter>,
}

pub(crate) enum Decision {
    Send,
    Skip,
    /// The payload no longer fits its type, so the filter and access checks cannot run.
    Unreadable,
}

impl Subscriber {
    pub(crate) fn new(
        kind: Arc<CompiledType>,
        who: Option<Principal>,
        arguments: Value,
    ) -> JsonResult<Self> {
        let filter = kind.rules.filter_for.as_ref().map(|make| make(&arguments));
        Ok(Self {
            filter: filter.transpose()?,
            streams: StreamPair::new(kind.rules.name, kind.rules.audience, who.as_ref()),
            kind,
            who,
            arguments,
        })
    }

    pub(crate) fn name(&self) -> &'static str {
        self.kind.rules.name
    }

    /// Whether the app has async checks, which may use its database.
    pub(crate) fn has_checks(&self) -> bool {
        let rules = &self.kind.rules;
        !(rules.subscriber_checks.is_empty() && rules.event_checks.is_empty())
    }

    /// Runs the access checks that do not depend on a particular event.
    pub(crate) async fn is_allowed(&self) -> Result<bool, Error> {
        let (CompiledType { checks, rules }, who) = (&*self.kind, self.who.as_ref());
        with_timeout_and_panic_guard(async {
            if !checks.is_visible(who) || checks.authorize(who, wire::FORBIDDEN).is_err() {
                return Ok(false);
            }
            let Some(who) = who else {
                return Ok(rules.subscriber_checks.is_empty() && rules.event_checks.is_empty());
            };
            for check in &rules.subscriber_checks {
                let answer = check(who.clone(), &self.arguments).map_err(Error::internal)?;
                if !answer.await? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
        .await
    }

    pub(crate) async fn decide(&self, entry: &Entry) -> Result<Decision, Error> {
        (self.kind.checks)
            .require_switched_on(self.who.as_ref())
            .await?;
        // The parser's message can quote the payload.
        let lost = || {
            let event = (self.name(), &entry.id);
            warn_repeated(
                "a stored event does not fit its type, and is skipped",
                &event,
            );
            Ok(Decision::Unreadable)
        };
        with_timeout_and_panic_guard(async {
            match self.filter.as_ref().map(|passes| passes(&entry.data)) {
                Some(Ok(false)) => return Ok(Decision::Skip),
                Some(Err(_)) => return lost(),
                Some(Ok(true)) | None => {}
            }
            for check in &self.kind.rules.event_checks {
                let Some(who) = self.who.clone() else {
                    return Ok(Decision::Skip);
                };
                let Ok(answer) = check(who, &entry.data) else {
                    return lost();
                };
                if !answer.await? {
                    return Ok(Decision::Skip);
                }
            }
            Ok(Decision::Send)
        })
        .await
    }
}

/// Turns a panic or a hang of the app's code into an error.
async fn with_timeout_and_panic_guard<T>(
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    tokio::time::timeout(CHECK_TIME, AssertUnwindSafe(work).catch_unwind())
        .await
        .map_err(|_| Error::internal("an event type's check took too long"))?
        .map_err(|_| Error::internal("an event type's filter or check panicked"))?
}
