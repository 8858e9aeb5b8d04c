//! What is wrong with a value, in words that let a model correct it.

use std::collections::HashSet;
use std::fmt;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;

use super::distinct;
use super::outline::Outline;
use crate::util::text::truncated;

pub(super) const MOST_FAULTS: usize = 20;

/// Stands for the field in a fault's text.
pub(super) const FIELD: char = '\0';

/// All that is wrong with some arguments. It displays as the model is told it.
pub(crate) struct Faults {
    text: String,
    /// The same for a log: each key and index that the schema does not name is `*`.
    pub(crate) masked: String,
}

impl Faults {
    pub(super) fn new(faults: &[Fault], schema: &Outline) -> Self {
        let names = schema.shapes.iter().flat_map(|it| it.properties.keys());
        let names: HashSet<_> = names.map(String::as_str).collect();
        let mask = |field: &str| {
            let keys = field.split('.');
            let keys = keys.map(|key| if names.contains(key) { key } else { "*" });
            keys.collect::<Vec<_>>().join(".")
        };
        Self {
            text: join(faults),
            masked: join_with(faults, &mask),
        }
    }

    /// One fault, whose `text` quotes nothing that the caller wrote.
    pub(crate) fn plain(text: impl Into<String>) -> Self {
        let text = text.into();
        Self {
            masked: text.clone(),
            text,
        }
    }

    pub(crate) fn and(self, more: Self) -> Self {
        Self {
            text: format!("{}; {}", self.text, more.text),
            masked: format!("{}; {}", self.masked, more.masked),
        }
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Fault {
    /// The keys that lead to it, joined by dots.
    pub(super) field: String,
    /// It has [`FIELD`] for the field, and quotes nothing that the caller wrote.
    text: String,
    /// The faults of a union's other branches. To mend any one may be enough.
    alternatives: Vec<Fault>,
    /// How deep the value that was checked lies.
    depth: usize,
    cause: Cause,
}

#[derive(Clone, PartialEq)]
enum Cause {
    Type,
    /// It is none of these.
    Choice(Vec<Value>),
    Other,
}

impl Fault {
    pub(super) fn new(field: String, text: String) -> Self {
        Self {
            field,
            text,
            alternatives: Vec::new(),
            depth: 0,
            cause: Cause::Other,
        }
    }

    pub(super) fn unknown(field: String, hint: &str) -> Self {
        Self::new(field, format!("unknown argument '{FIELD}'{hint}"))
    }

    fn render(&self, show_field: &dyn Fn(&str) -> String) -> String {
        let own = self.text.replacen(FIELD, &show_field(&self.field), 1);
        let others = self.alternatives.iter().map(|it| it.render(show_field));
        others.fold(own, |all, other| all + ", or " + &other)
    }

    fn options(&self) -> Option<&[Value]> {
        match &self.cause {
            Cause::Choice(options) => Some(options),
            _ => None,
        }
    }

    fn choice(field: String, options: Vec<Value>) -> Self {
        let text = format!("{} must be one of {}", subject(&field), list(&options));
        Self {
            cause: Cause::Choice(options),
            ..Self::new(field, text)
        }
    }
}

pub(super) fn list(options: &[Value]) -> Value {
    options.iter().cloned().collect()
}

/// The field `key` of `parent`. A key is the caller's text, of any length.
pub(super) fn within(parent: &str, key: &str) -> String {
    let kept = truncated(key, 80);
    let dot = if parent.is_empty() { "" } else { "." };
    let cut = if kept.len() < key.len() { "…" } else { "" };
    format!("{parent}{dot}{kept}{cut}")
}

fn subject(field: &str) -> String {
    match field {
        "" => "the input".to_owned(),
        _ => format!("`{FIELD}`"),
    }
}

pub(super) fn join(faults: &[Fault]) -> String {
    join_with(faults, &|field| field.to_owned())
}

fn join_with(faults: &[Fault], show_field: &dyn Fn(&str) -> String) -> String {
    let texts = faults.iter().map(|fault| fault.render(show_field));
    let more = (faults.len() > MOST_FAULTS).then(|| "and more".to_owned());
    let texts: Vec<_> = texts.take(MOST_FAULTS).chain(more).collect();
    texts.join("; ")
}

pub(super) fn describe(error: &ValidationError<'_>) -> Vec<Fault> {
    let keys = error.instance_path().as_str().split('/').skip(1);
    let depth = keys.clone().count();
    let field = keys.fold(String::new(), |parent, key| {
        within(&parent, &key.replace("~1", "/").replace("~0", "~"))
    });
    let mut faults = match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } if !context.is_empty() => {
            let branch = |errors: &Vec<_>| {
                let errors = errors.iter().take(MOST_FAULTS + 1);
                errors.flat_map(describe).collect()
            };
            let faults = of_union(context.iter().map(branch).collect(), depth);
            if !faults.is_empty() {
                return faults;
            }
            vec![in_own_words(error, field)]
        }
        Kind::Required { property } => {
            let field = within(&field, property.as_str().unwrap_or_default());
            vec![Fault::new(field, format!("`{FIELD}` is required"))]
        }
        // The library's own text quotes the key, even when it is masked.
        Kind::PropertyNames { error } => {
            let field = within(&field, error.instance().as_str().unwrap_or_default());
            let subject = format!("the name of `{FIELD}`");
            vec![Fault::new(field, without_value(error, &subject))]
        }
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            let keys = unexpected.iter().take(MOST_FAULTS + 1);
            keys.map(|key| Fault::unknown(within(&field, key), ""))
                .collect()
        }
        // The library's own text lists only the first few options.
        Kind::Enum { options } => {
            let options = options.as_array().cloned().unwrap_or_default();
            vec![Fault::choice(field, options)]
        }
        Kind::Constant { expected_value } => {
            vec![Fault::choice(field, vec![Value::clone(expected_value)])]
        }
        Kind::Type { .. } => vec![Fault {
            cause: Cause::Type,
            ..in_own_words(error, field)
        }],
        _ => vec![in_own_words(error, field)],
    };
    faults.iter_mut().for_each(|fault| fault.depth = depth);
    faults
}

