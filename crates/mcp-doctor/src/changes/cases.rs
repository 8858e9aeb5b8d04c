//! A schema as a list of plain cases, with its references, unions and lists of types undone.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

const TYPES: [&str; 6] = ["object", "array", "string", "number", "boolean", "null"];
const MAX_DEPTH: usize = 32;

/// The work allowed for one pair of schemas is used up.
pub(super) struct TooComplex;

pub(super) struct StepBudget(pub(super) usize);

impl StepBudget {
    pub(super) fn spend(&mut self, steps: usize) -> Result<(), TooComplex> {
        self.0 = self.0.checked_sub(steps).ok_or(TooComplex)?;
        Ok(())
    }
}

/// Values of one type that fit all of `parts`.
#[derive(Clone)]
pub(super) struct Case<'a> {
    pub(super) kind: &'a str,
    /// The only value, if it comes from a `const` or an `enum`.
    pub(super) value: Option<&'a Value>,
    pub(super) parts: Vec<&'a Map<String, Value>>,
}

impl<'a> Case<'a> {
    pub(super) fn all(&self, keyword: &str) -> Vec<&'a Value> {
        self.parts
            .iter()
            .filter_map(|part| part.get(keyword))
            .collect()
    }

    pub(super) fn properties(&self) -> BTreeSet<&'a str> {
        let lists = self
            .all("properties")
            .into_iter()
            .filter_map(Value::as_object);
        lists.flat_map(Map::keys).map(String::as_str).collect()
    }

    pub(super) fn required(&self) -> BTreeSet<&'a str> {
        let lists = self.all("required").into_iter().filter_map(Value::as_array);
        lists.flatten().filter_map(Value::as_str).collect()
    }

    /// The schemas that a property must fit.
    pub(super) fn property(&self, name: &str) -> Vec<&'a Value> {
        let of = |part: &&'a Map<String, Value>| {
            let named = part.get("properties").and_then(|all| all.get(name));
            named.or(part.get("additionalProperties"))
        };
        self.parts.iter().filter_map(of).collect()
    }

    /// How many items have a schema of their own, as a tuple's do.
    pub(super) fn fixed_items(&self) -> usize {
        let lengths = self.parts.iter().map(|part| items(part).0.len());
        lengths.max().unwrap_or_default()
    }

    /// The schemas that an item must fit.
    pub(super) fn item(&self, at: usize) -> Vec<&'a Value> {
        let each = self.parts.iter().map(|part| items(part));
        each.filter_map(|(fixed, rest)| fixed.get(at).or(rest))
            .collect()
    }

    /// Whether the type `kind` includes this case's.
    pub(super) fn is_within(&self, kind: &str) -> bool {
        self.kind == kind || (self.kind, kind) == ("integer", "number")
    }

    fn of_type(&self, kind: &'a str) -> Option<Self> {
        let narrows = self.value.is_none() && (self.kind, kind) == ("number", "integer");
        (narrows || self.is_within(kind)).then(|| Self {
            kind: if narrows { kind } else { self.kind },
            ..self.clone()
        })
    }

    fn of_value(&self, value: &'a Value) -> Option<Self> {
        let kind = match value {
            Value::Object(_) => "object",
            Value::Array(_) => "array",
            Value::String(_) => "string",
            Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() == 0.0) => {
                "integer"
            }
            Value::Number(_) => "number",
            Value::Bool(_) => "boolean",
            Value::Null => "null",
        };
        let fits = self.kind == kind || (kind, self.kind) == ("integer", "number");
        (fits && self.value.is_none_or(|only| only == value)).then(|| Self {
            kind,
            value: Some(value),
            parts: self.parts.clone(),
        })
    }
}

/// The schemas of the first items and that of the rest, in draft 7 or in 2020-12.
fn items(part: &Map<String, Value>) -> (&[Value], Option<&Value>) {
    match (part.get("prefixItems"), part.get("items")) {
        (_, Some(Value::Array(fixed))) => (fixed, part.get("additionalItems")),
        (Some(Value::Array(fixed)), rest) => (fixed, rest),
        (_, rest) => (&[], rest),
    }
}

/// The cases of what fits all of `schemas`, which lie in the document `root`.
pub(super) fn of<'a>(
    schemas: &[&'a Value],
    root: &'a Value,
    budget: &mut StepBudget,
) -> Result<Vec<Case<'a>>, TooComplex> {
    let anything = TYPES.map(|kind| Case {
        kind,
        value: None,
        parts: Vec::new(),
    });
    (schemas.iter()).try_fold(anything.to_vec(), |cases, schema| {
        narrow(cases, schema, root, budget, 0)
    })
}

fn narrow<'a>(
    mut cases: Vec<Case<'a>>,
    schema: &'a Value,
    root: &'a Value,
    budget: &mut StepBudget,
    depth: usize,
) -> Result<Vec<Case<'a>>, TooComplex> {
    budget.spend(if depth > MAX_DEPTH {
        usize::MAX
    } else {
        1 + cases.len()
    })?;
    let Some(part) = schema.as_object() else {
        return Ok(if *schema == false { Vec::new() } else { cases });
    };
    cases.iter_mut().for_each(|case| case.parts.push(part));
    let list = |keyword| {
        part.get(keyword)
            .and_then(Value::as_array)
            .map(Vec::as_slice)
    };
    let one = |keyword| part.get(keyword).map(std::slice::from_ref);
    if let Some(kinds) = list("type").or(one("type")) {
        budget.spend(kinds.len() * cases.len())?;
        let kinds = kinds.iter().filter_map(Value::as_str);
        cases = kinds
            .flat_map(|kind| cases.iter().filter_map(move |it| it.of_type(kind)))
            .collect();
    }
    for values in [list("enum"), one("const")].into_iter().flatten() {
        budget.spend(values.len() * cases.len())?;
        cases = (values.iter())
            .flat_map(|value| cases.iter().filter_map(move |it| it.of_value(value)))
            .collect();
    }
    let target = part
        .get("$ref")
        .and_then(|reference| resolve(reference, root));
    for schema in list("allOf").into_iter().flatten().chain(target) {
        cases = narrow(cases, schema, root, budget, depth + 1)?;
    }
    for choices in [list("anyOf"), list("oneOf")].into_iter().flatten() {
        let mut either = Vec::new();
        for choice in choices {
            either.extend(narrow(cases.clone(), choice, root, budget, depth + 1)?);
        }
        cases = either;
    }
    Ok(cases)
}

/// Follows only a pointer into the same document.
pub(super) fn resolve<'a>(reference: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(reference.as_str()?.strip_prefix('#')?)
}

/// What a bare reference stands for, so that a shared definition is compared once.
pub(super) fn target<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    const NON_VALIDATING: [&str; 6] = [
        "$ref",
        "$defs",
        "$schema",
        "definitions",
        "description",
        "title",
    ];
    let mut keywords = schema.as_object().into_iter().flat_map(Map::keys);
    let is_bare = keywords.all(|keyword| NON_VALIDATING.contains(&keyword.as_str()));
    resolve(&schema["$ref"], root)
        .filter(|_| is_bare)
        .unwrap_or(schema)
}
