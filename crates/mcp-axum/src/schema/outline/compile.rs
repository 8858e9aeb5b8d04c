//! From a schema to its outline. What is not understood here allows anything.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::{ANYTHING, Others, Outline, PlaceId, Property, Shape, is_same};
use super::{ARRAY, BOOLEAN, FRACTION, INTEGER, NULL, OBJECT, STRING};
use crate::schema::{fold, target};

/// Unions inside `allOf` multiply.
const MOST_BRANCHES: usize = 512;
const MOST_SHAPES: usize = 1 << 16;

/// Schemas that all hold for one value.
type Parts<'a> = Vec<&'a Value>;

struct Compiler<'a> {
    root: &'a Value,
    /// By place.
    wanted: Vec<Parts<'a>>,
    known: HashMap<Vec<*const Value>, PlaceId>,
}

impl Outline {
    pub(in crate::schema) fn of(root: &Value) -> Self {
        let mut compiler = Compiler {
            root,
            wanted: Vec::new(),
            known: HashMap::new(),
        };
        compiler.place(Vec::new());
        compiler.wanted.push(vec![root]);
        let mut outline = Self {
            places: vec![vec![ANYTHING]],
            shapes: vec![compiler.shape(&[])],
        };
        while let Some(parts) = compiler.wanted.get(outline.places.len()).cloned() {
            let first = outline.shapes.len();
            let branches = parts
                .into_iter()
                .try_fold(vec![Vec::new()], |so_far, part| compiler.add(so_far, part));
            let shapes = match branches.filter(|_| first < MOST_SHAPES) {
                Some(branches) => {
                    let shapes = branches.iter().map(|parts| compiler.shape(parts));
                    outline.shapes.extend(shapes);
                    (first..outline.shapes.len()).collect()
                }
                None => vec![ANYTHING],
            };
            outline.places.push(shapes);
        }
        outline
    }
}

impl<'a> Compiler<'a> {
    fn place(&mut self, mut parts: Parts<'a>) -> PlaceId {
        parts.retain(|part| **part != true && part.as_object().is_none_or(|all| !all.is_empty()));
        parts.sort_unstable_by_key(|part| std::ptr::from_ref(*part));
        parts.dedup_by_key(|part| std::ptr::from_ref(*part));
        let key = parts.iter().map(|part| std::ptr::from_ref(*part)).collect();
        *self.known.entry(key).or_insert_with(|| {
            self.wanted.push(parts);
            self.wanted.len() - 1
        })
    }

