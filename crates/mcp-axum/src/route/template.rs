//! A route's path, such as `/tickets/{id}` or `/files/{*name}`.

use std::sync::Arc;

use crate::error::Error;

/// The variables in order, each as it is written between its braces.
pub(super) fn variables(template: &str) -> impl Iterator<Item = &str> {
    let pieces = template.split('{').skip(1);
    pieces.filter_map(|piece| Some(piece.split_once('}')?.0))
}

/// The template, with what `write` appends in place of each variable.
pub(super) fn fill(mut template: &str, mut write: impl FnMut(&mut String, &str)) -> String {
    let mut path = String::new();
    while let Some((text, rest)) = template.split_once('{')
        && let Some((variable, rest)) = rest.split_once('}')
    {
        path.push_str(text);
        write(&mut path, variable);
        template = rest;
    }
    path + template
}

fn filled_with(template: &str, value: char) -> String {
    fill(template, |path, _| path.push(value))
}

pub(super) fn check(template: &str) -> Result<(), String> {
    let path = filled_with(template, 'x');
    let is_path = path.starts_with('/')
        && !path.contains(['#', '}'])
        && !template.split('?').skip(1).any(|query| query.contains('{'))
        && path.parse::<http::Uri>().is_ok()
        && variables(template).count() == template.matches('{').count();
    if is_path {
        return Ok(());
    }
    Err(format!(
        "`{template}` must be a path such as `/tickets/{{id}}`, with no host or spaces, and no \
         variable in a query"
    ))
}

/// The path of the route that a tool is meant to call.
#[derive(Clone)]
pub(super) struct RoutePath(pub(super) Arc<str>);

impl RoutePath {
    /// Refuses a request that a value, such as `export` for `{id}`, has led to another route.
    pub(super) fn check(&self, matched: &str) -> Result<(), Error> {
        if *self.0 == *matched {
            return Ok(());
        }
        for (meant, matched) in self.0.split('/').zip(matched.split('/')) {
            if matched.starts_with("{*") {
                break;
            }
            if let Some(variable) = variables(meant).next()
                && (variable.starts_with('*') || is_narrower(matched, meant))
            {
                return Err(names_another_route(variable));
            }
        }
        Ok(())
    }
}

pub(super) fn names_another_route(variable: &str) -> Error {
    let name = variable.trim_start_matches('*');
    Error::refused_input(format!(
        "Invalid arguments: this value of `{name}` names another route"
    ))
}

/// Whether a segment has fixed text that the other lacks, as `export` and `v{n}` have beside `{id}`.
fn is_narrower(segment: &str, other: &str) -> bool {
    let (shape, other) = (filled_with(segment, '*'), filled_with(other, '*'));
    !segment.contains('{') || (shape != "*" && shape != other)
}
