//! An event type with its Rust types erased, and one subscriber's view of it.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mcp_axum::internal::events::{Entry, Gate};
use mcp_axum::{Error, Principal};
use serde_json::Value;

use crate::audience::{Audience, Streams};
use crate::wire;

/// How long the app has to answer one question of access.
const CHECK_TIME: Duration = Duration::from_secs(10);

/// The error is JSON that does not fit the app's type.
type Parsed<T> = serde_json::Result<T>;
type Answer = BoxFuture<'static, Result<bool, Error>>;
type Check<T> = Box<dyn Fn(Principal, &T) -> Parsed<Answer> + Send + Sync>;
type FilterFor = Box<dyn Fn(&Value) -> Parsed<Filter> + Send + Sync>;
pub(crate) type Filter = Box<dyn Fn(&str) -> Parsed<bool> + Send + Sync>;

pub(crate) type Kinds = BTreeMap<&'static str, Arc<Kind>>;

pub(crate) struct Rules {
    pub(crate) name: &'static str,
    pub(crate) payload: TypeId,
    pub(crate) description: String,
    pub(crate) audience: Audience,
    pub(crate) filter_for: Option<FilterFor>,
    pub(crate) subscriber_checks: Vec<Check<Value>>,
    pub(crate) event_checks: Vec<Check<str>>,
}

pub(crate) struct Kind {
    pub(crate) gate: Gate,
    pub(crate) rules: Rules,
}

pub(crate) struct Subscriber {
    pub(crate) kind: Arc<Kind>,
    pub(crate) who: Option<Principal>,
    pub(crate) arguments: Value,
    pub(crate) streams: Streams,
    filter: Option<Filter>,
}

pub(crate) enum Verdict {
    Send,
    Pass,
    /// It no longer fits its type, so nobody can say whether the subscriber may have it.
    Lost,
}

impl Subscriber {
    pub(crate) fn new(kind: Arc<Kind>, who: Option<Principal>, arguments: Value) -> Parsed<Self> {
        let filter = kind.rules.filter_for.as_ref().map(|make| make(&arguments));
        Ok(Self {
            filter: filter.transpose()?,
            streams: Streams::new(kind.rules.name, kind.rules.audience, who.as_ref()),
            kind,
            who,
            arguments,
        })
    }

    pub(crate) fn name(&self) -> &'static str {
        self.kind.rules.name
    }

    /// Asks every rule that does not depend on an event.
    pub(crate) async fn is_allowed(&self) -> Result<bool, Error> {
        let (Kind { gate, rules }, who) = (&*self.kind, self.who.as_ref());
        contained(async {
            if !gate.is_visible(who) || gate.authorize(who, wire::FORBIDDEN).is_err() {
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

    pub(crate) async fn judge(&self, entry: &Entry) -> Result<Verdict, Error> {
        // The parser's message can quote the payload.
        let lost = || {
            let (event, id) = (self.name(), &entry.id);
            tracing::error!(
                event,
                id,
                "a stored event does not fit its type, and is skipped"
            );
            Ok(Verdict::Lost)
        };
        contained(async {
            match self.filter.as_ref().map(|passes| passes(&entry.data)) {
                Some(Ok(false)) => return Ok(Verdict::Pass),
                Some(Err(_)) => return lost(),
                Some(Ok(true)) | None => {}
            }
            for check in &self.kind.rules.event_checks {
                let Some(who) = self.who.clone() else {
                    return Ok(Verdict::Pass);
                };
                let Ok(answer) = check(who, &entry.data) else {
                    return lost();
                };
                if !answer.await? {
                    return Ok(Verdict::Pass);
                }
            }
            Ok(Verdict::Send)
        })
        .await
    }
}

/// Turns a panic or a hang of the app's code into an error.
async fn contained<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(CHECK_TIME, AssertUnwindSafe(work).catch_unwind())
        .await
        .map_err(|_| Error::internal("an event type's check took too long"))?
        .map_err(|_| Error::internal("an event type's filter or check panicked"))?
}
