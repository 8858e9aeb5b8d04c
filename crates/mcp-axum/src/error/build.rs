//! The error for a mistake in configuration.

use std::fmt;

/// A mistake in an endpoint's configuration. Its text names what is wrong and how to fix it.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum BuildError {
    /// A setting of the builder or of a layer.
    #[non_exhaustive]
    Setting {
        /// The name of its setter.
        name: &'static str,
        /// What is wrong with it.
        problem: String,
    },
    /// A tool, resource, prompt or extension.
    #[non_exhaustive]
    Entry {
        /// Such as `tool`.
        kind: &'static str,
        /// Its name or URI.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
}

impl BuildError {
    /// A mistake in the setting whose setter is `name`. `problem` should name the fix.
    pub fn setting(name: &'static str, problem: impl Into<String>) -> Self {
        Self::Setting {
            name,
            problem: problem.into(),
        }
    }

    /// A mistake in an entry of some `kind`, such as `tool`. `problem` should name the fix.
    pub fn entry(kind: &'static str, name: &str, problem: impl Into<String>) -> Self {
        Self::Entry {
            kind,
            name: name.to_owned(),
            problem: problem.into(),
        }
    }
}

/// The problem with using `feature` on the default store.
pub(crate) fn name_a_store(feature: &str) -> String {
    format!(
        "`{feature}` needs a store, since a restart or a second instance would forget what it has recorded; \
         give the builder a database with `.store(…)`, or `.store(MemoryStore::new())` to accept that"
    )
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting { name, problem } => write!(f, "the `{name}` setting: {problem}"),
            Self::Entry {
                kind,
                name,
                problem,
            } => write!(f, "the {kind} `{name}`: {problem}"),
        }
    }
}

impl std::error::Error for BuildError {}

/// The same as `Display`, because `main` and `unwrap` print this form.
impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
