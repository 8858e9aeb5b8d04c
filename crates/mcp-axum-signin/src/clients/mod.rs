//! The three kinds of client: fixed in code, registered, and described by a metadata document.

mod assertion;
mod credentials;
mod document;
mod fetcher;
mod fixed;
mod profile;
pub(crate) mod redirect;
pub(crate) mod registered;

use std::collections::HashMap;

pub(crate) use credentials::PresentedCredentials;
pub(crate) use fetcher::{FetchQueue, Fetcher};
pub use fixed::Client;
pub(crate) use profile::ClientProfile;

use crate::oauth_error::OAuthError;
use crate::site::PublicSite;

pub(crate) struct Clients {
    pub(crate) fixed: HashMap<String, ClientProfile>,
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
        let fixed = self.fixed.get(id).cloned();
        fixed
            .or_else(|| registered::read(site, id).filter(|_| self.registers))
            .ok_or_else(|| OAuthError::client("The client is not registered here."))
    }
}
