use std::sync::Arc;

use serde_json::{Value, json};

use crate::error::Error;
use crate::handler::{Erased, FromArguments, Handler, IntoReply, erase};
use crate::wire::Outcome;

/// The most values that the specification allows in one result.
const MOST_VALUES: usize = 100;

/// What the user has typed so far: the last parameter of a completion handler.
#[derive(Debug, Clone)]
pub struct Completing(Value);

impl Completing {
    /// The start of the value.
    pub fn value(&self) -> &str {
        self.0["argument"]["value"].as_str().unwrap_or_default()
    }

    /// Another argument that the user has already filled in.
    pub fn other(&self, name: &str) -> Option<&str> {
        self.0["context"]["arguments"][name].as_str()
    }
}

impl FromArguments for Completing {
    type Arguments = Value;

    fn from_arguments(params: Value) -> Result<Self, Error> {
        Ok(Self(params))
    }
}

pub(super) fn completer<H, T, S>(handler: H) -> Erased<S>
where
    H: Handler<T, S, Output: IntoReply<Vec<String>>>,
    T: 'static,
    S: Clone + Send + Sync + 'static,
{
    erase(handler, |_, values: Vec<String>| completion_result(&values))
}

/// For an argument that has no completer.
pub(super) fn no_completer() -> Erased<()> {
    Arc::new(|_, ()| Box::pin(std::future::ready(completion_result(&[]))))
}

fn completion_result(values: &[String]) -> Result<Outcome, Error> {
    let shown = &values[..values.len().min(MOST_VALUES)];
    Outcome::complete(
        &json!({"completion": {"values": shown, "total": values.len(), "hasMore": values.len() > shown.len()}}),
    )
}
