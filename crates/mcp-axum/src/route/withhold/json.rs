//! Finds what to withhold in JSON, so that the rest stays as it was written and is still JSON.

use std::ops::Range;

use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::fields::Position;
use super::{Redaction, Redactor, is_paging_token};
use crate::util::json_text;

/// Each level reads its values again. One that lies deeper is withheld whole, if it needs a look.
const DEEPEST: usize = 64;

pub(super) struct JsonWalk<'a> {
    pub(super) redactor: &'a Redactor<'a>,
    pub(super) whole: &'a str,
    pub(super) edits: &'a mut Vec<Redaction>,
}

impl JsonWalk<'_> {
    /// Searches one value or several in a row, and gives the end of the last whole one.
    pub(super) fn run(mut self, root: &Position<'_>) -> usize {
        let mut end = 0;
        let values = Deserializer::from_str(self.whole).into_iter::<&RawValue>();
        for value in values.map_while(Result::ok) {
            self.value(value.get(), "", root, 0);
            end = self.place(value.get()).end;
        }
        end
    }

    fn place(&self, part: &str) -> Range<usize> {
        json_text::place(part, self.whole)
    }

    fn withhold(&mut self, json: &str) {
        if json != "null" {
            self.edits.push(Redaction::Value(self.place(json)));
        }
    }

    /// `name` is that of the member that holds the value.
    fn value(&mut self, json: &str, name: &str, at: &Position<'_>, depth: usize) {
        let rules = self.redactor.rules;
        if at.is_secret() && depth > 0 {
            return self.withhold(json);
        }
        let first = json.as_bytes()[0];
        if first == b'"' {
            return self.string(json, name);
        }
        if !matches!(first, b'{' | b'[') {
            if self.redactor.is_credential(json.as_bytes()) {
                self.withhold(json);
            }
            return;
        }
        if !((rules.has_unnamed_fields && at.leads_to_a_mark())
            || self.redactor.suspects(json.as_bytes()))
        {
            return;
        }
        match first {
            _ if depth == DEEPEST => self.withhold(json),
            b'[' => match json_text::items(json) {
                Ok(items) => {
                    for (index, item) in items.into_iter().enumerate() {
                        self.value(item, name, &at.item(index), depth + 1);
                    }
                }
                Err(_) => self.withhold(json),
            },
            _ => match json_text::members(json) {
                Ok(members) => {
                    for (key, value) in members {
                        self.member(key, value, at, depth + 1);
                    }
                }
                Err(_) => self.withhold(json),
            },
        }
    }

    fn member(&mut self, key: &str, json: &str, parent: &Position<'_>, depth: usize) {
        let (rules, name) = (self.redactor.rules, json_text::name(key).into_owned());
        if rules.revealed.contains(&name) {
            return;
        }
        self.inside_string(key, true);
        if rules.withheld.contains(&name)
            || (json.starts_with('"') && rules.repeated.contains(&name))
        {
            return self.withhold(json);
        }
        self.value(json, &name, &parent.member(&name), depth);
    }

    fn string(&mut self, json: &str, name: &str) {
        let content = &json[1..json.len() - 1];
        if self.redactor.is_credential(content.as_bytes()) {
            return self.withhold(json);
        }
        self.inside_string(json, !is_paging_token(name, content));
    }

    fn inside_string(&mut self, json: &str, with_jwts: bool) {
        let content = &json[1..json.len() - 1];
        let start = self.place(content).start;
        let found = self
            .redactor
            .find_in_json_string(content.as_bytes(), with_jwts);
        let edits = found
            .into_iter()
            .map(|it| Redaction::Text(start + it.start..start + it.end));
        self.edits.extend(edits);
    }
}
