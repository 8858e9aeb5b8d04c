//! Whether a tenant's name alone, with no issuer, identifies one tenant on this endpoint.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::auth::Principal;
use crate::error::Error;

/// A login lists no issuers, and a verifier need not, so subscribers' issuers count too.
#[derive(Default)]
pub(crate) struct TenantNames {
    first_issuer: OnceLock<String>,
    are_ambiguous: AtomicBool,
}

impl TenantNames {
    pub(crate) fn set_ambiguous(&self) {
        self.are_ambiguous.store(true, Relaxed);
    }

    pub(crate) fn note_subscriber(&self, who: Option<&Principal>) {
        if let Some(who) = who.filter(|who| who.tenant().is_some())
            && self.first_issuer.get_or_init(|| who.issuer().to_owned()) != who.issuer()
        {
            self.set_ambiguous();
        }
    }

    pub(crate) fn require_unambiguous(&self) -> Result<(), Error> {
        match self.are_ambiguous.load(Relaxed) {
            false => Ok(()),
            true => Err(Error::internal(
                "this endpoint has several issuers, whose tenants can share a name; \
                 replace `for_tenant(name)` with `for_tenant_of(issuer, name)`, \
                 or for an operator `for_tenant_of([issuer], name)`",
            )),
        }
    }
}
