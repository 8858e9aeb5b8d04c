//! Replaces the credentials in a route's reply with a visible mark.
//!
//! A reply is first scanned as bytes. Only one that may hold a credential is read as JSON.

mod escapes;
mod fields;
mod json;
mod jwt;

mod sent;

use std::borrow::Cow;
use std::ops::Range;

use fields::Position;
pub use fields::SecretFields;
use memchr::memmem;
use regex::bytes::Regex;
use sent::SHORTEST_INSIDE_TEXT;
pub(super) use sent::SentCredentials;
use serde_json::Value;

use super::schema_walk::Step;
use super::values::invalid;
use crate::auth::secret_names::{is_id, is_paging};
use crate::error::Error;
use crate::schema::WITHHELD;

/// How many levels of escapes are taken off, as for a URL in a URL in a JSON string.
const LEVELS: usize = 3;

/// What a route has declared about its replies.
#[derive(Clone, Default)]
pub(super) struct Declarations {
    pub(super) fields: Vec<SecretFields>,
    pub(super) withheld: Vec<String>,
    pub(super) revealed: Vec<String>,
    pub(super) reveals_all: bool,
}

/// The same, made ready for searching.
pub(super) struct RedactionRules {
    reveals_all: bool,
    revealed: Vec<String>,
    withheld: Vec<String>,
    /// The names of the request's secret fields.
    repeated: Vec<String>,
    fields: Vec<SecretFields>,
    /// Finds the quoted name of any field that may be secret.
    field_names: Option<Regex>,
    /// Whether a secret field can be there although `field_names` finds nothing.
    has_unnamed_fields: bool,
    has_unusual_names: bool,
}

impl RedactionRules {
    pub(super) fn new(declared: &Declarations, output_schema: Option<&Value>) -> Self {
        let all = declared
            .fields
            .iter()
            .cloned()
            .chain(output_schema.map(SecretFields::of));
        let (by_name, fields): (Vec<_>, Vec<_>) = all.partition(|it| it.is_by_name);
        let name_of = |step: &Step| match step {
            Step::Member(name) => Some(name.clone()),
            _ => None,
        };
        let repeated = by_name
            .iter()
            .flat_map(SecretFields::last_steps)
            .filter_map(name_of);
        let repeated: Vec<_> = repeated.filter(|it| !is_id(it) && !is_paging(it)).collect();
        let placed: Vec<_> = fields
            .iter()
            .flat_map(SecretFields::last_steps)
            .map(name_of)
            .collect();
        let names = || {
            placed
                .iter()
                .flatten()
                .chain(&repeated)
                .chain(&declared.withheld)
        };
        let mut patterns: Vec<_> = names()
            .map(|name| regex::escape(&format!("\"{name}\"")))
            .collect();
        patterns.sort_unstable();
        patterns.dedup();
        // If there are too many names for one pattern, every quote counts as one.
        let search = || {
            Regex::new(&patterns.join("|"))
                .or_else(|_| Regex::new("\""))
                .ok()
        };
        Self {
            field_names: (!patterns.is_empty()).then(search).flatten(),
            has_unnamed_fields: placed.contains(&None),
            has_unusual_names: names().any(|name| !name.chars().all(escapes::is_usual)),
            reveals_all: declared.reveals_all,
            revealed: declared.revealed.clone(),
            withheld: declared.withheld.clone(),
            repeated,
            fields,
        }
    }
}

/// A place for the mark.
enum Redaction {
    /// Part of a text.
    Text(Range<usize>),
    /// A whole JSON value, which becomes a string.
    Value(Range<usize>),
}

/// What to withhold from the reply to one request.
pub(super) struct Redactor<'a> {
    pub(super) rules: &'a RedactionRules,
    pub(super) credentials: &'a SentCredentials,
}

