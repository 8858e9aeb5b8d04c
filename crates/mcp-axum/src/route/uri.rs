//! From a call's arguments to a route's path and query.

use std::mem::replace;

use http::Uri;
use serde_json::Value;

use super::parameter::{self, Parameter, encoded};

use super::template;
use super::values::{CallValues, ValueSource, invalid};
use crate::auth::secret_names::is_query_credential;
use crate::error::Error;

/// A template that has been taken apart, so that a call only joins the parts.
pub(super) struct UriPlan {
    variables: Vec<Variable>,
    /// What follows the last variable, with the query that the template has.
    end: String,
    pub(super) has_query: bool,
    pub(super) query: Vec<(Parameter, ValueSource)>,
    /// The names of all query parameters, those that are no arguments too.
    query_names: Vec<String>,
}

struct Variable {
    before: String,
    name: String,
    /// `{*name}`, which is several segments.
    is_rest: bool,
    value: Option<(Parameter, ValueSource)>,
}

impl UriPlan {
    pub(super) fn new(path: &str, query: &str, query_names: Vec<String>) -> Self {
        let mut variables = Vec::new();
        let mut end = template::fill(path, |text, variable| {
            variables.push(Variable {
                before: std::mem::take(text),
                name: variable.trim_start_matches('*').to_owned(),
                is_rest: variable.starts_with('*'),
                value: None,
            });
        });
        let has_query = !query.is_empty();
        if has_query {
            end.extend(["?", query]);
        }
        Self {
            variables,
            end,
            has_query,
            query: Vec::new(),
            query_names,
        }
    }

    pub(super) fn bind(&mut self, parameter: &Parameter, source: &ValueSource) {
        for variable in self
            .variables
            .iter_mut()
            .filter(|it| it.name == parameter.name)
        {
            variable
                .value
                .get_or_insert_with(|| (parameter.clone(), source.clone()));
        }
    }

    pub(super) fn uri(&self, values: &CallValues<'_>) -> Result<Uri, Error> {
        // Room for the usual path and query.
        let mut uri = String::with_capacity(128);
        for variable in &self.variables {
            uri.push_str(&variable.before);
            variable.write(&mut uri, values)?;
        }
        uri.push_str(&self.end);
        let mut joint = if self.has_query { '&' } else { '?' };
        for (parameter, source) in &self.query {
            let mut name = |uri: &mut String, name: &str| {
                uri.push(replace(&mut joint, '&'));
                if !parameter.is_whole_query {
                    parameter::push_encoded(uri, name);
                    uri.push('=');
                }
            };
            let Some(value) = values.parameter(&parameter.name, source)? else {
                continue;
            };
            if parameter.is_scalar(&value) {
                name(&mut uri, &parameter.name);
                parameter::push_scalar(&mut uri, &value);
                continue;
            }
            for (key, value) in self.pairs(parameter, &value)? {
                name(&mut uri, &key);
                uri.push_str(&value);
            }
        }
        uri.try_into().map_err(|_| {
            Error::invalid_arguments("the path and query are longer than a URL can be")
        })
    }

    /// The members of an exploded object are pairs of their own, and could pose as others.
    #[inline(never)]
    fn pairs(&self, parameter: &Parameter, value: &Value) -> Result<Vec<(String, String)>, Error> {
        parameter::check_spread(&parameter.name, value)?;
        let pairs = parameter.pairs(value);
        let is_taken = |name: &String| {
            *name != parameter.name
                && (self.query_names.contains(name) || is_query_credential(name))
        };
        match pairs.iter().find(|(name, _)| is_taken(name)) {
            Some((name, _)) => Err(invalid(
                &parameter.name,
                &format!("cannot hold `{name}`, which is another parameter"),
            )),
            None => Ok(pairs),
        }
    }
}

impl Variable {
    fn write(&self, path: &mut String, values: &CallValues<'_>) -> Result<(), Error> {
        let missing = || invalid(&self.name, "is required");
        let (parameter, source) = self.value.as_ref().ok_or_else(missing)?;
        let value = values.parameter(&self.name, source)?.ok_or_else(missing)?;
        let start = path.len();
        match parameter.is_bare(&value) {
            true => parameter::push_scalar(path, &value),
            false => path.push_str(&parameter.inline(&value, encoded)),
        }
        let is_invalid = match self.is_rest {
            true => unescape_slashes(path, start)
                .split('/')
                .any(is_removed_by_normalizing),
            false => is_removed_by_normalizing(&path[start..]),
        };
        if is_invalid {
            return Err(invalid(&self.name, "cannot be empty, `.` or `..`"));
        }
        Ok(())
    }
}

/// A server or proxy that normalizes paths would take these out, and reach another route.
fn is_removed_by_normalizing(segment: &str) -> bool {
    matches!(segment, "" | "." | "..")
}

#[inline(never)]
fn unescape_slashes(path: &mut String, start: usize) -> &str {
    let segments = path[start..].replace("%2F", "/");
    path.replace_range(start.., &segments);
    &path[start..]
}
