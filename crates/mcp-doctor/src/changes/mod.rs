//! The changes between two catalogues that would break a client of the older.

mod cases;
mod keywords;
mod schema;

use std::collections::HashMap;

use mcp_axum_protocol::portability;
use serde::Serialize;
use serde_json::Value;

use self::keywords::Direction;
use crate::catalogue::Catalogue;

#[derive(Serialize)]
pub(crate) struct Change {
    pub(crate) kind: &'static str,
    pub(crate) name: String,
    pub(crate) change: String,
}

type Compare = fn(&Value, &Value) -> Vec<String>;

pub(crate) fn breaking(old: &Catalogue, new: &Catalogue) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut add = |kind, name: &str, change| {
        let name = name.to_owned();
        changes.push(Change { kind, name, change });
    };
    for revision in old
        .revisions
        .iter()
        .filter(|it| !new.revisions.contains(it))
    {
        add("revision", revision, "it is no longer spoken".to_owned());
    }
    let lists: [(_, _, _, _, Compare); 4] = [
        ("tool", "name", &old.tools, &new.tools, tool),
        ("prompt", "name", &old.prompts, &new.prompts, prompt),
        ("resource", "uri", &old.resources, &new.resources, resource),
        (
            "template",
            "uriTemplate",
            &old.resource_templates,
            &new.resource_templates,
            resource,
        ),
    ];
    for (kind, key, old, new, compare) in lists {
        let now: HashMap<_, _> = named(new, key).collect();
        for (name, before) in named(old, key) {
            let found = now.get(name).map(|after| compare(before, after));
            for change in found.unwrap_or_else(|| vec!["it was removed".to_owned()]) {
                add(kind, name, change);
            }
        }
    }
    // Even a new tool counts here, since one that a model's API refuses takes the others down.
    let before: HashMap<_, _> = named(&old.tools, "name").collect();
    for (name, after) in named(&new.tools, "name") {
        let known = before
            .get(name)
            .map(|it| portability::check(it))
            .unwrap_or_default();
        for breach in portability::check(after) {
            if known.iter().all(|known| known.rule != breach.rule) {
                add("tool", name, breach.to_string());
            }
        }
    }
    changes
}

fn named<'a>(entries: &'a [Value], key: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
    entries
        .iter()
        .filter_map(move |entry| Some((entry[key].as_str()?, entry)))
}

fn tool(old: &Value, new: &Value) -> Vec<String> {
    let mut changes = schema::breaks(Direction::Input, &old["inputSchema"], &new["inputSchema"]);
    match (&old["outputSchema"], &new["outputSchema"]) {
        (Value::Null, _) => {}
        (_, Value::Null) => changes.push("its output schema was removed".to_owned()),
        (old, new) => changes.extend(schema::breaks(Direction::Output, old, new)),
    }
    let (before, after) = (guarantees(old), guarantees(new));
    let broken = before.iter().zip(after).filter(|(was, is)| was.1 && !is.1);
    changes.extend(broken.map(|((promise, _), _)| format!("it is no longer {promise}")));
    changes
}

/// What a client may rely on when it approves, retries or shows a call.
fn guarantees(tool: &Value) -> [(&'static str, bool); 7] {
    let hints = &tool["annotations"];
    let reads = hints["readOnlyHint"] == true;
    let audience = tool["_meta"]["ui"]["visibility"].as_array();
    let is_for = |who: &str| audience.is_none_or(|all| all.contains(&who.into()));
    [
        ("read-only", reads),
        (
            "free of destructive effects",
            reads || hints["destructiveHint"] == false,
        ),
        ("safe to repeat", reads || hints["idempotentHint"] == true),
        (
            "callable without a task",
            tool["execution"]["taskSupport"] != "required",
        ),
        (
            "shown in a view",
            tool["_meta"]["ui"]["resourceUri"].is_string(),
        ),
        ("offered to the model", is_for("model")),
        ("offered to views", is_for("app")),
    ]
}

fn prompt(old: &Value, new: &Value) -> Vec<String> {
    let [old, new] = [old, new].map(|it| it["arguments"].as_array().map_or(&[][..], Vec::as_slice));
    let (before, after): (HashMap<_, _>, HashMap<_, _>) =
        (named(old, "name").collect(), named(new, "name").collect());
    let removed = named(old, "name").filter(|(name, _)| !after.contains_key(name));
    let required = named(new, "name").filter(|(name, argument)| {
        argument["required"] == true && before.get(name).is_none_or(|it| it["required"] != true)
    });
    (removed.map(|(name, _)| format!("`arguments.{name}` was removed")))
        .chain(required.map(|(name, _)| format!("`arguments.{name}` is now required")))
        .collect()
}

fn resource(old: &Value, new: &Value) -> Vec<String> {
    let (old, new) = (&old["mimeType"], &new["mimeType"]);
    let differs = old.is_string() && new.is_string() && old != new;
    Vec::from_iter(differs.then(|| format!("its type was {old}, and is now {new}")))
}
