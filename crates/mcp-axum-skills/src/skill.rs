use std::fmt;
use std::sync::Arc;

use mcp_axum::{Principal, Resource};

type Predicate = Arc<dyn Fn(&Principal) -> bool + Send + Sync>;

/// Who may use one skill. It holds for all of the skill's files, and for any skill inside it.
#[must_use]
pub struct Skill {
    path: String,
    scopes: Vec<String>,
    predicates: Vec<Predicate>,
    pub(crate) is_public: bool,
}

impl Skill {
    pub(crate) fn new(path: String) -> Self {
        Self {
            path,
            scopes: Vec::new(),
            predicates: Vec::new(),
            is_public: false,
        }
    }

    /// The path of its folder, such as `billing/refunds`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Requires a scope, on top of any others. For a caller without it, `skills/list` leaves the
    /// skill out, and asking for it gets the 403 that lets a client step up.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scopes.push(scope.into());
        self
    }

    /// Hides the skill from anonymous callers and from principals that fail `predicate`. To them
    /// it does not exist.
    pub fn visible_if(
        mut self,
        predicate: impl Fn(&Principal) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.predicates.push(Arc::new(predicate));
        self
    }

    /// Opens the skill to callers with no token, as [`Resource::public`] does.
    pub fn public(mut self) -> Self {
        self.is_public = true;
        self
    }

    pub(crate) fn guard<S: Clone + Send + Sync + 'static>(&self, file: Resource<S>) -> Resource<S> {
        let mut file = self.scopes.iter().fold(file, Resource::scope);
        for predicate in self.predicates.iter().cloned() {
            file = file.visible_if(move |who| predicate(who));
        }
        if self.is_public { file.public() } else { file }
    }
}

impl fmt::Debug for Skill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Skill")
            .field("path", &self.path)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}
