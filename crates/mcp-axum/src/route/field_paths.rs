//! Finds a dotted path in a schema, or the nearest one that it has.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ptr;

use serde_json::Value;

use super::schema_walk::{Step, children};
use crate::schema::{fold, is_same_name, one_or_many};
use crate::util::selection::rest_of;

/// The paths that are compared with one that is missing. A recursive schema has no end of them.
const MOST_COMPARED: usize = 1000;
/// How much deeper than a missing path those may be.
const MOST_DEEPER: usize = 3;

/// What the schemas of one value say of its fields, or of its items' fields.
#[derive(Clone)]
pub(super) struct Fields<'a> {
    document: &'a Value,
    named: BTreeMap<String, Vec<&'a Value>>,
    /// The schemas of a map's values.
    others: Vec<&'a Value>,
    /// Whether it may have fields of which nothing is said.
    is_open: bool,
    pub(super) is_list: bool,
    pub(super) required: Vec<&'a str>,
}

pub(super) enum Found {
    /// The names along the path.
    At(Vec<String>),
    /// The schema does not say which fields there are.
    Unknown,
    Missing,
}

impl<'a> Fields<'a> {
    /// A `$ref` is a pointer into `document`.
    pub(super) fn of(document: &'a Value, mut waiting: Vec<&'a Value>) -> Self {
        let mut fields = Self {
            document,
            named: BTreeMap::new(),
            others: Vec::new(),
            is_open: waiting.is_empty(),
            is_list: false,
            required: Vec::new(),
        };
        let (mut seen, mut is_vague) = (HashSet::new(), false);
        while let Some(schema) = waiting.pop() {
            let children = children(schema, document);
            let is_plain = |kind: &Value| kind != "object" && kind != "array";
            let kinds = schema.get("type").map(one_or_many);
            is_vague |= children.is_empty()
                && schema.get("properties").is_none()
                && !kinds.is_some_and(|all| all.iter().all(is_plain));
            fields.is_open |= schema["additionalProperties"] == true;
            fields.required.extend(
                schema["required"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str),
            );
            for (step, child) in children {
                fields.is_list |= matches!(step, Step::Item(_) | Step::Items);
                match step {
                    Step::Member(name) => fields.named.entry(name).or_default().push(child),
                    Step::OtherMembers(_) => fields.others.push(child),
                    _ => waiting.extend(seen.insert(ptr::from_ref(child)).then_some(child)),
                }
            }
        }
        fields.is_open |= is_vague && fields.named.is_empty();
        fields
    }

    /// The schemas of the field `name`, or for `*`, of all.
    pub(super) fn schemas_of(&self, name: &str) -> Vec<&'a Value> {
        match name {
            "*" => self
                .named
                .values()
                .flatten()
                .chain(&self.others)
                .copied()
                .collect(),
            name => self.named.get(name).unwrap_or(&self.others).clone(),
        }
    }

    pub(super) fn at(&self, names: &[String]) -> Self {
        names
            .iter()
            .fold(self.clone(), |above, name| above.inside(name))
    }

    fn inside(&self, name: &str) -> Self {
        Self::of(self.document, self.schemas_of(name))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.named.contains_key(name)
    }

    /// The fields whose names differ from `name` only in case and separators.
    pub(super) fn alike(&self, name: &str) -> Vec<String> {
        let others = self
            .named
            .keys()
            .filter(|it| *it != name && is_same_name(it, name));
        others.cloned().collect()
    }

    pub(super) fn has_path(&self, path: &str) -> bool {
        matches!(self.find(path), Found::At(_))
    }

    pub(super) fn find(&self, path: &str) -> Found {
        let first = path.split('.').next().unwrap_or_default();
        let named = self
            .named
            .keys()
            .map(String::as_str)
            .filter(|_| first != "*");
        let is_any = !self.others.is_empty() || (first == "*" && !self.named.is_empty());
        let mut best = if self.is_open {
            Found::Unknown
        } else {
            Found::Missing
        };
        for name in named.chain(Some(first).filter(|name| is_any && !self.has(name))) {
            let found = match rest_of(path, name) {
                None => continue,
                Some("") => Found::At(Vec::new()),
                Some(rest) => self.inside(name).find(rest),
            };
            match found {
                Found::At(inner) => return Found::At([vec![name.to_owned()], inner].concat()),
                found => best = found,
            }
        }
        best
    }

    /// The path that is most like `path`.
    pub(super) fn nearest(&self, path: &str) -> Option<String> {
        let deepest = path.matches('.').count() + MOST_DEEPER;
        let start = |(name, schemas): (&String, &Vec<&'a Value>)| (name.clone(), schemas.clone());
        let (mut waiting, mut paths): (VecDeque<_>, _) =
            (self.named.iter().map(start).collect(), Vec::new());
        while let Some((above, schemas)) = waiting.pop_front() {
            if above.matches('.').count() < deepest && paths.len() + waiting.len() < MOST_COMPARED {
                let inner = Self::of(self.document, schemas).named.into_iter();
                waiting.extend(inner.map(|(name, schemas)| (format!("{above}.{name}"), schemas)));
            }
            paths.push(above);
        }
        // The usual mistake is to leave out the start, as in `title` for `items.title`.
        let distance = |other: &String| {
            let ends = other.match_indices('.').map(|(at, _)| &other[at + 1..]);
            let to = |end: &str| 2 * strsim::osa_distance(&fold(path), &fold(end));
            ends.map(|end| to(end) + 1).fold(to(other), usize::min)
        };
        paths.into_iter().min_by_key(distance)
    }
}

/// The `build` error for a path that `whole` lacks.
pub(super) fn missing(path: &str, whole: &str, nearest: Option<String>) -> String {
    format!("`{path}` is not among {whole}{}", hint(nearest))
}

/// The end of a `build` error, which names the nearest path if there is one.
pub(super) fn hint(nearest: Option<String>) -> String {
    nearest
        .map(|it| format!("; the nearest is `{it}`"))
        .unwrap_or_default()
}
