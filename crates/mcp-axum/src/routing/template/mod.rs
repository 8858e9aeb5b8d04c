//! URI templates (RFC 6570), read backwards: from a URI to its variables.

mod path_router;
mod syntax;

use axum::Router;
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Map, Value};

use self::syntax::{CompiledTemplate, Variable};

pub(crate) struct UriTemplate {
    pattern: Regex,
    prefix: String,
    path: Vec<Variable>,
    query: Vec<Variable>,
    query_position: Option<usize>,
    literal_length: usize,
    path_router: Router,
}

impl UriTemplate {
    pub(crate) fn parse(template: &str) -> Result<Self, String> {
        let CompiledTemplate {
            pattern,
            path,
            query,
            query_position,
            literal_length,
        } = syntax::compile(template)?;
        Ok(Self {
            pattern: Regex::new(&pattern).map_err(|error| format!("it is too complex: {error}"))?,
            prefix: template.split('{').next().unwrap_or_default().to_owned(),
            path_router: path_router::router(path.iter()),
            path,
            query,
            query_position,
            literal_length,
        })
    }

    pub(crate) fn literal_length(&self) -> usize {
        self.literal_length
    }

    pub(crate) fn has_variable(&self, name: &str) -> bool {
        self.path
            .iter()
            .chain(&self.query)
            .any(|variable| variable.name == name)
    }

    /// The variables that expand to `uri`, as an object of strings and lists of strings.
    pub(crate) fn matches(&self, uri: &str) -> Option<Value> {
        let groups = uri
            .starts_with(&self.prefix)
            .then(|| self.pattern.captures(uri))??;
        let mut groups: Vec<_> = groups.iter().skip(1).collect();
        let query = self.query_position.and_then(|at| groups.remove(at));
        let mut found = Map::new();
        for (variable, group) in self.path.iter().zip(groups) {
            let Some(text) = group.map(|group| group.as_str()) else {
                continue;
            };
            let value = match variable.list_separator {
                Some(separator) => text.split(separator).map(decode).collect::<Option<_>>()?,
                None => decode(text)?,
            };
            found.insert(variable.name.clone(), value);
        }
        // Clients do not keep to the template's order of query parameters.
        let query = query.map_or("", |group| group.as_str());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, text) = pair.split_once('=').unwrap_or((pair, ""));
            let variable = self.query.iter().find(|variable| variable.name == name)?;
            if variable.list_separator.is_some() {
                found
                    .entry(name)
                    .or_insert(Value::Array(Vec::new()))
                    .as_array_mut()?
                    .push(decode(text)?);
            } else if found.insert(name.to_owned(), decode(text)?).is_some() {
                return None;
            }
        }
        Some(found.into())
    }
}

fn decode(text: &str) -> Option<Value> {
    percent_decode_str(text).decode_utf8().ok().map(Value::from)
}
