//! Applies the edits to the schema that the tool offers.

use std::cmp::Reverse;

use serde_json::{Map, Value, json};

use super::call::{ArgumentEdits, PlacedEdit};
use super::{Change, Edit};
use crate::route::arguments::{LONGEST_KEY, RequestPlan, key_for};
use crate::route::field_paths::{Fields, Found, missing};
use crate::route::schema_walk::change_each;
use crate::schema::{Validator, drop_unused_definitions};

impl ArgumentEdits {
    /// `schema` is that of the arguments of `plan`.
    pub(in crate::route) fn new(
        edits: Vec<Edit>,
        plan: &RequestPlan,
        schema: &mut Value,
    ) -> Result<Self, String> {
        if edits.is_empty() {
            return Ok(Self::default());
        }
        let document = schema.clone();
        let root = Fields::of(&document, vec![&document]);
        let mut placed = Vec::new();
        for edit in &edits {
            placed.extend(place(edit, &root, plan)?);
        }
        // A path has the route's names, so what is inside a field is renamed before that field.
        placed.sort_by_key(|edit| {
            let turn = match edit.change {
                Change::Describe(_) | Change::Default(_) => 0,
                Change::Fix(_) | Change::Hide => 1,
                Change::Rename(_) => 2,
            };
            (turn, Reverse(edit.names.len()))
        });
        for edit in &placed {
            check(edit, &placed, &root, &document)?;
            change_at(schema, &document, &edit.names, &edit.change);
        }
        drop_unused_definitions(schema);
        Ok(Self::undoing(placed, plan.method.is_safe()))
    }
}

/// Each place that the path can mean: a parameter and a field of `body` may share a name.
fn place(edit: &Edit, root: &Fields<'_>, plan: &RequestPlan) -> Result<Vec<PlacedEdit>, String> {
    let (first, rest) = edit
        .path
        .split_at(edit.path.find('.').unwrap_or(edit.path.len()));
    let in_body = plan.whole_body.map(|body| format!("{body}.{}", edit.path));
    let mut paths = vec![edit.path.clone(), key_for(first) + rest];
    paths.extend(
        edit.path
            .strip_prefix("body.")
            .filter(|_| in_body.is_none())
            .map(str::to_owned),
    );
    paths.extend(in_body);
    paths.dedup();
    let found = |path: &String| match root.find(path) {
        Found::At(names) if names.last().is_some_and(|name| name != "*") => Some(names),
        _ => None,
    };
    if edit.must_exist && paths.iter().find_map(found).is_none() {
        return Err(missing(
            &edit.path,
            "its arguments",
            root.nearest(&edit.path),
        ));
    }
    let placed = paths.iter().filter_map(|path| {
        let (names, change) = match (found(path), &edit.change) {
            (Some(names), change) => (names, change.clone()),
            // An object that takes any member could carry it, though no schema names it.
            (None, Change::Hide | Change::Fix(_)) => {
                (path.split('.').map(str::to_owned).collect(), Change::Hide)
            }
            (None, _) => return None,
        };
        let (name, above) = names.split_last()?;
        Some(PlacedEdit {
            adds_from: adds_from(&names, root, plan),
            alike: root.at(above).alike(name),
            change,
            names,
        })
    });
    Ok(placed.collect())
}

/// The depth from which objects that the call leaves out are sent for this field. A filter that
/// names no tenant would otherwise match them all.
fn adds_from(names: &[String], root: &Fields<'_>, plan: &RequestPlan) -> usize {
    let is_in_query = plan.nested.in_query.contains(&names[0]);
    let mut from = 0;
    for (depth, pair) in names.windows(2).enumerate() {
        let object = root.at(&names[..=depth]);
        let needs_no_more = object.required.iter().all(|name| *name == pair[1]);
        if object.is_list
            || pair[0] == "*"
            || !(is_in_query || (plan.nested.adds_objects && needs_no_more))
        {
            from = depth + 1;
        }
    }
    from
}

