use std::fmt;

use serde_json::{Map, Value};

/// Who logged in at an [`Upstream`](crate::Upstream) provider, or whom a
/// [`Company`](crate::Company)'s provider vouches for.
#[derive(Clone)]
pub struct Account {
    pub(super) subject: String,
    pub(super) tenant: Option<String>,
    pub(super) claims: Map<String, Value>,
    pub(super) access_token: String,
}

impl Account {
    /// The provider's id for the account: its `sub`, or else its `id`.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// The tenant of the [`Company`](crate::Company) whose provider this is. No claim has a say in it.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// A claim of the assertion, the ID token or the provider's reply about the user. One that is
    /// absent is null.
    pub fn claim(&self, name: &str) -> &Value {
        self.claims.get(name).unwrap_or(&Value::Null)
    }

    /// The provider's access token, with which to ask it more. The library neither keeps it nor
    /// passes it on. With an assertion it is empty.
    pub fn access_token(&self) -> &str {
        &self.access_token
    }
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Account")
            .field("subject", &self.subject)
            .finish_non_exhaustive()
    }
}
