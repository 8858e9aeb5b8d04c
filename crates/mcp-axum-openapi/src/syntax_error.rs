//! Says where a document is not JSON or YAML, and why, in words for its author.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error as YamlError, MessageFormatter, UserMessageFormatter};

use crate::Error;

/// How many characters on each side of the place are quoted.
const NEAR: usize = 30;

const QUOTE_IT: &str = "put text that starts with `*`, `&`, `@`, `%` or a backtick in quotes";
const ALIGN_IT: &str = "check its indentation, and the quotes before it";

/// A part of the YAML parser's message, and the usual fix.
const YAML_FIXES: [(&str, &str); 7] = [
    (
        "mapping values are not allowed",
        "put text that has `: ` in quotes, or check the indentation",
    ),
    ("did not find expected key", ALIGN_IT),
    ("did not find expected '-'", ALIGN_IT),
    (
        "unknown escape",
        "put text that has a backslash in single quotes",
    ),
    ("tabs disallowed", "indent with spaces"),
    ("unexpected character", QUOTE_IT),
    (
        "expected string scalar",
        "a key must be text, so put any `{` or `[` that starts it in quotes",
    ),
];

pub(crate) fn in_yaml(text: &str, error: &YamlError) -> Error {
    let line = error
        .location()
        .and_then(|at| text.lines().nth((at.line() as usize).checked_sub(1)?));
    let cause = match error.original_error() {
        _ if line.is_some_and(|it| it.starts_with("```")) => {
            "this is a Markdown fence; give only what is inside it".to_owned()
        }
        YamlError::MultipleDocuments { .. } => {
            "a second YAML document starts here; give only the OpenAPI one".to_owned()
        }
        YamlError::UnknownAnchor { .. } => {
            format!("this alias names no anchor before it; {QUOTE_IT}")
        }
        YamlError::Budget {
            breach: BudgetBreach::Depth { depth, .. },
            ..
        } => format!("it nests more than {} deep", depth - 1),
        YamlError::Budget { .. } | YamlError::AliasReplayLimitExceeded { .. } => {
            "its aliases expand to too much".to_owned()
        }
        YamlError::InvalidScalar { .. } => {
            "this value is not of the type that its tag names".to_owned()
        }
        other => {
            let message = UserMessageFormatter.format_message(other);
            match YAML_FIXES.iter().find(|(part, _)| message.contains(part)) {
                _ if has_special_space(text) => format!(
                    "{message}; the document has a no-break space as indentation or after a colon"
                ),
                Some((_, fix)) => format!("{message}; {fix}"),
                None => message.into_owned(),
            }
        }
    };
    match error.location() {
        Some(at) => located(
            text,
            at.line() as usize,
            at.column() as usize,
            "YAML",
            &cause,
        ),
        None => Error::document("#", format!("it is not valid YAML: {cause}")),
    }
}

/// YAML reads it as text, so the error comes at some later place.
fn has_special_space(text: &str) -> bool {
    text.contains(":\u{a0}")
        || text
            .lines()
            .any(|it| it.trim_start_matches(' ').starts_with('\u{a0}'))
}

pub(crate) fn in_json(text: &str, error: &serde_json::Error) -> Error {
    // Its column counts bytes.
    let line = text
        .lines()
        .nth(error.line().saturating_sub(1))
        .unwrap_or_default();
    let (before, rest) = line.split_at(line.floor_char_boundary(error.column().saturating_sub(1)));
    let message = error.to_string();
    let message = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(cause, _)| cause);
    let cause = match rest.chars().next() {
        _ if error.is_eof() => {
            "it ends too early; is it cut off, or is a bracket or quote not closed?"
        }
        _ if message.contains("control character") => {
            "a string has a line break or tab, or is not closed; write `\\n` or `\\t`"
        }
        _ if message == "invalid escape" => "a backslash in a string must be written `\\\\`",
        _ if message.contains("hex escape") => "a `\\u` escape is half of a surrogate pair",
        _ if message.contains("recursion limit") => "it nests more than 127 deep",
        _ if rest.starts_with("NaN") || rest.starts_with("Infinity") => "JSON has no such number",
        Some('/' | '#') => "JSON has no comments",
        Some('\'' | '‘' | '’' | '“' | '”') => "JSON has only straight double quotes",
        Some(other) if other.is_whitespace() && !other.is_ascii() => {
            "this is a special space; use a plain one"
        }
        Some('"') if message.starts_with("expected `,`") => "a comma is missing before this",
        _ => message,
    };
    located(
        text,
        error.line(),
        before.chars().count() + 1,
        "JSON",
        cause,
    )
}

/// Both count from 1.
fn located(text: &str, line: usize, column: usize, language: &str, cause: &str) -> Error {
    let written = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let near = written
        .chars()
        .skip(column.saturating_sub(NEAR + 1))
        .take(2 * NEAR);
    let near: String = near
        .map(|it| if it.is_control() { ' ' } else { it })
        .collect();
    let near = match near.trim() {
        "" => String::new(),
        near => format!(" near `{near}`"),
    };
    Error::document(
        format!("line {line} column {column}"),
        format!("it is not valid {language}{near}: {cause}"),
    )
}