fn check(
    edit: &PlacedEdit,
    all: &[PlacedEdit],
    root: &Fields<'_>,
    document: &Value,
) -> Result<(), String> {
    let (path, Some((name, above))) = (edit.names.join("."), edit.names.split_last()) else {
        return Ok(());
    };
    let parent = root.at(above);
    let siblings = || {
        all.iter()
            .filter(|it| it.names.split_last().is_some_and(|it| it.1 == above))
    };
    let has_value = || {
        siblings().any(|it| {
            it.names == edit.names && matches!(it.change, Change::Default(_) | Change::Fix(_))
        })
    };
    let is_given = |new: &String| {
        siblings().any(|it| {
            it.names != edit.names && matches!(&it.change, Change::Rename(other) if other == new)
        })
    };
    match &edit.change {
        Change::Hide if parent.required.contains(&&**name) && !has_value() => Err(format!(
            "it hides `{path}`, which the route requires; give it a `default` too, or `fix` it"
        )),
        Change::Rename(new) if key_for(new) != *new || new.len() > LONGEST_KEY => Err(format!(
            "the new name of `{path}` must be 1 to {LONGEST_KEY} characters of A-Z, a-z, 0-9, `_`, `-` and `.`"
        )),
        Change::Rename(new) if parent.has(new) || is_given(new) => Err(format!(
            "it renames `{path}` to `{new}`, which is taken; choose another name"
        )),
        Change::Default(value) => {
            let definitions = document["$defs"].as_object().cloned().unwrap_or_default();
            let schema = json!({"anyOf": parent.schemas_of(name), "$defs": definitions});
            // A schema that does not compile is reported with the tool's.
            match Validator::given(&schema).map(|validator| validator.check(value)) {
                Ok(Err(faults)) => Err(format!(
                    "the default of `{path}` does not fit its schema: {faults}"
                )),
                _ => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

fn change_at(schema: &mut Value, document: &Value, names: &[String], change: &Change) -> bool {
    change_each(schema, document, &mut |node| match names {
        [] => false,
        [name] => change_field(node, name, change),
        [name, inside @ ..] => {
            let mut is_changed = false;
            let is_named = node
                .get("properties")
                .is_some_and(|all| all.get(name).is_some());
            for (keyword, value) in node {
                let fields: Vec<_> = match (&**keyword, value) {
                    ("properties", Value::Object(all)) => {
                        let all = all
                            .iter_mut()
                            .filter(|(own, _)| name == "*" || *own == name);
                        all.map(|(_, field)| field).collect()
                    }
                    ("additionalProperties", field) if !is_named => vec![field],
                    _ => continue,
                };
                for field in fields {
                    is_changed |= change_at(field, document, inside, change);
                }
            }
            is_changed
        }
    })
}

fn change_field(node: &mut Map<String, Value>, name: &str, change: &Change) -> bool {
    let required = node.get_mut("required").and_then(Value::as_array_mut);
    let required = required.and_then(|all| Some((all.iter().position(|it| it == name)?, all)));
    let was_required = required.is_some();
    match (required, change) {
        (None, _) | (_, Change::Describe(_)) => {}
        (Some((at, all)), Change::Rename(new)) => all[at] = json!(new),
        (Some((at, all)), _) => drop(all.remove(at)),
    }
    let fields = node.get_mut("properties").and_then(Value::as_object_mut);
    let Some(fields) = fields.filter(|fields| fields.contains_key(name)) else {
        return was_required;
    };
    let mut note = |keyword: &str, value: Value| match &mut fields[name] {
        Value::Object(field) => drop(field.insert(keyword.to_owned(), value)),
        any => *any = json!({keyword: value}),
    };
    match change {
        Change::Describe(text) => note("description", json!(text)),
        Change::Default(value) => note("default", value.clone()),
        Change::Fix(_) | Change::Hide | Change::Rename(_) => {
            if let (Some(field), Change::Rename(new)) = (fields.remove(name), change) {
                fields.insert(new.clone(), field);
            }
            // They would still show the field.
            node.remove("examples");
        }
    }
    true
}
