use std::fmt;

/// Where a text is not JSON, and why, in words for its author.
#[derive(Debug)]
pub struct JsonFault {
    /// The line, from 1.
    pub line: usize,
    /// The character in that line, from 1.
    pub column: usize,
    /// What is wrong there.
    pub cause: String,
}

impl JsonFault {
    /// Explains the `error` that reading `text` gave.
    pub fn new(text: &str, error: &serde_json::Error) -> Self {
        let line = text
            .lines()
            .nth(error.line().saturating_sub(1))
            .unwrap_or_default();
        // Its column counts bytes.
        let (before, rest) =
            line.split_at(line.floor_char_boundary(error.column().saturating_sub(1)));
        let message = error.to_string();
        let message = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(cause, _)| cause);
        let starts_with = |words: &[&str]| words.iter().any(|word| rest.starts_with(word));
        let cause = match rest.chars().next() {
            _ if text.trim().is_empty() => "it is empty",
            _ if error.is_eof() => {
                "it ends too early; is it cut off, or is a bracket or quote not closed?"
            }
            _ if message.contains("control character") => {
                "a string has a line break or tab, or is not closed; write `\\n` or `\\t`"
            }
            _ if message == "invalid escape" => "a backslash in a string must be written `\\\\`",
            _ if message.contains("hex escape") => "a `\\u` escape is half of a surrogate pair",
            _ if message.contains("recursion limit") => "it nests more than 127 deep",
            _ if starts_with(&["NaN", "Infinity"]) => "JSON has no such number",
            _ if starts_with(&["True", "False", "None"]) => "JSON has `true`, `false` and `null`",
            _ if starts_with(&["```"]) => "this is a Markdown fence; give only what is inside it",
            Some('/' | '#') => "JSON has no comments",
            Some('\'' | '‘' | '’' | '“' | '”') => "JSON has only straight double quotes",
            Some(other) if other.is_whitespace() && !other.is_ascii() => {
                "this is a special space; use a plain one"
            }
            Some('"') if message.starts_with("expected `,`") => "a comma is missing before this",
            Some('}' | ']') if ends_in_comma(text, rest) => "JSON has no trailing comma",
            _ => message,
        };
        Self {
            line: error.line(),
            column: before.chars().count() + 1,
            cause: cause.to_owned(),
        }
    }
}

/// Whether what `text` has before its slice `rest` does.
fn ends_in_comma(text: &str, rest: &str) -> bool {
    let before = &text[..rest.as_ptr().addr() - text.as_ptr().addr()];
    before.trim_end().ends_with(',')
}

impl fmt::Display for JsonFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "at line {} column {}, {}",
            self.line, self.column, self.cause
        )
    }
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    #[test]
    fn the_cause_is_named() {
        for (text, said) in [
            ("", "it is empty"),
            (
                "{\"é\": 1,\n}",
                "at line 2 column 1, JSON has no trailing comma",
            ),
            ("[1,]", "trailing comma"),
            ("```json\n{}", "Markdown"),
            ("// Mine.\n{}", "no comments"),
            ("[NaN]", "no such number"),
            ("[True]", "`true`"),
        ] {
            let error = serde_json::from_str::<IgnoredAny>(text).unwrap_err();
            let fault = super::JsonFault::new(text, &error).to_string();
            assert!(fault.contains(said), "{fault}");
        }
    }
}
