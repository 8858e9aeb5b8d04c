use mcp_axum_protocol::{Content, PromptMessage};
use serde_json::{Value, json};

use crate::schema::one_or_many;

/// A request to the client's model. See [`Input::sample`](super::Input::sample).
#[derive(Debug, Clone)]
#[must_use]
pub struct Sampling(Value);

impl Sampling {
    /// One message from the user, and the most tokens that the reply may have.
    pub fn new(prompt: impl Into<String>, max_tokens: u32) -> Self {
        Self::conversation([PromptMessage::user(Content::text(prompt))], max_tokens)
    }

    /// Several messages, and the most tokens that the reply may have.
    pub fn conversation(
        messages: impl IntoIterator<Item = PromptMessage>,
        max_tokens: u32,
    ) -> Self {
        Self(json!({"messages": messages.into_iter().collect::<Vec<_>>(), "maxTokens": max_tokens}))
    }

    /// Sets the system prompt.
    pub fn system_prompt(self, prompt: impl Into<String>) -> Self {
        self.param("systemPrompt", prompt.into())
    }

    /// Sets any other parameter of `sampling/createMessage`, such as `temperature` or `tools`.
    pub fn param(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0[name] = value.into();
        self
    }

    /// The capability that this needs, if the client's `sampling` capability falls short of it.
    pub(super) fn needs(&self, declared: &Value) -> Option<Value> {
        let uses_tools = self.0.get("tools").or(self.0.get("toolChoice")).is_some();
        if uses_tools && !declared["tools"].is_object() {
            return Some(json!({"sampling": {"tools": {}}}));
        }
        (!declared.is_object()).then(|| json!({"sampling": {}}))
    }

    pub(super) fn into_params(self) -> Value {
        self.0
    }
}

/// The reply of the client's model. Nothing vouches for it.
#[derive(Debug, Clone)]
pub struct Sampled(Value);

impl Sampled {
    pub(super) fn of(result: Value) -> Self {
        Self(result)
    }

    /// The text of all its text blocks.
    pub fn text(&self) -> String {
        self.blocks()
            .iter()
            .filter(|block| block["type"] == "text")
            .filter_map(|block| block["text"].as_str())
            .collect()
    }

    /// Its content blocks, of any type.
    pub fn blocks(&self) -> &[Value] {
        one_or_many(&self.0["content"])
    }

    /// The model that the client says it used.
    pub fn model(&self) -> Option<&str> {
        self.0["model"].as_str()
    }

    /// Why the model stopped, such as `endTurn`.
    pub fn stop_reason(&self) -> Option<&str> {
        self.0["stopReason"].as_str()
    }
}
