//! What a tool declares about previews, plans, and the person who must agree to a call.

use std::sync::Arc;

use serde_json::Value;

type OfArguments<T> = Arc<dyn Fn(&Value) -> Result<T, serde_json::Error> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Oversight {
    /// Whether it takes the `preview` argument.
    pub(crate) previews: bool,
    pub(crate) in_plans: bool,
    /// Whether it is the tool that runs plans.
    pub(crate) runs_plans: bool,
    /// The question to confirm.
    pub(crate) question: Option<OfArguments<String>>,
    pub(crate) needs_approval: Option<OfArguments<bool>>,
}

/// How far a person has agreed to a call, or must.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Consent {
    None,
    /// Through the client.
    Confirmed,
    /// On the app's own page.
    Approved,
}

impl Oversight {
    /// Whether any call of it may have to wait for a person.
    pub(crate) fn may_ask(&self) -> bool {
        self.runs_plans || self.question.is_some() || self.needs_approval.is_some()
    }

    /// What a call needs. Arguments that are not known yet, or that the rule cannot read, need the
    /// most.
    pub(crate) fn needed(&self, arguments: Option<&Value>) -> Consent {
        match (&self.needs_approval, &self.question) {
            (Some(rule), _) if arguments.is_none_or(|it| rule(it).unwrap_or(true)) => {
                Consent::Approved
            }
            (_, Some(_)) => Consent::Confirmed,
            _ => Consent::None,
        }
    }
}
