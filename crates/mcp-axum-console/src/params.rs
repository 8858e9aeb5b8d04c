//! The fields of a query or a form, and links made from them.

use std::collections::BTreeMap;
use std::fmt;

/// An empty field is the same as none. It displays as a link to the console's own path.
#[derive(Clone, Default)]
pub(crate) struct Params(BTreeMap<String, String>);

/// A link to the page with this name.
pub(crate) fn page(name: &str) -> Params {
    Params::default().with("page", name)
}

impl Params {
    pub(crate) fn parse(encoded: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(encoded);
        pairs.fold(Self::default(), |all, (name, value)| {
            all.with(&name, value.trim())
        })
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// What an input shows.
    pub(crate) fn value(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub(crate) fn with(mut self, name: &str, value: impl AsRef<str>) -> Self {
        match value.as_ref() {
            "" => self.0.remove(name),
            value => self.0.insert(name.to_owned(), value.to_owned()),
        };
        self
    }

    /// A link to the first page of the same list.
    pub(crate) fn first(&self) -> Self {
        self.clone().with("after", "").with("done", "")
    }
}

impl fmt::Display for Params {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut query = form_urlencoded::Serializer::new(String::new());
        write!(f, "?{}", query.extend_pairs(&self.0).finish())
    }
}
