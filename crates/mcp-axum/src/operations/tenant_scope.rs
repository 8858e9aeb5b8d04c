use serde::{Deserialize, Serialize};

use crate::auth::Principal;

/// The tenant that a switch or an operator is limited to.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TenantScope {
    pub(crate) name: String,
    /// In sorted order. `None` stands for any issuer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) issuers: Option<Vec<String>>,
}

impl TenantScope {
    pub(crate) fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            issuers: None,
        }
    }

    pub(crate) fn has_issuer(&self, issuer: &str) -> bool {
        (self.issuers.as_ref()).is_none_or(|all| all.iter().any(|one| one == issuer))
    }

    pub(crate) fn holds(&self, issuer: Option<&str>, tenant: Option<&str>) -> bool {
        tenant == Some(&self.name) && issuer.is_some_and(|issuer| self.has_issuer(issuer))
    }

    pub(crate) fn includes(&self, who: Option<&Principal>) -> bool {
        self.holds(who.map(Principal::issuer), who.and_then(Principal::tenant))
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let shares = |issuers: &Vec<String>| issuers.iter().any(|one| other.has_issuer(one));
        self.name == other.name && self.issuers.as_ref().is_none_or(shares)
    }
}
