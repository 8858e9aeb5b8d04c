//! The scopes that the app declares, and those that a user grants.

use mcp_axum::auth::WRITE_SCOPE;
use serde::{Deserialize, Serialize};

use crate::oauth_error::OAuthError;
use crate::{SetupError, User};

/// A scope that the app declared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Scope {
    /// Its name, such as `tickets:read`.
    pub name: String,
    /// What it lets a client do, in plain words.
    pub description: String,
}

#[derive(Debug, Default)]
pub(crate) struct Scopes {
    declared: Vec<Scope>,
    pub(crate) defaults: Vec<String>,
}

/// The outcome of a request for scopes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct GrantedScopes {
    pub(crate) granted: Vec<String>,
    /// Asked for, but not the user's to grant, or not granted. A read-only grant has
    /// [`WRITE_SCOPE`] here.
    pub(crate) withheld: Vec<String>,
    /// Whether the request had a `scope`. If so, even a grant of none must be reported.
    pub(crate) was_named: bool,
}

impl Scopes {
    pub(crate) fn declare(&mut self, name: String, description: String) {
        self.declared.push(Scope { name, description });
    }

    pub(crate) fn check(&self) -> Result<(), SetupError> {
        for Scope { name, description } in &self.declared {
            SetupError::unless(
                self.names().filter(|other| *other == name).count() == 1,
                "scope",
                format_args!("{name} is declared twice"),
            )?;
            SetupError::unless(
                name != WRITE_SCOPE,
                "scope",
                format_args!("{name} is the library's own; choose another name"),
            )?;
            SetupError::unless(
                !description.trim().is_empty(),
                "scope",
                format_args!("describe {name} for the consent page"),
            )?;
        }
        Ok(())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.declared.iter().map(|scope| &scope.name)
    }

    pub(crate) fn describe(&self, names: &[String]) -> Vec<Scope> {
        let declared = self.declared.iter();
        let named = declared.filter(|scope| names.contains(&scope.name));
        named.cloned().collect()
    }

    /// The declared scopes in a `scope` parameter, if it has any. Clients add `openid`,
    /// `offline_access` and names of their own, which are passed over.
    pub(crate) fn named_in(&self, parameter: Option<&str>) -> Option<Vec<String>> {
        let parameter = parameter?;
        let is_named = |name: &&String| parameter.split_whitespace().any(|word| word == *name);
        let named: Vec<_> = self.names().filter(is_named).cloned().collect();
        (!named.is_empty()).then_some(named)
    }

    /// What a request asks for, on top of what the user last allowed the client. `earlier` has the
    /// newest first.
    pub(crate) fn request(
        &self,
        parameter: Option<&str>,
        earlier: &[GrantedScopes],
    ) -> GrantedScopes {
        let named = self.named_in(parameter);
        let asked = named.as_ref().unwrap_or(&self.defaults);
        let was_allowed = |name| {
            let mut decided = earlier
                .iter()
                .filter(|it| it.granted.contains(name) || it.withheld.contains(name));
            decided
                .next()
                .is_some_and(|last| last.granted.contains(name))
        };
        let wanted = self
            .names()
            .filter(|name| asked.contains(name) || was_allowed(*name));
        let mut access = GrantedScopes {
            granted: wanted.cloned().collect(),
            withheld: Vec::new(),
            was_named: parameter.is_some(),
        };
        let asks_to_write =
            parameter.is_some_and(|it| it.split_whitespace().any(|name| name == WRITE_SCOPE));
        access.set_read_only(
            !asks_to_write && earlier.first().is_some_and(GrantedScopes::is_read_only),
        );
        access
    }

    /// The declared scopes that `is_allowed` picks.
    pub(crate) fn only(&self, is_allowed: impl Fn(&String) -> bool) -> GrantedScopes {
        let mut access = self.request(None, &[]);
        access.granted = self
            .names()
            .filter(|name| is_allowed(name))
            .cloned()
            .collect();
        access
    }

    /// What a refresh asks for. Some clients repeat their first request, withheld scopes and all.
    pub(crate) fn narrow(
        &self,
        held: &GrantedScopes,
        parameter: Option<&str>,
    ) -> Result<GrantedScopes, OAuthError> {
        let mut access = held.clone();
        if let Some(named) = self.named_in(parameter) {
            let is_new = |name| !held.granted.contains(name) && !held.withheld.contains(name);
            if named.iter().any(is_new) {
                let description = "A refresh cannot add a scope. Ask the user for it.";
                return Err(OAuthError::new("invalid_scope", description));
            }
            access.granted.retain(|name| named.contains(name));
        }
        access
            .granted
            .retain(|name| self.names().any(|declared| declared == name));
        Ok(access)
    }
}

impl GrantedScopes {
    pub(crate) fn limit_to(&mut self, user: &User) {
        self.keep(|name| user.may_grant(name));
    }

    pub(crate) fn keep(&mut self, is_kept: impl Fn(&String) -> bool) {
        let others = self.granted.extract_if(.., |name| !is_kept(name));
        self.withheld.extend(others);
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.withheld.iter().any(|name| name == WRITE_SCOPE)
    }

    pub(crate) fn set_read_only(&mut self, read_only: bool) {
        self.withheld.retain(|name| name != WRITE_SCOPE);
        self.withheld
            .extend(read_only.then(|| WRITE_SCOPE.to_owned()));
    }
}
