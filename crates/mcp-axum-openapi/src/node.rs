//! A value of the document that knows its place.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::error::Fault;

/// How many `$ref`s may lead to one another.
const HOPS: usize = 32;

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
        self.value.get(key)?.as_str()
    }

    pub(crate) fn is(&self, flag: &str) -> bool {
        self.value[flag] == true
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
        let items = list.value.as_array();
        let items = items.ok_or_else(|| list.broken("this must be a list"))?;
        let child = |(index, item): (usize, _)| list.child(&index.to_string(), item);
        Ok(items.iter().enumerate().map(child).collect())
    }

    /// The members of the object under `key`, which may be absent.
    pub(crate) fn members(&self, key: &str) -> Result<Vec<(&'d str, Self)>, Fault> {
        let Some(object) = self.get(key) else {
            return Ok(Vec::new());
        };
        let members = object.value.as_object();
        let members = members.ok_or_else(|| object.broken("this must be an object"))?;
        let child = |(key, value): (&'d String, _)| (key.as_str(), object.child(key, value));
        Ok(members.iter().map(child).collect())
    }

    /// What its `$ref` names, if it has one.
    pub(crate) fn target(&self) -> Result<Option<Self>, Fault> {
        if self.get("$ref").is_none() {
            return Ok(None);
        }
        let reference = self.required_text("$ref")?;
        let Some(pointer) = reference.strip_prefix('#').filter(|to| to.starts_with('/')) else {
            return Err(self.unsupported(format!(
                "the `$ref` to `{reference}` is not a pointer into this document, and nothing is \
                 fetched; bundle the document into one file"
            )));
        };
        let found = self.at(&percent_decode_str(pointer).decode_utf8_lossy());
        found
            .map(Some)
            .ok_or_else(|| self.broken(format!("the `$ref` names `{reference}`, which is missing")))
    }

    /// The object at the end of its `$ref`s.
    pub(crate) fn resolved(&self) -> Result<Self, Fault> {
        let mut node = self.clone();
        for _ in 0..=HOPS {
            match node.target()? {
                Some(target) => node = target,
                None if node.value.is_object() => return Ok(node),
                None => return Err(node.broken("this must be an object")),
            }
        }
        Err(self.broken(format!(
            "its `$ref`s go round in a circle, or through more than {HOPS} others"
        )))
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
