//! A value in a request's path, query or headers, and how it is written there.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::error::Error;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// A path, query or header parameter whose schema is known only at run time.
#[derive(Debug, Clone)]
#[must_use]
pub struct Parameter {
    pub(super) place: Place,
    pub(super) name: String,
    pub(super) schema: Value,
    pub(super) required: bool,
    pub(super) hidden: bool,
    style: Style,
    explode: Option<bool>,
    pub(super) as_json: bool,
    /// Whether its value alone is the query, with no name.
    pub(super) is_whole_query: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Place {
    Path,
    Query,
    Header,
}

/// How a parameter is written, as in OpenAPI. Each example is of `id` as the list 3, 4.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Style {
    /// `3,4`. The default in a path or header.
    Simple,
    /// `.3,4`, or exploded `.3.4`.
    Label,
    /// `;id=3,4`, or exploded `;id=3;id=4`.
    Matrix,
    /// `id=3,4`, or exploded `id=3&id=4`. The default in a query, where it is exploded.
    Form,
    /// `id=3%204`.
    SpaceDelimited,
    /// `id=3%7C4`.
    PipeDelimited,
    /// `id[0]=3&id[1]=4`, and for an object `id[key]=value`, with the brackets encoded.
    DeepObject,
}

pub(super) fn encoded(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, RESERVED).into()
}

#[inline(never)]
pub(super) fn push_encoded(uri: &mut String, text: &str) {
    uri.extend(utf8_percent_encode(text, RESERVED));
}

/// Appends the encoded [`text`].
#[inline(never)]
pub(super) fn push_scalar(uri: &mut String, value: &Value) {
    match value.as_u64() {
        Some(number) => uri.push_str(itoa::Buffer::new().format(number)),
        None => push_encoded(uri, &text(value)),
    }
}

/// A string as it is, and anything else as JSON.
pub(super) fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Number(number) => number.to_string().into(),
        _ => value.to_string().into(),
    }
}

impl Parameter {
    fn new(place: Place, name: String, schema: Value, style: Style) -> Self {
        Self {
            required: place == Place::Path,
            place,
            name,
            schema,
            hidden: false,
            style,
            explode: None,
            as_json: false,
            is_whole_query: false,
        }
    }

    /// A variable of the path.
    pub fn path(name: impl Into<String>, schema: Value) -> Self {
        let name = name.into().trim_start_matches('*').to_owned();
        Self::new(Place::Path, name, schema, Style::Simple)
    }

    /// A query parameter.
    pub fn query(name: impl Into<String>, schema: Value) -> Self {
        Self::new(Place::Query, name.into(), schema, Style::Form)
    }

    /// A header. One that holds a credential, or that HTTP or a proxy gives a meaning, is never an
    /// argument.
    pub fn header(name: impl Into<String>, schema: Value) -> Self {
        Self::new(Place::Header, name.into(), schema, Style::Simple)
    }

    /// Makes the caller give it.
    pub fn required(mut self) -> Self {
        self.required = true;
        self
    }

    /// Keeps every argument from setting it, as for a credential. [`fix`](super::Route::fix) can
    /// still give it a value.
    pub fn hidden(mut self) -> Self {
        self.hidden = true;
        self
    }

    /// Sets how it is written.
    pub fn style(mut self, style: Style) -> Self {
        self.style = style;
        self
    }

    /// Sets whether each item of a list or object is written apart.
    pub fn explode(mut self, explode: bool) -> Self {
        self.explode = Some(explode);
        self
    }

    /// Writes the value as JSON text.
    pub fn as_json(mut self) -> Self {
        self.as_json = true;
        self
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.place == other.place
            && match self.place {
                Place::Header => self.name.eq_ignore_ascii_case(&other.name),
                Place::Path | Place::Query => self.name == other.name,
            }
    }

    /// Whether the members of an object become query parameters under their own names.
    pub(super) fn spreads_members(&self) -> bool {
        self.explodes() && self.style != Style::DeepObject && !self.as_json
    }

    pub(super) fn explodes(&self) -> bool {
        self.explode.unwrap_or(self.style == Style::Form)
    }

