//! What the endpoint's verifier says about the scopes that its tokens can have.

use std::sync::OnceLock;

use super::{Access, ProtectedResource};

/// The `build` error for a tool or method that a token of any scope could write through.
pub(crate) const NEEDS_A_SCOPE: &str = "it may write and has no scope, so a token that was granted only other scopes could call it; \
    add `.scope(…)`, or `.read_only()` to a tool that changes nothing, or `.any_signed_in_caller()` if that is meant";

#[derive(Debug, Clone, Default)]
pub(crate) struct TokenScopes {
    takes_tokens: bool,
    is_any_declared: bool,
    /// Set once an event type needs a scope. Event types are not in the catalogue.
    on_event_type: OnceLock<()>,
    /// Every scope that a caller can have, where that is known.
    grantable: Option<Vec<String>>,
}

impl TokenScopes {
    /// For an endpoint with a verifier. An app's own login can give its callers any scope.
    pub(crate) fn of(resource: Option<&ProtectedResource>, has_login: bool) -> Self {
        Self {
            takes_tokens: true,
            on_event_type: OnceLock::new(),
            is_any_declared: resource.is_some_and(ProtectedResource::declares_scopes),
            grantable: resource
                .and_then(ProtectedResource::grantable)
                .filter(|_| !has_login)
                .map(<[_]>::to_vec),
        }
    }

    /// Whether a token can be limited by its scopes. An entry's scope counts even if the verifier
    /// does not declare it, because the entry's 403 tells clients to ask for it.
    pub(crate) fn are_offered(&self, any_entry_has_one: bool) -> bool {
        let is_needed = any_entry_has_one || self.on_event_type.get().is_some();
        self.is_any_declared || (self.takes_tokens && is_needed)
    }

    pub(crate) fn note_event_type(&self, access: &Access) {
        if !access.scopes.is_empty() {
            self.on_event_type.get_or_init(|| ());
        }
    }

    pub(crate) fn takes_tokens(&self) -> bool {
        self.takes_tokens
    }

    /// Makes `access` require one of these sets of scopes, unless the app has said who may call.
    pub(crate) fn apply_defaults(&self, mut sets: Vec<Vec<String>>, access: &mut Access) {
        let is_decided = !access.scopes.is_empty() || access.public || access.any_signed_in_caller;
        if !self.takes_tokens || is_decided || sets.is_empty() {
            return;
        }
        // A challenge asks for the first set, so that should be one which a client can get.
        if let Some(grantable) = &self.grantable {
            sets.sort_by_key(|set| set.iter().any(|scope| !grantable.contains(scope)));
        }
        access.scopes = sets.remove(0);
        access.alternatives = sets;
    }

    pub(crate) fn check_grantable(&self, access: &Access) -> Result<(), String> {
        let Some(grantable) = &self.grantable else {
            return Ok(());
        };
        match access.scopes.iter().find(|it| !grantable.contains(it)) {
            Some(scope) => Err(format!(
                "it needs the scope `{scope}`, which nobody can grant; use one of {grantable:?}, or declare it with the sign-in's `scope` or `step_up_scope`"
            )),
            None => Ok(()),
        }
    }
}
