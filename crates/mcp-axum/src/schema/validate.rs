//! Checks a value against a schema.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::fault::{self, Fault, MOST_FAULTS};
use crate::error::Error;

/// Finding every fault takes memory for each, so input of more values is told only its first.
const THOROUGH_VALUES: usize = 8 * 1024;

/// Each part of a customer's schema can find a fault in each value, even on the way to the first.
const MOST_POSSIBLE_FAULTS: usize = 128 * 1024;

pub(crate) struct Validator {
    compiled: jsonschema::Validator,
    /// The number of its schema's parts if a customer may have written that, and otherwise zero.
    parts: usize,
}

impl Validator {
    /// For a derived schema. Its formats are checked, since the type will insist on them.
    pub(crate) fn derived(schema: &Value) -> Result<Self, String> {
        Self::build(jsonschema::options().should_validate_formats(true), schema)
    }

    /// For a schema that the user wrote, whose formats mean what its draft says.
    pub(crate) fn given(schema: &Value) -> Result<Self, String> {
        Self::build(jsonschema::options(), schema)
    }

    /// For one that a customer may have written. The usual engine can backtrack in a pattern.
    pub(crate) fn untrusted(schema: &Value, parts: usize) -> Result<Self, String> {
        let linear = jsonschema::PatternOptions::regex();
        let built = Self::build(jsonschema::options().with_pattern_options(linear), schema)?;
        Ok(Self { parts, ..built })
    }

    fn build(options: jsonschema::ValidationOptions<'_>, schema: &Value) -> Result<Self, String> {
        // Another crate in the build may have turned on jsonschema's fetching of `$ref`.
        options
            .offline()
            .build(schema)
            .map(|compiled| Self { compiled, parts: 0 })
            .map_err(|error| format!("its schema is not valid: {error}"))
    }

    pub(super) fn is_valid(&self, value: &Value) -> bool {
        self.compiled.is_valid(value)
    }

    pub(crate) fn check(&self, value: &Value) -> Result<(), String> {
        if self.is_valid(value) {
            return Ok(());
        }
        Err(fault::join(&self.faults(value)))
    }

    pub(super) fn faults(&self, value: &Value) -> Vec<Fault> {
        if let Some(most) = MOST_POSSIBLE_FAULTS.checked_div(self.parts)
            && room_after(value, most).is_none()
            && !self.is_valid(value)
        {
            let text = format!(
                "it does not fit the schema, which is too large to say why for more than {most} values"
            );
            return vec![Fault::new(String::new(), text)];
        }
        let errors: Vec<_> = if room_after(value, THOROUGH_VALUES).is_some() {
            self.compiled
                .iter_errors(value)
                .take(MOST_FAULTS + 1)
                .collect()
        } else {
            self.compiled.validate(value).err().into_iter().collect()
        };
        errors.iter().flat_map(fault::describe).collect()
    }
}

/// What is left of `room` when `value` and each value inside it have taken one.
fn room_after(value: &Value, room: usize) -> Option<usize> {
    let room = room.checked_sub(1)?;
    let take = |room, inner| room_after(inner, room);
    match value {
        Value::Array(items) => items.iter().try_fold(room, take),
        // A fault holds the keys that lead to it.
        Value::Object(members) if members.keys().any(|key| key.len() > 256) => None,
        Value::Object(members) => members.values().try_fold(room, take),
        _ => Some(room),
    }
}

/// Makes the handler's type from arguments that passed the schema.
pub(crate) fn deserialize<T: DeserializeOwned>(arguments: Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(arguments).map_err(|error| Error::invalid_arguments(&error))
}

impl Error {
    pub(crate) fn invalid_arguments(faults: impl std::fmt::Display) -> Self {
        Self::invalid(format!("Invalid arguments: {faults}")).with_reason("invalid_arguments")
    }
}
