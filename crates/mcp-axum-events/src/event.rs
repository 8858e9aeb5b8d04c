use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use mcp_axum::host::ChecksBuilder;
use mcp_axum::{Error, Principal};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::audience::EventAudience;
use crate::subscriber::{PayloadFilter, Rules};

/// The payload of an event. It must serialize to an object.
///
/// Stored events outlive a deploy, so give a new field a default, and a changed type a new name.
pub trait Event: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// What clients subscribe to, such as `order.shipped`.
    const NAME: &'static str;

    /// The id by which clients drop duplicates, if the event has one where it came from. It is 1 to
    /// 255 bytes, with no control character. The default is a random one.
    fn id(&self) -> Option<String> {
        None
    }
}

/// The arguments of an event type that takes none.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct NoArguments {}

/// Declares the event `E`: who may subscribe to it, and with which arguments `A`.
///
/// An event reaches only the principal that it is about, unless its type says
/// [`to_tenant`](Self::to_tenant) or [`to_everyone`](Self::to_everyone).
#[must_use]
pub struct EventType<E, A = NoArguments> {
    pub(crate) checks: ChecksBuilder,
    pub(crate) rules: Rules,
    types: PhantomData<fn(E, A)>,
}

impl<E: Event> EventType<E> {
    /// An event type with no arguments. The model reads `description`.
    pub fn new(description: impl Into<String>) -> Self {
        Self::of(description.into())
    }
}

impl<E: Event, A: DeserializeOwned + JsonSchema + Send + Sync + 'static> EventType<E, A> {
    fn of(description: String) -> Self {
        Self {
            checks: ChecksBuilder::new::<A, E>(),
            rules: Rules {
                name: E::NAME,
                payload: TypeId::of::<E>(),
                description,
                audience: EventAudience::default(),
                filter_for: None,
                subscriber_checks: Vec::new(),
                event_checks: Vec::new(),
            },
            types: PhantomData,
        }
    }

    /// An event type whose subscribers give arguments, and get the events that pass `filter`.
    pub fn filtered(
        description: impl Into<String>,
        filter: impl Fn(&A, &E) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (mut this, filter) = (Self::of(description.into()), Arc::new(filter));
        this.rules.filter_for = Some(Box::new(move |arguments| {
            let (arguments, filter) = (A::deserialize(arguments)?, filter.clone());
            let bound = move |data: &str| Ok(filter(&arguments, &serde_json::from_str(data)?));
            Ok(Box::new(bound) as PayloadFilter)
        }));
        this
    }

    /// Sends each event to the whole tenant of the principal that it is about. An event about a
    /// principal with no tenant still reaches that principal alone.
    pub fn to_tenant(mut self) -> Self {
        self.rules.audience = EventAudience::Tenant;
        self
    }

    /// Sends each event to every subscriber, of any tenant and issuer.
    pub fn to_everyone(mut self) -> Self {
        self.rules.audience = EventAudience::Everyone;
        self
    }

    /// Requires a scope, on top of any others. A caller without it gets the 403 that lets a client
    /// step up, and still sees the event type listed.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.checks.scope(scope.into());
        self
    }

    /// Hides the event type from anonymous callers and from principals that fail `predicate`.
    pub fn visible_if(
        mut self,
        predicate: impl Fn(&Principal) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.checks.visible_if(predicate);
        self
    }

    /// Opens it to callers with no token, on an endpoint that has both `auth` and `anonymous`.
    /// It needs [`to_everyone`](Self::to_everyone).
    pub fn public(mut self) -> Self {
        self.checks.public();
        self
    }

    /// Asks the app whether a principal may subscribe with these arguments: at each request, and
    /// again after each [`recheck_time`](crate::EventLimits::recheck_time). `false` refuses or ends
    /// the subscription. An error delays it. Anonymous callers are refused.
    pub fn allow_subscriber<F>(
        mut self,
        check: impl Fn(Principal, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<bool, Error>> + Send + 'static,
    {
        (self.rules.subscriber_checks).push(Box::new(move |who, arguments| {
            Ok(Box::pin(check(who, A::deserialize(arguments)?)))
        }));
        self
    }

    /// Asks the app whether a subscriber may get this event. `false` passes over it. After an
    /// error it is asked again, and later events wait. Anonymous callers are refused.
    pub fn allow_event<F>(
        mut self,
        check: impl Fn(Principal, E) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<bool, Error>> + Send + 'static,
    {
        self.rules.event_checks.push(Box::new(move |who, data| {
            Ok(Box::pin(check(who, serde_json::from_str(data)?)))
        }));
        self
    }
}

impl<E, A> fmt::Debug for EventType<E, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EventType").field(&self.rules.name).finish()
    }
}