fn in_own_words(error: &ValidationError<'_>, field: String) -> Fault {
    let text = without_value(error, &subject(&field));
    Fault::new(field, text)
}

/// The validator's text, with `subject` in place of the value, which may be large or private.
fn without_value(error: &ValidationError<'_>, subject: &str) -> String {
    match error.masked_with(subject).to_string() {
        text if text.contains(subject) => text,
        text => format!("{subject}: {text}"),
    }
}

/// "Matches no branch" helps nobody, so this gives the faults of the branch that was meant.
fn of_union(mut branches: Vec<Vec<Fault>>, depth: usize) -> Vec<Fault> {
    let is_other_type = |fault: &Fault| fault.depth == depth && fault.cause == Cause::Type;
    prefer(&mut branches, |faults| !faults.iter().any(is_other_type));
    let tags = tags(&branches, depth);
    let is_other_tag = |fault: &Fault| fault.options().is_some() && tags.contains(&fault.field);
    prefer(&mut branches, |faults| !faults.iter().any(is_other_tag));
    if let Some(tag) = branches[0].iter().find(|fault| is_other_tag(fault)) {
        let at_tag = (branches.iter().flatten()).filter(|fault| fault.field == tag.field);
        let options = distinct(at_tag.filter_map(Fault::options).flatten().cloned());
        return vec![Fault {
            depth: tag.depth,
            ..Fault::choice(tag.field.clone(), options)
        }];
    }
    let mut shared = branches[0].clone();
    shared.retain(|fault| branches.iter().all(|faults| faults.contains(fault)));
    if !shared.is_empty() {
        return shared;
    }
    prefer(&mut branches, |faults| {
        // A member that is none of its choices may be a tag too, so it shows no progress.
        let depth_of = |it: &Fault| {
            it.depth
                .saturating_sub(it.options().is_some().into())
                .max(depth)
        };
        let reach = faults.iter().map(depth_of).max();
        (reach, std::cmp::Reverse(faults.len()))
    });
    if let [only] = branches.as_mut_slice() {
        return std::mem::take(only);
    }
    let firsts = branches.iter().filter_map(|all| all.first());
    let mut firsts: Vec<_> = firsts.take(MOST_FAULTS).collect();
    firsts.dedup_by_key(|fault| fault.render(&|field| field.to_owned()));
    let mut firsts = firsts.into_iter().cloned();
    let either = firsts.next().map(|mut first| {
        first.alternatives.extend(firsts);
        first
    });
    either.into_iter().collect()
}

/// The fields that tell the branches apart: the value itself, or a member that has one choice, or
/// other choices in another branch.
fn tags(branches: &[Vec<Fault>], depth: usize) -> Vec<String> {
    let faults = || branches.iter().flatten();
    let is_tag = |fault: &&Fault| {
        fault.options().is_some_and(|options| {
            let mut rivals = faults().filter(|other| other.field == fault.field);
            fault.depth == depth
                || (fault.depth == depth + 1
                    && (options.len() == 1
                        || rivals.any(|other| other.options().is_some_and(|it| it != options))))
        })
    };
    faults().filter(is_tag).map(|it| it.field.clone()).collect()
}

/// Keeps the branches with the best `score`.
fn prefer<T: Ord>(branches: &mut Vec<Vec<Fault>>, score: impl Fn(&[Fault]) -> T) {
    let best = branches.iter().map(|faults| score(faults)).max();
    branches.retain(|faults| Some(score(faults)) == best);
}
