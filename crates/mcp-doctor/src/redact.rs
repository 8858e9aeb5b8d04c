//! Makes text safe to print: no secrets, nothing that a terminal would obey, and not too much.

use serde_json::Value;

const MAX_CHARACTERS: usize = 400;

/// Shorter words are not keys, and hiding them would garble the report.
pub(crate) const SHORTEST_KEY: usize = 8;

pub(crate) struct Redactor {
    secrets: Vec<String>,
}

impl Redactor {
    pub(crate) fn new(mut secrets: Vec<String>) -> Self {
        secrets.sort();
        secrets.dedup();
        // One secret may contain another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { secrets }
    }

    fn hide(&self, text: &str) -> String {
        let hide = |text: String, secret: &String| text.replace(secret, "[hidden]");
        self.secrets.iter().fold(text.to_owned(), hide)
    }

    /// Hides the secrets in data, and changes nothing else.
    pub(crate) fn data(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.hide(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.data(item)).collect(),
            Value::Object(members) => (members.into_iter())
                .map(|(name, member)| (self.hide(&name), self.data(member)))
                .collect(),
            other => other,
        }
    }

    pub(crate) fn clean(&self, text: &str) -> String {
        // Before the cut, which could otherwise leave the first part of a secret.
        let text = self.hide(text);
        let words = text.split_whitespace();
        let mut characters = words
            .flat_map(|word| [' '].into_iter().chain(word.chars()))
            .skip(1);

        let mut clean = String::new();
        for character in characters.by_ref().take(MAX_CHARACTERS) {
            match character {
                '"' | '\'' | '\\' => clean.push(character),
                // Escapes controls, direction overrides and whatever else has no glyph.
                _ => clean.extend(character.escape_debug()),
            }
        }
        if characters.next().is_some() {
            clean.push_str("...");
        }
        clean
    }
}

/// Escapes control characters and direction overrides as JSON does, so JSON text stays valid.
pub(crate) fn escape_controls(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.replace("\r\n", "\n").chars() {
        let is_bidi_override =
            matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if is_bidi_override || (character.is_control() && !matches!(character, '\n' | '\t')) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
