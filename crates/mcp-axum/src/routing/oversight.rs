//! A tool's settings for previews, plans, confirmation and approval.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Tool;
use crate::call::add_preview_argument;
use crate::config::{Settings, Spec};
use crate::error::name_a_store;

impl<S: Clone + Send + Sync + 'static> Tool<S> {
    /// Asks the user through the client, with a question made from the arguments. The answer holds as
    /// that of [`Input::confirm`](crate::Input::confirm) does.
    /// `A` is the handler's argument type, a part of it, or `serde_json::Value`.
    ///
    /// A client that cannot ask is sent to the [approval page](crate::McpBuilder::approvals), or
    /// refused if there is none. This trusts the client to ask a person, which
    /// [`needs_approval`](Self::needs_approval) does not.
    pub fn confirm<A: DeserializeOwned>(
        mut self,
        question: impl Fn(A) -> String + Send + Sync + 'static,
    ) -> Self {
        self.0.spec.oversight.question =
            Some(Arc::new(move |it| A::deserialize(it).map(&question)));
        self
    }

    /// Runs a call only once a person has approved it on the app's own page. See
    /// [`approval`](crate::approval).
    pub fn needs_approval(self) -> Self {
        self.needs_approval_if(|_: serde::de::IgnoredAny| true)
    }

    /// As [`needs_approval`](Self::needs_approval), for the calls that `rule` picks by their
    /// arguments. A call whose arguments are not an `A` needs approval. With several rules, any one is enough.
    pub fn needs_approval_if<A: DeserializeOwned>(
        mut self,
        rule: impl Fn(A) -> bool + Send + Sync + 'static,
    ) -> Self {
        let rules = &mut self.0.spec.oversight.needs_approval;
        let earlier = rules.take();
        *rules = Some(Arc::new(move |it| {
            let was_picked = earlier.as_ref().map_or(Ok(false), |earlier| earlier(it))?;
            Ok(was_picked || rule(A::deserialize(it)?))
        }));
        self
    }

    /// Declares that all the tool's effects go through `Tx`, and gives it a `preview` argument. A
    /// call with `preview: true` runs, is checked as its commit would be, and is rolled back.
    ///
    /// Events, updates and stored handles roll back with it. Anything else that the handler does,
    /// such as sending mail, does not, so skip that when [`Preview`](crate::Preview) says so.
    pub fn with_preview(mut self) -> Self {
        self.0.spec.oversight.previews = true;
        self
    }

    /// Declares that all the tool's effects go through `Tx`, and lets it be a step of a
    /// [`plan`](Self::plan), which can be previewed.
    pub fn in_plans(mut self) -> Self {
        self.0.spec.oversight.in_plans = true;
        self
    }

    pub(crate) fn running_plans(mut self) -> Self {
        self.0.spec.oversight.runs_plans = true;
        self
    }
}

/// Checks the settings, and adds to the tool's listing what they need.
pub(super) fn compile(
    spec: &mut Spec,
    schema: &mut Value,
    settings: &Settings,
) -> Result<(), String> {
    let oversight = &spec.oversight;
    if (oversight.previews || oversight.in_plans) && (spec.resumable || spec.hands_off) {
        return Err("a preview or a plan runs a tool in one transaction, which a `resumable` or handed-off task outlives; remove one".to_owned());
    }
    if oversight.in_plans
        && (oversight.runs_plans || !mcp_axum_protocol::MirroredParam::find_all(schema)?.is_empty())
    {
        return Err("a step of a plan cannot be a plan, or mirror an argument in a header; remove `in_plans`".to_owned());
    }
    if oversight.needs_approval.is_some() {
        if settings.approval_url.is_none() {
            return Err("it needs approval, and the endpoint has no page for that; add `.approvals(…)` to the builder".to_owned());
        }
        if spec.access.public {
            return Err(
                "it needs approval, which nobody can give for an anonymous caller; remove `public`"
                    .to_owned(),
            );
        }
    }
    if (oversight.previews || oversight.in_plans) && !settings.has_named_store {
        return Err(name_a_store(if oversight.previews {
            "with_preview"
        } else {
            "in_plans"
        }));
    }
    if oversight.previews {
        add_preview_argument(schema)?;
    }
    if oversight.in_plans {
        let description = spec.listing["description"].as_str().unwrap_or_default();
        spec.listing["description"] = format!("{description} Can be a step of a plan.")
            .trim()
            .into();
    }
    Ok(())
}