    /// The value's parts, each with its key if it is the member of an exploded object.
    fn items<'a>(&self, value: &'a Value) -> Vec<(Option<&'a str>, Cow<'a, str>)> {
        let given = |value: &&Value| !value.is_null();
        match value {
            _ if self.as_json => vec![(None, value.to_string().into())],
            Value::Array(items) => items
                .iter()
                .filter(given)
                .map(|item| (None, text(item)))
                .collect(),
            Value::Object(members) => {
                let members = members.iter().filter(|(_, member)| given(member));
                if self.explodes() {
                    return members
                        .map(|(key, member)| (Some(&**key), text(member)))
                        .collect();
                }
                members
                    .flat_map(|(key, member)| [(None, key.into()), (None, text(member))])
                    .collect()
            }
            _ => vec![(None, text(value))],
        }
    }

    /// Whether the value has no parts.
    pub(super) fn is_scalar(&self, value: &Value) -> bool {
        !(value.is_array() || value.is_object() || self.as_json)
    }

    /// Whether in a path it is written as its text alone.
    pub(super) fn is_bare(&self, value: &Value) -> bool {
        self.is_scalar(value) && !matches!(self.style, Style::Label | Style::Matrix)
    }

    /// The text for a path or a header. `escape` is applied to all that came from the value.
    pub(super) fn inline(&self, value: &Value, escape: fn(&str) -> Cow<'_, str>) -> String {
        if self.is_bare(value) {
            return escape(&text(value)).into_owned();
        }
        let named = format!("{}=", escape(&self.name));
        let (start, joint) = match (self.style, self.explodes()) {
            (Style::Label, true) => (".".to_owned(), "."),
            (Style::Label, false) => (".".to_owned(), ","),
            (Style::Matrix, true) => (";".to_owned(), ";"),
            (Style::Matrix, false) => (format!(";{named}"), ","),
            _ => (String::new(), ","),
        };
        let items = self.items(value).into_iter().map(|(key, item)| match key {
            Some(key) => format!("{}={}", escape(key), escape(&item)),
            None if joint == ";" => format!("{named}{}", escape(&item)),
            None => escape(&item).into_owned(),
        });
        start + &items.collect::<Vec<_>>().join(joint)
    }

    /// The pairs for a query or a form: each a plain name, and an encoded value.
    pub(super) fn pairs(&self, value: &Value) -> Vec<(String, String)> {
        let mut pairs = Vec::new();
        if self.style == Style::DeepObject && !self.as_json {
            bracketed(self.name.clone(), value, &mut pairs);
            return pairs;
        }
        let items = self.items(value).into_iter();
        let items = items.map(|(key, item)| {
            (
                key.unwrap_or(&self.name).to_owned(),
                encoded(&item).into_owned(),
            )
        });
        pairs.extend(items);
        if self.explodes() || pairs.is_empty() {
            return pairs;
        }
        let joint = match self.style {
            Style::SpaceDelimited => "%20",
            Style::PipeDelimited => "%7C",
            _ => ",",
        };
        let values: Vec<_> = pairs.into_iter().map(|(_, value)| value).collect();
        vec![(self.name.clone(), values.join(joint))]
    }
}

/// The bytes of names that a query's value or a form may spread into.
const MOST_NAME_BYTES: usize = 1 << 20;

/// Each pair repeats the names above it, so a small value could fill the memory.
pub(super) fn check_spread(name: &str, value: &Value) -> Result<(), Error> {
    fn spread(above: usize, value: &Value) -> usize {
        match value {
            Value::Array(items) => items
                .iter()
                .map(|item| spread(above + 2, item))
                .sum::<usize>()
                .max(above),
            Value::Object(members) => (members.iter())
                .map(|(key, member)| spread(above + key.len() + 2, member))
                .sum::<usize>()
                .max(above),
            _ => above,
        }
    }
    if spread(name.len(), value) > MOST_NAME_BYTES {
        return Err(Error::invalid_arguments(format_args!(
            "`{name}` spreads into more than {MOST_NAME_BYTES} bytes of field names"
        )));
    }
    Ok(())
}

fn bracketed(name: String, value: &Value, pairs: &mut Vec<(String, String)>) {
    match value {
        Value::Null => {}
        Value::Array(items) => {
            for (place, item) in items.iter().enumerate() {
                bracketed(format!("{name}[{place}]"), item, pairs);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                bracketed(format!("{name}[{key}]"), member, pairs);
            }
        }
        _ => pairs.push((name, encoded(&text(value)).into_owned())),
    }
}

pub(super) fn join(pairs: Vec<(String, String)>) -> String {
    let mut joined = String::new();
    for (name, value) in &pairs {
        let joint = if joined.is_empty() { "" } else { "&" };
        joined.extend([joint, &encoded(name), "=", value]);
    }
    joined
}
