//! Asking the client for input: a form, a confirmation, a model's reply, or its roots.
//!
//! The protocol is stateless, so a question ends the call with an `input_required` result. The
//! client sends the call again with the answer, and the handler runs again **from its start**,
//! this time past the question. So ask first, and act after. In a task the handler simply waits.
//!
//! ```
//! use mcp_axum::input::Answer;
//! use mcp_axum::{Error, Input};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Reason {
//!     /// Why the account is being closed.
//!     reason: String,
//! }
//!
//! async fn close_account(input: Input) -> Result<String, Error> {
//!     let Answer::Accepted(Reason { reason }) = input.elicit("reason", "Why are you leaving?").await else {
//!         return Ok("The account stays open.".to_owned());
//!     };
//!     input.confirm("close", "Close the account for good?").await?;
//!     Ok(format!("Closed, because: {reason}"))
//! }
//! ```
//!
//! Each question has a key, under which its answer comes back. Questions that are awaited
//! together, as with `tokio::join!`, go out in one round. Earlier answers travel in a sealed
//! `requestState`, which opens only for the same principal, tenant, operation and arguments,
//! within the [`input_time`](crate::Limits::input_time).
//!
//! A question that the client has not declared it can answer ends the call with error -32021, and
//! a malformed answer with -32602.

mod answer;
mod confirm;
mod sampling;

use std::sync::Arc;

pub(crate) use answer::check_answer;
pub use answer::{Answer, Root};
pub use sampling::{Sampled, Sampling};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::call::Call;
use crate::error::Error;
use crate::schema;
use crate::task::run::refuse_in_transaction;

const ELICIT: &str = "elicitation/create";
const SAMPLE: &str = "sampling/createMessage";
const ROOTS: &str = "roots/list";

/// Asks the client questions. It is an extractor for tools, prompts and resources. See the
/// [module](self) for how a handler is run again with the answers.
#[derive(Debug, Clone)]
pub struct Input(pub(crate) Arc<Call>);

impl Input {
    /// Whether the client can show a form or a confirmation.
    pub fn can_elicit(&self) -> bool {
        // A capability that names no mode means forms.
        self.capability("elicitation")
            .as_object()
            .is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
    }

    /// Whether the client can send the user to a URL.
    pub fn can_open_url(&self) -> bool {
        self.capability("elicitation")["url"].is_object()
    }

    /// Whether the client can ask its model.
    pub fn can_sample(&self) -> bool {
        self.capability("sampling").is_object()
    }

    /// Whether the client can list its roots.
    pub fn can_list_roots(&self) -> bool {
        self.capability("roots").is_object()
    }

    /// Asks the user to fill in a form with the fields of `T`, which are strings, numbers,
    /// booleans, unit enums or lists of a unit enum. Never ask for a secret this way.
    pub async fn elicit<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        message: &str,
    ) -> Answer<T> {
        let form = schema::form(&schema::derive::<T>()).map_err(|problem| {
            Error::internal(format_args!(
                "`{}` cannot be a form: {problem}",
                std::any::type_name::<T>()
            ))
        });
        let form = self.or_end(form).await;
        let answer = self.elicit_with_schema(key, message, form).await;
        self.or_end(answer.try_map(|content| answer::read(key, content)))
            .await
    }

    /// Asks with a form whose schema is known only at run time. Accepted content fits the schema.
    pub async fn elicit_with_schema(
        &self,
        key: &str,
        message: &str,
        schema: Value,
    ) -> Answer<Value> {
        let needs = (!self.can_elicit()).then(|| json!({"elicitation": {"form": {}}}));
        Answer::of(
            self.ask(
                key,
                ELICIT,
                json!({"mode": "form", "message": message, "requestedSchema": schema}),
                needs,
            )
            .await,
        )
    }

    /// Asks the user to open a page, for what must not pass through the client, such as a payment.
    /// Acceptance says only that the user agreed to open it.
    pub async fn open_url(&self, key: &str, message: &str, url: &str) -> Answer<()> {
        let needs = (!self.can_open_url()).then(|| json!({"elicitation": {"url": {}}}));
        let answer = Answer::of(
            self.ask(
                key,
                ELICIT,
                json!({"mode": "url", "message": message, "url": url}),
                needs,
            )
            .await,
        );
        self.or_end(answer.try_map(|_| Ok(()))).await
    }

    /// Asks the client's model.
    pub async fn sample(&self, key: &str, request: Sampling) -> Sampled {
        let needs = request.needs(&self.capability("sampling"));
        Sampled::of(self.ask(key, SAMPLE, request.into_params(), needs).await)
    }

    /// Asks for the folders that the client works in.
    pub async fn roots(&self, key: &str) -> Vec<Root> {
        let needs = (!self.can_list_roots()).then(|| json!({"roots": {}}));
        let mut answer = self.ask(key, ROOTS, json!({}), needs).await;
        self.or_end(answer::read(key, answer["roots"].take())).await
    }

    /// Keeps a value for the later rounds of this call, in the sealed state.
    pub fn remember(&self, key: &str, value: &impl Serialize) -> Result<(), Error> {
        self.0
            .questions
            .remember(key, serde_json::to_value(value).map_err(Error::internal)?);
        Ok(())
    }

    /// What an earlier round of this call chose to [`remember`](Self::remember).
    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_value(self.0.questions.recall(key)?).ok()
    }

    fn capability(&self, name: &str) -> Value {
        self.0
            .envelope
            .client_capabilities()
            .get(name)
            .cloned()
            .unwrap_or_default()
    }

    /// `needs` is the capability for the question, if the client lacks it.
    async fn ask(&self, key: &str, method: &str, params: Value, needs: Option<Value>) -> Value {
        if let Some(capability) = needs.filter(|_| !self.0.questions.has_answer(key)) {
            return self
                .0
                .end_with(Err(Error::missing_capability(capability)))
                .await;
        }
        if !self.0.questions.has_answer(key) && self.0.is_task() {
            self.or_end(refuse_in_transaction(&self.0, "ask for input"))
                .await;
        }
        let request = json!({"method": method, "params": params});
        let answer = self.0.questions.answer(key, &request).await;
        self.or_end(check_answer(key, &request, &answer)).await;
        answer
    }

    /// Ends the call on an error, so that the app's own error type cannot change its meaning.
    async fn or_end<T>(&self, result: Result<T, Error>) -> T {
        let error = match result {
            Ok(value) => return value,
            Err(error) => error,
        };
        self.0.end_with(Err(error)).await
    }
}
