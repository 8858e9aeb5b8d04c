//! What tools, resources, prompts and extension methods have in common.

use std::fmt;
use std::sync::Arc;

use crate::config::{Kind, Spec};
use crate::handler::{Erased, Handler, with_state};
use crate::operation::Layered;

pub(crate) struct Definition<S> {
    pub(crate) spec: Spec,
    pub(crate) handler: Erased<S>,
    /// By the name of the argument that each completes.
    pub(crate) completers: Vec<(String, Erased<S>)>,
    /// Innermost first.
    pub(crate) layers: Vec<Layered>,
}

impl<S> Definition<S> {
    /// `handler` is `H`, erased.
    pub(super) fn new<H: Handler<T, S>, T>(kind: Kind, name: String, handler: Erased<S>) -> Self {
        Self {
            spec: Spec {
                trial: H::TRIAL,
                ..Spec::new(kind, name, H::ARGUMENTS)
            },
            handler,
            completers: Vec::new(),
            layers: Vec::new(),
        }
    }

    pub(super) fn with_state<S2>(self, state: &Arc<S>) -> Definition<S2>
    where
        S: Send + Sync + 'static,
    {
        let completers = self
            .completers
            .into_iter()
            .map(|(name, completer)| (name, with_state(completer, state.clone())))
            .collect();
        Definition {
            spec: self.spec,
            handler: with_state(self.handler, state.clone()),
            completers,
            layers: self.layers,
        }
    }
}

impl<S> fmt::Debug for Definition<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.spec.kind.noun(), self.spec.name)
    }
}

/// The settings that `Tool`, `Resource` and `Prompt` share.
macro_rules! entry_settings {
    () => {
        /// Sets the name that people see.
        pub fn title(mut self, title: impl Into<String>) -> Self {
            self.0.spec.listing["title"] = title.into().into();
            self
        }

        /// Adds an icon.
        pub fn icon(mut self, icon: mcp_axum_protocol::Icon) -> Self {
            let icons = &mut self.0.spec.listing["icons"];
            *icons = icons
                .as_array()
                .into_iter()
                .flatten()
                .cloned()
                .chain([serde_json::json!(icon)])
                .collect();
            self
        }

        /// Adds an entry to the `_meta` that is listed.
        pub fn meta(mut self, key: &str, value: impl Into<serde_json::Value>) -> Self {
            self.0.spec.listing["_meta"][key] = value.into();
            self
        }

        /// Requires a scope, on top of any others. A caller without it gets the 403 that lets a
        /// client step up, and still sees the entry listed.
        ///
        /// The challenge names the entry's scopes and those that the token already has, up to 2 KiB, since
        /// clients of the 2025 revisions ask for exactly that list.
        ///
        /// An endpoint offers scopes if its verifier declares one, or if it has `auth` and any entry or
        /// event type names one. There a tool that is neither `read_only` nor `public` needs a scope or
        /// `any_signed_in_caller`, also in a toolset and in `Catalogue::add`.
        pub fn scope(mut self, scope: impl Into<String>) -> Self {
            self.0.spec.access.scopes.push(scope.into());
            self
        }

        /// Hides the entry from anonymous callers and from principals that fail `predicate`. To
        /// them it does not exist, in lists, calls, completion or subscriptions.
        pub fn visible_if(
            mut self,
            predicate: impl Fn(&$crate::auth::Principal) -> bool + Send + Sync + 'static,
        ) -> Self {
            self.0
                .spec
                .access
                .predicates
                .push(std::sync::Arc::new(predicate));
            self
        }

        /// Opens the entry to callers with no token, on an endpoint that has both
        /// [`auth`](crate::McpBuilder::auth) and [`anonymous`](crate::McpBuilder::anonymous).
        pub fn public(mut self) -> Self {
            self.0.spec.access.public = true;
            self
        }

        /// Wraps this entry's operations in a tower layer, inside the router's layers. The layer
        /// added last is outermost.
        pub fn layer(mut self, layer: impl $crate::operation::OperationLayer) -> Self {
            self.0.layers.push($crate::operation::layered(layer));
            self
        }

        /// Replaces the endpoint's [`call_time`](crate::Limits::call_time).
        pub fn call_time(mut self, limit: std::time::Duration) -> Self {
            self.0.spec.limits.call_time = Some(limit);
            self
        }

        /// Replaces the endpoint's [`result_size`](crate::Limits::result_size).
        pub fn result_size(mut self, limit: usize) -> Self {
            self.0.spec.limits.result_size = Some(limit);
            self
        }
    };
}

pub(super) use entry_settings;
