//! A value of the document that knows its place.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use crate::error::Fault;

/// How many `$ref`s may lead to one another.
const HOPS: usize = 32;

/// The fix for a `$ref` to another file.
pub(crate) const BUNDLE: &str = "bundle the document into one file";

#[derive(Clone)]
pub(crate) struct Node<'d> {
    document: &'d Value,
    pub(crate) value: &'d Value,
    /// A JSON pointer.
    pub(crate) place: String,
}

impl<'d> Node<'d> {
    pub(crate) fn root(document: &'d Value) -> Self {
        Self {
            document,
            value: document,
            place: String::new(),
        }
    }

    /// Any other place of the same document.
    pub(crate) fn at(&self, place: &str) -> Option<Self> {
        Some(Self {
            document: self.document,
            value: self.document.pointer(place)?,
            place: place.to_owned(),
        })
    }

    /// The place that a reference such as `#/components/schemas/Pet` names.
    pub(crate) fn pointed_at(&self, reference: &str) -> Option<Self> {
        self.at(&percent_decode_str(reference.strip_prefix('#')?).decode_utf8_lossy())
    }

    pub(crate) fn child(&self, key: &str, value: &'d Value) -> Self {
        let key = key.replace('~', "~0").replace('/', "~1");
        Self {
            document: self.document,
            value,
            place: format!("{}/{key}", self.place),
        }
    }

    /// A member. Generators write `null` for one that is absent.
    pub(crate) fn get(&self, key: &str) -> Option<Self> {
        let value = self.value.get(key).filter(|value| !value.is_null())?;
        Some(self.child(key, value))
    }

    pub(crate) fn text(&self, key: &str) -> Option<&'d str> {
        match self.value.get(key)? {
            Value::Object(_) => self.get(key)?.followed().ok()?.value.as_str(),
            other => other.as_str(),
        }
    }

    /// A boolean, which people also write in quotes, or as YAML 1.1 does.
    pub(crate) fn flag(&self, key: &str) -> Option<bool> {
        as_flag(&self.value[key])
    }

    pub(crate) fn is(&self, flag: &str) -> bool {
        self.flag(flag) == Some(true)
    }

    pub(crate) fn required_text(&self, key: &str) -> Result<&'d str, Fault> {
        self.text(key)
            .ok_or_else(|| self.broken(format!("`{key}` is required, and must be text")))
    }

    /// The items of the list under `key`, which may be absent.
    pub(crate) fn list(&self, key: &str) -> Result<Vec<Self>, Fault> {
        let Some(list) = self.get(key) else {
            return Ok(Vec::new());
        };
        let list = list.followed()?;
        let items = list.value.as_array().ok_or_else(|| list.is_not("a list"))?;
        let child = |(index, item): (usize, _)| list.child(&index.to_string(), item);
        Ok(items.iter().enumerate().map(child).collect())
    }

    /// The members of the object under `key`, which may be absent, and of any that its `$ref` names.
    pub(crate) fn members(&self, key: &str) -> Result<Vec<(&'d str, Self)>, Fault> {
        let (mut found, mut next) = (Vec::new(), self.get(key));
        if let Some(first) = &next {
            first.followed()?;
        }
        for _ in 0..=HOPS {
            let Some(object) = next.take() else { break };
            let members = object
                .value
                .as_object()
                .ok_or_else(|| object.is_not("an object"))?;
            let own = members
                .iter()
                .filter(|(name, value)| *name != "$ref" || !value.is_string());
            let known: HashSet<_> = found.iter().map(|(name, _)| *name).collect();
            let new = own.filter(|(name, _)| !known.contains(name.as_str()));
            found.extend(new.map(|(name, value)| (name.as_str(), object.child(name, value))));
            if object.value["$ref"].is_string() {
                next = object.target()?;
            }
            // `properties` may name the schema that has them.
            if let Some(schema) = next
                .as_ref()
                .filter(|it| key == "properties" && is_schema(it.value))
            {
                next = schema.get(key);
            }
        }
        Ok(found)
    }

    /// What its `$ref` names, if it has one.
    pub(crate) fn target(&self) -> Result<Option<Self>, Fault> {
        if self.get("$ref").is_none() {
            // Generators that write `null` for what is absent do so for many members.
            let is_bare = |all: &Map<_, _>| all.contains_key("$ref") && all.len() <= 2;
            if self.value.as_object().is_some_and(is_bare) {
                return Err(self.broken(
                    "its `$ref` is empty; in YAML, `#` starts a comment unless it is in quotes",
                ));
            }
            return Ok(None);
        }
        let reference = self.required_text("$ref")?;
        if let Some(target) = self
            .pointed_at(reference)
            .filter(|_| reference.starts_with("#/"))
        {
            return Ok(Some(target));
        }
        if reference.starts_with(['“', '”', '‘', '’']) {
            return Err(self.broken("its `$ref` is in curly quotes; use straight ones"));
        }
        // A split document has a `$ref` in place of `components`, or of one of its maps.
        let mut above = reference
            .rmatch_indices('/')
            .filter_map(|(end, _)| self.pointed_at(&reference[..end]));
        let outer = above.next().and_then(|it| it.value["$ref"].as_str());
        let mut leads_to = [reference].into_iter().chain(outer);
        Err(match leads_to.find(|it| !it.starts_with("#/")) {
            Some(file) => self.unsupported(format!(
                "the `$ref` to `{file}` is not a pointer into this document, and nothing is \
                 fetched; {BUNDLE}"
            )),
            None => self.broken(format!("the `$ref` names `{reference}`, which is missing")),
        })
    }

    /// The object at the end of its `$ref`s.
    pub(crate) fn resolved(&self) -> Result<Self, Fault> {
        let node = self.followed()?;
        // For the error of a `$ref` that is no text.
        node.target()?;
        match node.value.is_object() {
            true => Ok(node),
            false => Err(node.is_not("an object")),
        }
    }

    /// The value at the end of its `$ref`s, which bundlers write in place of any kind of value.
    pub(crate) fn followed(&self) -> Result<Self, Fault> {
        let mut node = self.clone();
        for _ in 0..=HOPS {
            if !node.value["$ref"].is_string() {
                return Ok(node);
            }
            node = node.target()?.unwrap_or(node);
        }
        Err(self.broken(format!(
            "its `$ref`s go round in a circle, or through more than {HOPS} others"
        )))
    }

    pub(crate) fn is_not(&self, wanted: &str) -> Fault {
        let found = match self.value {
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "an object".to_owned(),
            other => format!("{:.60}", other.to_string()),
        };
        self.broken(format!("this must be {wanted}, and is {found}"))
    }

    pub(crate) fn broken(&self, problem: impl Into<String>) -> Fault {
        Fault::Broken {
            place: format!("#{}", self.place),
            problem: problem.into(),
        }
    }

    pub(crate) fn unsupported(&self, reason: impl Into<String>) -> Fault {
        Fault::Unsupported(format!("at #{}, {}", self.place, reason.into()))
    }
}

pub(crate) fn as_flag(value: &Value) -> Option<bool> {
    value
        .as_bool()
        .or_else(|| match &*value.as_str()?.trim().to_ascii_lowercase() {
            "true" | "yes" => Some(true),
            "false" | "no" => Some(false),
            _ => None,
        })
}

/// As opposed to a map of fields, of which one may be called `properties`.
fn is_schema(value: &Value) -> bool {
    let fields = value["properties"].as_object();
    value["type"].is_string()
        || value["required"].is_array()
        || fields.is_some_and(|all| !all.is_empty() && all.values().all(Value::is_object))
            && value.as_object().is_some_and(|all| all.len() == 1)
}
