//! A principal as tasks and webhooks store it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Principal;

/// A principal as a record holds it. It never expires, since it has no token.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredPrincipal {
    pub(crate) issuer: String,
    pub(crate) subject: String,
    client: Option<String>,
    pub(crate) tenant: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    scopes: Vec<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    claims: Map<String, Value>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    read_only: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_machine: bool,
}

impl StoredPrincipal {
    /// Only who it is.
    pub(crate) fn name_of(who: &Principal) -> Self {
        Self {
            issuer: who.issuer().to_owned(),
            subject: who.subject().to_owned(),
            client: who.client().map(str::to_owned),
            tenant: who.tenant().map(str::to_owned),
            scopes: Vec::new(),
            claims: Map::new(),
            read_only: false,
            is_machine: who.is_machine(),
        }
    }

    pub(crate) fn all_of(who: &Principal) -> Self {
        Self {
            scopes: who.scopes().map(str::to_owned).collect(),
            claims: who.claims().unwrap_or_default(),
            read_only: who.is_read_only(),
            ..Self::name_of(who)
        }
    }

    pub(crate) fn restore(self) -> Principal {
        let who = Principal::builder(self.issuer, self.subject);
        let who = self
            .client
            .into_iter()
            .fold(who, |who, client| who.client(client));
        let who = self
            .tenant
            .into_iter()
            .fold(who, |who, tenant| who.tenant(tenant));
        let who = who
            .scopes(self.scopes)
            .claims(self.claims)
            .build()
            .with_read_only(self.read_only);
        if self.is_machine {
            who.into_machine()
        } else {
            who
        }
    }
}
