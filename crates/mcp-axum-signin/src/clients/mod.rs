//! The kinds of client: fixed in code, registered, described by a metadata document, and machines.

mod assertion;
mod credentials;
mod document;
mod fetcher;
mod fixed;
mod machine;
mod profile;
pub(crate) mod redirect;
pub(crate) mod registered;

use std::collections::HashMap;

pub(crate) use assertion::{CLOCK_MARGIN, MAX_LIFETIME};
pub(crate) use credentials::PresentedCredentials;
pub(crate) use fetcher::{FetchQueue, Fetcher};
pub use fixed::Client;
pub use machine::Machine;
pub(crate) use machine::{Lookup, is_plain_name};
pub(crate) use profile::{ClientProfile, strings};

use crate::oauth_error::OAuthError;
use crate::site::PublicSite;

pub(crate) struct Clients {
    pub(crate) fixed: HashMap<String, ClientProfile>,
    pub(crate) machines: Option<Lookup<String, Machine>>,
    pub(crate) registers: bool,
    /// Without a list, any host may serve a document.
    pub(crate) document_hosts: Option<Vec<String>>,
    pub(crate) fetcher: Fetcher,
}

impl Clients {
    pub(crate) fn reads_documents(&self) -> bool {
        self.document_hosts
            .as_ref()
            .is_none_or(|hosts| !hosts.is_empty())
    }

    /// Whether finding this client takes a request to its host.
    pub(crate) fn is_remote(&self, id: &str) -> bool {
        document::is_url(id) && !self.fixed.contains_key(id)
    }

    pub(crate) async fn find(
        &self,
        site: &PublicSite,
        id: &str,
        queue: FetchQueue,
    ) -> Result<ClientProfile, OAuthError> {
        if self.is_remote(id) {
            let url = document::check_url(id, self.document_hosts.as_deref())?;
            let profile = document::read(&url, &self.fetcher.get(id, queue).await?.body);
            if profile.is_err() {
                self.fetcher.forget(id).await;
            }
            return profile;
        }
        // The app is never asked about an id that a stranger could have registered.
        let found = match registered::read(site, id) {
            Some(profile) if !self.fixed.contains_key(id) => self.registers.then_some(profile),
            _ => self.named(id).await?,
        };
        found.ok_or_else(|| OAuthError::client("The client is not registered here."))
    }
}
