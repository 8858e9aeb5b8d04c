//! Says where a document is not JSON or YAML, and why, in words for its author.

use mcp_axum_protocol::JsonFault;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error as YamlError, MessageFormatter, UserMessageFormatter};

use crate::Error;

/// How many characters on each side of the place are quoted.
const NEAR: usize = 30;

const QUOTE_IT: &str = "put text that starts with a mark, such as `*`, `[` or `-`, in quotes";
const CLOSE_IT: &str =
    "close the quote on this line or an earlier one, or put all of the text in quotes";
const CLOSE_BRACKET: &str = "is a `[` or `{` before this not closed?";

/// A part of the YAML parser's message, and the usual fix.
const YAML_FIXES: [(&str, &str); 13] = [
    (
        "mapping values are not allowed",
        "put text that has `: ` in quotes, or check the indentation and the line before, where a list's item starts with `- `",
    ),
    (
        "simple key expected",
        "a key needs `: ` after it, with the space, and text that goes on from the line before needs more indentation",
    ),
    (
        "did not find expected key",
        "check its indentation, and the quotes before it",
    ),
    (
        "did not find expected '-'",
        "start each item with `- `, at the same indentation",
    ),
    (
        "unknown escape",
        "put text that has a backslash in single quotes",
    ),
    ("tabs disallowed", "indent with spaces"),
    ("found a tab", "indent the next line with spaces"),
    ("invalid trailing content", CLOSE_IT),
    ("unclosed bracket", "close it, or put the text in quotes"),
    ("illegal placement of ':'", CLOSE_BRACKET),
    ("unexpected character: `|'", CLOSE_BRACKET),
    ("unexpected character: `>'", CLOSE_BRACKET),
    (
        "expected string scalar",
        "a key must be text, so put any `{` or `[` that starts it in quotes",
    ),
];

pub(crate) fn in_yaml(text: &str, error: &YamlError) -> Error {
    let line = error
        .location()
        .and_then(|at| text.lines().nth((at.line() as usize).checked_sub(1)?));
    let stray = line.and_then(stray_line);
    let cause = match error.original_error() {
        _ if stray.is_some() => stray.unwrap_or_default().to_owned(),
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
            let usual = YAML_FIXES.iter().find(|(part, _)| message.contains(part));
            let fix = match usual {
                _ if has_special_space(text) => {
                    "the document has a no-break space, or another special one, as indentation or after a colon"
                }
                Some((part, _))
                    if part.starts_with("did not") && line.is_some_and(has_marked_text) =>
                {
                    QUOTE_IT
                }
                Some((_, fix)) => fix,
                None if message.starts_with("unexpected character")
                    || line.is_some_and(has_marked_text) =>
                {
                    QUOTE_IT
                }
                None => "",
            };
            format!("{message}; {fix}")
                .trim_end_matches("; ")
                .to_owned()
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

/// Why a line does not belong in YAML, whatever the parser made of it.
fn stray_line(line: &str) -> Option<&'static str> {
    let starts_with = |marks: &[&str]| marks.iter().any(|it| line.trim_start().starts_with(it));
    let causes: [(&[&str], _); 3] = [
        (
            &["```"],
            "this is a Markdown fence; give only what is inside it",
        ),
        (
            &["<<<<<<<", "=======", ">>>>>>>"],
            "this marks a merge conflict",
        ),
        (&["// ", "/* "], "a comment starts with `#`"),
    ];
    let has_control = line.contains(|it: char| it.is_control() && it != '\t');
    let found = causes.into_iter().find(|(marks, _)| starts_with(marks));
    found
        .map(|(_, cause)| cause)
        .or(has_control.then_some("it has a control character, which may be invisible"))
}

/// Whether a value starts with a mark that means something in YAML, and goes on as prose.
fn has_marked_text(line: &str) -> bool {
    let value = line.split_once(": ").map_or("", |(_, value)| value.trim());
    value.starts_with(['[', '{', '|', '>', '-', '?', ','])
        && value.contains(' ')
        && !value.ends_with([']', '}'])
}

/// YAML reads it as text, so the error comes at some later place.
fn has_special_space(text: &str) -> bool {
    let is_special = |it: char| it.is_whitespace() && !it.is_ascii();
    let mut lines = text.lines().map(|it| it.trim_start_matches(' '));
    text.contains(":\u{a0}") || lines.any(|it| it.starts_with(is_special))
}

pub(crate) fn in_json(text: &str, error: &serde_json::Error) -> Error {
    let JsonFault {
        line,
        column,
        cause,
    } = JsonFault::new(text, error);
    located(text, line, column, "JSON", &cause)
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
