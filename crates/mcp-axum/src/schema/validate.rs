//! Checks arguments, in words that let a model correct them.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::Error;

const MOST_FAULTS: usize = 8;

/// Finding every fault takes memory for each, so larger input is told only its first.
const THOROUGH_BYTES: usize = 32 * 1024;

pub(crate) struct Validator(jsonschema::Validator);

impl Validator {
    /// For a derived schema. Its formats are checked, since the type will insist on them.
    pub(crate) fn derived(schema: &Value) -> Result<Self, String> {
        Self::build(jsonschema::options().should_validate_formats(true), schema)
    }

    /// For a schema that the user wrote, whose formats mean what its draft says.
    pub(crate) fn given(schema: &Value) -> Result<Self, String> {
        Self::build(jsonschema::options(), schema)
    }

    fn build(options: jsonschema::ValidationOptions<'_>, schema: &Value) -> Result<Self, String> {
        // Another crate in the build may have turned on jsonschema's fetching of `$ref`.
        options
            .offline()
            .build(schema)
            .map(Self)
            .map_err(|error| format!("its schema is not valid: {error}"))
    }

    /// `size` is that of the text which `value` came from.
    pub(crate) fn check(&self, value: &Value, size: usize) -> Result<(), String> {
        if self.0.is_valid(value) {
            return Ok(());
        }
        let faults: Vec<_> = if size <= THOROUGH_BYTES {
            self.0
                .iter_errors(value)
                .take(MOST_FAULTS)
                .map(|fault| describe(&fault))
                .collect()
        } else {
            self.0.validate(value).err().iter().map(describe).collect()
        };
        Err(faults.join("; "))
    }
}

fn describe(fault: &ValidationError<'_>) -> String {
    let path = fault.instance_path().as_str();
    if let ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } =
        fault.kind()
    {
        // "Matches no branch" helps nobody. The branches that got furthest say what is wrong.
        let reach = |fault: &ValidationError<'_>| {
            (
                fault.instance_path().as_str().matches('/').count(),
                !matches!(fault.kind(), ValidationErrorKind::Type { .. }),
            )
        };
        let fewest = context
            .iter()
            .filter(|branch| branch.iter().any(|fault| reach(fault).1))
            .map(Vec::len)
            .min();
        let nearest: Vec<_> = context
            .iter()
            .filter(|branch| fewest.is_none_or(|fewest| branch.len() <= fewest))
            .filter_map(|branch| branch.first())
            .collect();
        let furthest = nearest.iter().map(|fault| reach(fault)).max();
        let mut causes: Vec<_> = nearest
            .into_iter()
            .filter(|fault| Some(reach(fault)) == furthest)
            .take(MOST_FAULTS)
            .map(describe)
            .collect();
        causes.dedup();
        if !causes.is_empty() {
            return causes.join(", or ");
        }
    }
    let field: Vec<_> = path
        .split('/')
        .skip(1)
        .map(|key| key.replace("~1", "/").replace("~0", "~"))
        .collect();
    let subject = if field.is_empty() {
        "the input".to_owned()
    } else {
        format!("`{}`", field.join("."))
    };
    match fault.kind() {
        ValidationErrorKind::Required { property } => {
            let name = property.as_str().unwrap_or_default().to_owned();
            format!("`{}` is required", [field, vec![name]].concat().join("."))
        }
        // The library's own text lists only the first few options.
        ValidationErrorKind::Enum { options } => format!("{subject} must be one of {options}"),
        // The value is left out, as it may be large.
        _ => match fault.masked_with(subject.as_str()).to_string() {
            text if text.contains(&subject) => text,
            text => format!("{subject}: {text}"),
        },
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