impl Redactor<'_> {
    /// For the body of a success, whose schema may mark all of it.
    pub(super) fn success(&self, body: Vec<u8>) -> Vec<u8> {
        let is_secret = !self.rules.reveals_all && Position::root(&self.rules.fields).is_secret();
        match body.trim_ascii_start().first() {
            Some(b'"') if is_secret => format!("\"{WITHHELD}\"").into(),
            Some(first) if is_secret && !b"{[".contains(first) => WITHHELD.into(),
            _ => self.bytes(body),
        }
    }

    pub(super) fn bytes(&self, text: Vec<u8>) -> Vec<u8> {
        self.apply(&text).unwrap_or(text)
    }

    pub(super) fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let changed = self.apply(text.as_bytes());
        changed.map_or(text.into(), |it| {
            String::from_utf8_lossy(&it).into_owned().into()
        })
    }

    /// As [`text`](Self::text), but a paging token stays.
    pub(super) fn paging_header<'t>(&self, name: &str, value: &'t str) -> Cow<'t, str> {
        let is_token = is_paging_token(name, value);
        let bytes = value.as_bytes();
        match is_token && !self.is_credential(bytes) && self.find(bytes, false, LEVELS).is_empty() {
            true => value.into(),
            false => self.text(value),
        }
    }

    /// `None` if there is nothing to withhold.
    fn apply(&self, text: &[u8]) -> Option<Vec<u8>> {
        if self.rules.reveals_all || !(self.rules.has_unnamed_fields || self.suspects(text)) {
            return None;
        }
        if self.is_credential(text.trim_ascii()) {
            return Some(WITHHELD.into());
        }
        let (mut edits, mut searched) = (Vec::new(), 0);
        let looks_like_json = matches!(text.trim_ascii_start().first(), Some(b'{' | b'[' | b'"'));
        if looks_like_json && let Ok(whole) = str::from_utf8(text) {
            let search = json::JsonWalk {
                redactor: self,
                whole,
                edits: &mut edits,
            };
            searched = search.run(&Position::root(&self.rules.fields));
        }
        let rest = &text[searched..];
        let mut found = self.find(rest, true, LEVELS);
        // In broken JSON, nothing tells where a secret field ends.
        let names = self.rules.field_names.as_ref().filter(|_| looks_like_json);
        found.extend(
            names
                .and_then(|names| names.find(rest))
                .map(|name| name.end()..rest.len()),
        );
        let found = merged(found).into_iter();
        edits.extend(found.map(|it| Redaction::Text(searched + it.start..searched + it.end)));
        (!edits.is_empty()).then(|| edited(text, edits))
    }

    fn is_credential(&self, text: &[u8]) -> bool {
        self.credentials.0.iter().any(|it| it.as_bytes() == text)
    }

    /// Whether the text may hold anything to withhold.
    fn suspects(&self, text: &[u8]) -> bool {
        let mut text = Cow::Borrowed(text);
        for levels_left in (0..=LEVELS).rev() {
            let mut jwts = Vec::new();
            jwt::find(&text, &mut jwts);
            let has_credential = |it: &String| memmem::find(&text, it.as_bytes()).is_some();
            if !jwts.is_empty()
                || self.credentials.0.iter().any(has_credential)
                || (self.rules.field_names.as_ref()).is_some_and(|names| names.is_match(&text))
            {
                return true;
            }
            if levels_left == 0 || !self.needs_decoding(&text) {
                break;
            }
            text = escapes::decode(&text).into();
        }
        false
    }

    /// False for the usual escapes of prose, which can hide nothing that is looked for.
    fn needs_decoding(&self, text: &[u8]) -> bool {
        let is_unusual = |it: &String| !it.chars().all(escapes::is_usual);
        let all_matter = self.rules.has_unusual_names || self.credentials.0.iter().any(is_unusual);
        escapes::has_any(text, |character| all_matter || escapes::is_usual(character))
    }

    /// The places of credentials, in order.
    fn find(&self, text: &[u8], with_jwts: bool, levels: usize) -> Vec<Range<usize>> {
        let mut found = match levels > 0 && self.needs_decoding(text) {
            true => self.find_behind_escapes(text, with_jwts, levels),
            false => Vec::new(),
        };
        if with_jwts {
            jwt::find(text, &mut found);
        }
        for credential in self
            .credentials
            .0
            .iter()
            .filter(|it| it.len() >= SHORTEST_INSIDE_TEXT)
        {
            let starts = memmem::find_iter(text, credential);
            found.extend(starts.map(|start| start..start + credential.len()));
        }
        merged(found)
    }

    fn find_behind_escapes(
        &self,
        text: &[u8],
        with_jwts: bool,
        levels: usize,
    ) -> Vec<Range<usize>> {
        let mut found = self.find(&escapes::decode(text), with_jwts, levels - 1);
        escapes::locate(text, &mut found);
        found
    }

    /// No place starts or ends inside one of the string's own escapes.
    fn find_in_json_string(&self, content: &[u8], with_jwts: bool) -> Vec<Range<usize>> {
        match content.contains(&b'\\') {
            true => self.find_behind_escapes(content, with_jwts, LEVELS),
            false => self.find(content, with_jwts, LEVELS),
        }
    }
}

/// A paging token may be a JWT. A link to the next page may also hold a JWT that is a credential.
fn is_paging_token(name: &str, value: &str) -> bool {
    is_paging(name) && !value.contains(['/', '?', ' '])
}

fn merged(mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
    places.sort_unstable_by_key(|place| place.start);
    places.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    places
}

fn edited(text: &[u8], edits: Vec<Redaction>) -> Vec<u8> {
    let (mut result, mut copied) = (Vec::with_capacity(text.len()), 0);
    for edit in edits {
        let (place, quote) = match edit {
            Redaction::Text(place) => (place, ""),
            Redaction::Value(place) => (place, "\""),
        };
        result.extend_from_slice(&text[copied..place.start]);
        result.extend([quote, WITHHELD, quote].into_iter().flat_map(str::bytes));
        copied = place.end;
    }
    result.extend_from_slice(&text[copied..]);
    result
}

/// A model that reads a record and writes it back would replace its credential with the mark.
pub(super) fn refuse_marks(arguments: &Value) -> Result<(), Error> {
    fn has_mark(value: &Value) -> bool {
        match value {
            Value::String(text) => text.contains(WITHHELD),
            Value::Array(items) => items.iter().any(has_mark),
            Value::Object(members) => members.values().any(has_mark),
            _ => false,
        }
    }
    let mut members = arguments.as_object().into_iter().flatten();
    members.find(|(_, value)| has_mark(value)).map_or(Ok(()), |(name, _)| {
        let problem = format!("holds \"{WITHHELD}\", which stands for a value that you were not shown; leave that out");
        Err(invalid(name, &problem))
    })
}
