use mcp_axum_protocol::PromptResult;

use super::completion::completer;
use super::definition::{Definition, entry_settings};
use crate::config::Kind;
use crate::handler::{Handler, IntoReply, erase};
use crate::wire::Outcome;

/// A message template that a user can pick.
///
/// The fields of the handler's `Json<T>` are its arguments. Clients send each as text, which is
/// converted to the field's type.
#[derive(Debug)]
#[must_use]
pub struct Prompt<S = ()>(pub(super) Definition<S>);

impl<S: Clone + Send + Sync + 'static> Prompt<S> {
    /// A prompt whose arguments follow from the handler's types.
    pub fn new<H, T>(name: impl Into<String>, description: impl Into<String>, handler: H) -> Self
    where
        H: Handler<T, S>,
        H::Output: IntoReply<PromptResult>,
        T: 'static,
    {
        let handler = erase(handler, |_, result: PromptResult| {
            Ok(Outcome::prompt(result))
        });
        let mut definition = Definition::new::<H, T>(Kind::Prompt, name.into(), handler);
        definition.spec.listing["description"] = description.into().into();
        Self(definition)
    }

    entry_settings!();

    /// Suggests values for an argument. The handler takes [`Completing`](crate::Completing) last.
    pub fn complete<H, T>(mut self, argument: impl Into<String>, handler: H) -> Self
    where
        H: Handler<T, S>,
        H::Output: IntoReply<Vec<String>>,
        T: 'static,
    {
        self.0
            .completers
            .push((argument.into(), completer(handler)));
        self
    }
}
