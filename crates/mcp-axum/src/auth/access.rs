//! Who sees an entry and who may use it: its scopes, `visible_if` predicates and `public`.

use std::sync::Arc;

use super::Principal;
use crate::error::{Challenge, Error};

/// The scope that a [read-only](Principal::with_read_only) caller is told to ask for, when it tries
/// to write. No token needs to have it. It makes a client ask its user again, and not just refresh.
pub const WRITE_SCOPE: &str = "mcp-axum:write";

type Predicate = Arc<dyn Fn(&Principal) -> bool + Send + Sync>;

#[derive(Default)]
pub(crate) struct Access {
    pub(crate) scopes: Vec<String>,
    /// Further sets of scopes, each of which will do in place of `scopes`.
    pub(crate) alternatives: Vec<Vec<String>>,
    pub(crate) predicates: Vec<Predicate>,
    pub(crate) public: bool,
    /// Whether the app has said that it needs no scope, although it may write.
    pub(crate) any_signed_in_caller: bool,
    /// Whether it is closed to a caller who may only read.
    pub(crate) writes: bool,
}

/// The endpoint's settings that bear on access.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Policy {
    pub(crate) authenticates: bool,
    pub(crate) has_login: bool,
    pub(crate) allows_anonymous: bool,
    pub(crate) hides_unauthorized: bool,
}

impl Policy {
    pub(crate) fn admit(self, who: Option<&Principal>) -> Result<(), Error> {
        if who.is_none() && self.authenticates && !self.allows_anonymous {
            return Err(Error::unauthenticated(&[]));
        }
        Ok(())
    }

    /// Whether a caller with no principal counts as anonymous even if it sends credentials.
    ///
    /// Beside a verifier, `anonymous()` only says that a token is optional. It takes a login to
    /// have looked at a cookie or an API key and found nobody.
    pub(crate) fn ignores_credentials(self) -> bool {
        self.allows_anonymous && (self.has_login || !self.authenticates)
    }
}

/// `scopes` are those that the write needs besides.
pub(crate) fn read_only_refusal(scopes: &[String]) -> Error {
    let asked = scopes.iter().map(String::as_str).chain([WRITE_SCOPE]);
    Error::insufficient_scope(asked).with_message(
        "the user allowed this client only to read; to make changes, it must ask the user again",
    )
}

impl Access {
    pub(crate) fn is_write_by_reader(&self, who: Option<&Principal>) -> bool {
        self.writes && who.is_some_and(Principal::is_read_only)
    }

    pub(crate) fn is_visible(&self, who: Option<&Principal>, policy: Policy) -> bool {
        self.predicates
            .iter()
            .all(|passes| who.is_some_and(|who| passes(who)))
            && (!policy.hides_unauthorized || self.permits(who, policy))
    }

    fn scope_sets(&self) -> impl Iterator<Item = &Vec<String>> {
        [&self.scopes].into_iter().chain(&self.alternatives)
    }

    /// The first set of scopes that lets `who` in.
    pub(crate) fn scopes_held_by(&self, who: &Principal) -> Option<&Vec<String>> {
        self.scope_sets()
            .find(|set| set.iter().all(|scope| who.has_scope(scope)))
    }

    pub(crate) fn always_needs(&self, scope: &String) -> bool {
        self.scope_sets().all(|set| set.contains(scope))
    }

    fn permits(&self, who: Option<&Principal>, policy: Policy) -> bool {
        match who {
            Some(who) => self.scopes_held_by(who).is_some(),
            None => self.public || !policy.authenticates,
        }
    }

    pub(crate) fn authorize(&self, who: Option<&Principal>, policy: Policy) -> Result<(), Error> {
        match who {
            _ if self.is_write_by_reader(who) => Err(read_only_refusal(&self.scopes)),
            _ if self.permits(who, policy) => Ok(()),
            Some(_) => Err(Error::insufficient_scope(&self.scopes)),
            None => Err(Error::unauthenticated(&self.scopes)),
        }
    }

    pub(crate) fn is_restricted(&self) -> bool {
        !self.scopes.is_empty() || !self.predicates.is_empty()
    }

    pub(crate) fn check(&self, policy: Policy) -> Result<(), String> {
        if let Some(scope) = self.scopes.iter().find(|scope| !Challenge::is_scope(scope)) {
            return Err(format!(
                "`{scope}` is not one scope; call `scope` once for each, with no spaces or quotes"
            ));
        }
        let problem = match self.public {
            true if self.is_restricted() => {
                "it is `public` and also has a scope or `visible_if`; remove one"
            }
            true if policy.authenticates && !policy.allows_anonymous => {
                "it is `public`, but the endpoint needs a token; add `.anonymous()` to the builder"
            }
            false if self.is_restricted() && !policy.authenticates => {
                "it has a scope or `visible_if`, but the endpoint has no authentication; add `.auth(…)` to the builder"
            }
            _ => return Ok(()),
        };
        Err(problem.to_owned())
    }
}
