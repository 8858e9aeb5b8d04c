//! What clients answer, and whether an answer fits its question.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{ELICIT, SAMPLE};
use crate::error::Error;
use crate::schema::Validator;

/// What the user did with a form or a link.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub enum Answer<T> {
    /// The user agreed, and gave this.
    Accepted(T),
    /// The user said no.
    Declined,
    /// The user closed the question without a choice.
    Cancelled,
}

impl<T> Answer<T> {
    /// What the user gave, if the user agreed.
    pub fn accepted(self) -> Option<T> {
        match self {
            Self::Accepted(content) => Some(content),
            Self::Declined | Self::Cancelled => None,
        }
    }

    pub(super) fn try_map<U>(
        self,
        convert: impl FnOnce(T) -> Result<U, Error>,
    ) -> Result<Answer<U>, Error> {
        Ok(match self {
            Self::Accepted(content) => Answer::Accepted(convert(content)?),
            Self::Declined => Answer::Declined,
            Self::Cancelled => Answer::Cancelled,
        })
    }
}

impl Answer<Value> {
    /// From a result that has passed [`check_answer`].
    pub(super) fn of(result: Value) -> Self {
        match result["action"].as_str() {
            Some("accept") => Self::Accepted(content(&result)),
            Some("decline") => Self::Declined,
            _ => Self::Cancelled,
        }
    }
}

/// Clients send a field that was left empty as null, or leave it out.
fn content(result: &Value) -> Value {
    result
        .get("content")
        .filter(|content| !content.is_null())
        .map_or_else(|| json!({}), crate::util::digest::without_nulls)
}

/// A folder or file that the client works in.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Root {
    /// Its `file://` URI.
    pub uri: String,
    /// Its name, for people.
    pub name: Option<String>,
}

fn malformed(key: &str, problem: impl std::fmt::Display) -> Error {
    Error::bad_params(format!(
        "the answer `inputResponses.{key}` is malformed: {problem}"
    ))
}

pub(super) fn read<T: DeserializeOwned>(key: &str, value: Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(value).map_err(|error| malformed(key, error))
}

pub(crate) fn check_answer(key: &str, request: &Value, answer: &Value) -> Result<(), Error> {
    if !answer.is_object() {
        return Err(malformed(key, "it must be an object"));
    }
    match request["method"].as_str() {
        Some(ELICIT) => match (
            answer["action"].as_str(),
            request["params"].get("requestedSchema"),
        ) {
            (Some("accept"), Some(schema)) => Validator::given(schema)
                .map_err(Error::internal)?
                .check(&content(answer))
                .map_err(|faults| malformed(key, faults)),
            (Some("accept" | "decline" | "cancel"), _) => Ok(()),
            _ => Err(malformed(
                key,
                "its `action` must be `accept`, `decline` or `cancel`",
            )),
        },
        Some(SAMPLE) if answer["content"].is_object() || answer["content"].is_array() => Ok(()),
        Some(SAMPLE) => Err(malformed(
            key,
            "its `content` must be a block or a list of blocks",
        )),
        _ => read::<Vec<Root>>(key, answer["roots"].clone()).map(drop),
    }
}