    /// `branches`, when `schema` must hold too. `None` if that gives too many, or is not known.
    fn add(&self, branches: Vec<Parts<'a>>, schema: &'a Value) -> Option<Vec<Parts<'a>>> {
        let list = |keyword| schema[keyword].as_array().into_iter().flatten();
        // A schema can refer to itself.
        let (done, mut open): (Vec<_>, Vec<_>) = branches
            .into_iter()
            .partition(|parts| parts.iter().any(|part| std::ptr::eq(*part, schema)));
        if open.is_empty() {
            return Some(done);
        }
        open.iter_mut().for_each(|parts| parts.push(schema));
        if schema["$ref"].is_string() {
            open = self.add(open, target(&schema["$ref"], self.root)?)?;
        }
        open = list("allOf").try_fold(open, |open, part| self.add(open, part))?;
        for union in ["anyOf", "oneOf"] {
            if schema.get(union).is_some() {
                let each = list(union).map(|branch| self.add(open.clone(), branch));
                open = each.collect::<Option<Vec<_>>>()?.concat();
            }
        }
        open.extend(done);
        (open.len() <= MOST_BRANCHES).then_some(open)
    }

    fn shape(&mut self, parts: &[&'a Value]) -> Shape {
        let all = |keyword: &'static str| parts.iter().filter_map(move |part| part.get(keyword));
        let lists = |keyword| all(keyword).filter_map(Value::as_array);
        let is_possible = parts.iter().all(|part| **part != false);
        let types = all("type").fold(if is_possible { u8::MAX } else { 0 }, |types, named| {
            types & type_bits(named)
        });
        let choices = lists("enum")
            .cloned()
            .chain(all("const").map(|only| vec![only.clone()]))
            .reduce(|mut kept, other| {
                kept.retain(|a| other.iter().any(|b| is_same(a, b)));
                kept
            });
        // Before 2020-12, `items` could be a tuple.
        let tuples = || lists("prefixItems").chain(lists("items"));
        let prefix = (0..tuples().map(Vec::len).max().unwrap_or(0))
            .map(|index| self.place(tuples().filter_map(|tuple| tuple.get(index)).collect()))
            .collect();
        let text_rules: Vec<_> = ["minLength", "pattern", "format"]
            .into_iter()
            .flat_map(|keyword| all(keyword).map(move |rule| json!({keyword: rule})))
            .collect();
        Shape {
            types,
            choices,
            properties: self.properties(parts),
            others: self.others(parts),
            prefix,
            items: self.place(all("items").filter(|items| !items.is_array()).collect()),
            text_rules: (!text_rules.is_empty())
                .then(|| (json!({"allOf": text_rules}), OnceLock::new())),
        }
    }

    fn properties(&mut self, parts: &[&'a Value]) -> BTreeMap<String, Property> {
        let mut found = BTreeMap::<&str, (Parts<'a>, bool)>::new();
        for part in parts {
            for (name, schema) in crate::schema::properties(part) {
                found.entry(name).or_default().0.push(schema);
            }
            let required = part["required"].as_array().into_iter().flatten();
            for name in required.filter_map(Value::as_str) {
                found.entry(name).or_default().1 = true;
            }
            for name in conditional_names(part).into_iter().flatten() {
                found.entry(name).or_default();
            }
        }
        let property = |(name, (parts, required)): (&str, _)| {
            let property = Property {
                place: self.place(parts),
                folded: fold(name),
                required,
            };
            (name.to_owned(), property)
        };
        found.into_iter().map(property).collect()
    }

    fn others(&mut self, parts: &[&'a Value]) -> Others {
        /// Each can give a meaning to names that `properties` does not list.
        const OPENING: [&str; 3] = ["patternProperties", "discriminator", "$dynamicRef"];
        let has = |keyword: &str| parts.iter().any(|part| part.get(keyword).is_some());
        let said: Parts<'a> = parts
            .iter()
            .filter_map(|part| {
                (part.get("additionalProperties")).or(part.get("unevaluatedProperties"))
            })
            .collect();
        // Empty `properties` mean no arguments at the root, and any object below it.
        let lists_names = |part: &&Value| match part["properties"].as_object() {
            Some(names) => !names.is_empty() || std::ptr::eq(*part, self.root),
            None => false,
        };
        let has_unknown_condition = parts.iter().any(|part| conditional_names(part).is_none());
        if has_unknown_condition || OPENING.into_iter().any(has) {
            Others::Taken(ANYTHING)
        } else if said.iter().any(|schema| **schema == false) {
            Others::Refused
        } else if said.is_empty() && parts.iter().any(lists_names) {
            Others::Ignored
        } else {
            Others::Taken(self.place(said))
        }
    }
}

/// The names that `schema` has only under a condition, such as `then`. `None` if a condition can
/// allow names that it does not list.
fn conditional_names(schema: &Value) -> Option<Vec<&str>> {
    const OPENING: [&str; 5] = [
        "$ref",
        "$dynamicRef",
        "patternProperties",
        "additionalProperties",
        "unevaluatedProperties",
    ];
    fn conditions(schema: &Value) -> impl Iterator<Item = &Value> {
        let by_name = ["dependentSchemas", "dependentRequired", "dependencies"]
            .into_iter()
            .filter_map(|keyword| schema[keyword].as_object());
        (["if", "then", "else"].into_iter())
            .filter_map(|keyword| schema.get(keyword))
            .chain(by_name.flat_map(|all| all.values()))
    }
    let (mut pending, mut names): (Vec<_>, _) = (conditions(schema).collect(), Vec::new());
    while let Some(part) = pending.pop() {
        let opens = |keyword: &&str| part.get(keyword).is_some_and(|value| *value != false);
        if OPENING.iter().any(opens) {
            return None;
        }
        // A dependency can be a bare list of names.
        let required = part.as_array().or(part["required"].as_array());
        names.extend(required.into_iter().flatten().filter_map(Value::as_str));
        names.extend(crate::schema::properties(part).map(|(name, _)| name.as_str()));
        let unions = ["allOf", "anyOf", "oneOf"].map(|keyword| part[keyword].as_array());
        pending.extend(conditions(part).chain(unions.into_iter().flatten().flatten()));
    }
    Some(names)
}

fn type_bits(named: &Value) -> u8 {
    if let Value::Array(names) = named {
        return names.iter().fold(0, |bits, name| bits | type_bits(name));
    }
    match named.as_str() {
        Some("null") => NULL,
        Some("boolean") => BOOLEAN,
        Some("integer") => INTEGER,
        Some("number") => INTEGER | FRACTION,
        Some("string") => STRING,
        Some("array") => ARRAY,
        Some("object") => OBJECT,
        _ => u8::MAX,
    }
}
