//! Who a request to the token or revocation endpoint is from.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use percent_encoding::percent_decode_str;

use super::assertion::{Assertion, CheckedAssertion, claimed_client};
use super::profile::{AuthMethod, ClientProfile};
use super::{Clients, FetchQueue};
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::secret;
use crate::site::PublicSite;
use crate::state::{Approval, Grant, RecordStore, spend_once};
use crate::user::Identity;

pub(crate) struct PresentedCredentials<'a> {
    clients: &'a Clients,
    site: &'a PublicSite,
    pub(crate) id: Option<String>,
    /// The client with that id, unless finding it takes a request to its host.
    pub(crate) profile: Option<ClientProfile>,
    /// Each reading of the secret. Clients should form-encode it for Basic, and many do not.
    secrets: Vec<String>,
    assertion: Option<&'a str>,
}

impl<'a> PresentedCredentials<'a> {
    /// Reads the credentials, and checks what needs no request to another host. Such a request is
    /// made only for a caller who holds a code or a token.
    pub(crate) async fn read(
        clients: &'a Clients,
        site: &'a PublicSite,
        headers: &HeaderMap,
        params: &'a OAuthParams,
    ) -> Result<Self, OAuthError> {
        let assertion = params.get("client_assertion")?;
        let mut id = params.get("client_id")?.map(str::to_owned);
        let mut secrets = Vec::from_iter(params.get("client_secret")?.map(str::to_owned));
        if let Some((user, password)) = basic(headers)? {
            let readings = [form_decode(&password), password];
            let disagrees = id
                .as_ref()
                .is_some_and(|id| ![&user, &form_decode(&user)].contains(&id))
                || secrets.iter().any(|secret| !readings.contains(secret));
            if disagrees {
                return Err(OAuthError::client(
                    "The Authorization header and the body have different credentials.",
                ));
            }
            id = id.or_else(|| Some(form_decode(&user)));
            secrets = readings.into();
        }
        let id = id.or_else(|| assertion.and_then(claimed_client));
        let mut credentials = Self {
            clients,
            site,
            id,
            profile: None,
            secrets,
            assertion,
        };
        if let Some(id) = credentials.id.as_ref().filter(|id| !clients.is_remote(id)) {
            let profile = clients.find(site, id, FetchQueue::STRANGERS).await?;
            credentials.check_secret(&profile)?;
            credentials.profile = Some(profile);
        }
        Ok(credentials)
    }

    /// Checks that the caller is the client that a code was issued to. Gives its key set if it
    /// signed.
    pub(crate) async fn prove_for_code(
        &self,
        approval: &Approval,
        records: &RecordStore,
    ) -> Result<Option<String>, OAuthError> {
        let Approval { client, person, .. } = approval;
        let signed = self.authenticate(&client.id, person, false).await?;
        spend(signed, person, records).await
    }

    /// The same for a grant. While the client's host is down, the client must prove what it proved
    /// before: nothing, or a signature by the keys that it last used. A grant with no code does not
    /// record what its client proved, so that client must wait.
    pub(crate) async fn prove_for_grant(
        &self,
        grant: &Grant,
        records: &RecordStore,
    ) -> Result<Option<String>, OAuthError> {
        let Grant { client, person, .. } = grant;
        let signed = match self.authenticate(&client.id, person, grant.is_signed).await {
            Err(outage) if outage.is_temporary() && grant.is_signed => {
                let assertion = self.assertion_of(&client.id).ok_or_else(must_sign)?;
                let keys = grant.client_keys.as_deref().unwrap_or_default();
                // It may have a newer key, so a mismatch is no reason to drop its tokens.
                let accepted = assertion.verify_with(keys.as_bytes()).await;
                Some(accepted.map_err(|_| outage)?)
            }
            Err(outage) if outage.is_temporary() && grant.came_from_code() => None,
            outcome => outcome?,
        };
        spend(signed, person, records).await
    }

    /// Checks that the caller is the client that it names, for a grant with no code.
    pub(crate) async fn prove_itself(
        &self,
        person: &Identity,
        records: &RecordStore,
    ) -> Result<ClientProfile, OAuthError> {
        let queue = FetchQueue::of(person);
        let profile = self.find(self.named()?, queue).await?;
        spend(self.check(&profile, queue, false).await?, person, records).await?;
        Ok(profile)
    }

    pub(crate) fn named(&self) -> Result<&str, OAuthError> {
        self.id
            .as_deref()
            .ok_or_else(|| OAuthError::client("The request has no client_id."))
    }

    /// A public client need not name itself.
    async fn authenticate(
        &self,
        client_id: &str,
        person: &Identity,
        signed_before: bool,
    ) -> Result<Option<CheckedAssertion>, OAuthError> {
        if self.id.as_ref().is_some_and(|id| id != client_id) {
            return Err(OAuthError::grant("That was issued to another client."));
        }
        let queue = FetchQueue::of(person);
        self.check(&self.find(client_id, queue).await?, queue, signed_before)
            .await
    }

    async fn find(&self, client_id: &str, queue: FetchQueue) -> Result<ClientProfile, OAuthError> {
        match &self.profile {
            Some(profile) => Ok(profile.clone()),
            None => self.clients.find(self.site, client_id, queue).await,
        }
    }

    async fn check(
        &self,
        profile: &ClientProfile,
        queue: FetchQueue,
        signed_before: bool,
    ) -> Result<Option<CheckedAssertion>, OAuthError> {
        self.check_secret(profile)?;
        match (&profile.auth_method, self.assertion_of(&profile.label.id)) {
            (AuthMethod::Signature { keys, .. }, Some(assertion)) => {
                let fetcher = &self.clients.fetcher;
                assertion.verify(keys, fetcher, queue).await.map(Some)
            }
            (AuthMethod::Signature { is_required, .. }, None) if *is_required => Err(must_sign()),
            _ if signed_before => Err(must_sign()),
            _ => Ok(None),
        }
    }

    fn assertion_of<'b>(&'b self, client_id: &'b str) -> Option<Assertion<'b>> {
        Some(Assertion {
            text: self.assertion?,
            client_id,
            site: self.site,
        })
    }

    fn check_secret(&self, profile: &ClientProfile) -> Result<(), OAuthError> {
        let AuthMethod::SecretDigest(digest) = &profile.auth_method else {
            return Ok(());
        };
        let is_right = |given: &String| secret::same(&secret::digest(given), digest);
        if self.secrets.iter().any(is_right) {
            Ok(())
        } else {
            Err(OAuthError::client(
                "The client's secret is missing or wrong.",
            ))
        }
    }
}

fn must_sign() -> OAuthError {
    OAuthError::client("This client must authenticate with private_key_jwt.")
}

/// Marks the assertion as used, if there is one, and gives the key set that verified it.
async fn spend(
    assertion: Option<CheckedAssertion>,
    person: &Identity,
    records: &RecordStore,
) -> Result<Option<String>, OAuthError> {
    let Some(accepted) = assertion else {
        return Ok(None);
    };
    if !spend_once(records, person, &accepted.name, accepted.lifetime).await? {
        return Err(OAuthError::client("The client assertion was used before."));
    }
    Ok(Some(accepted.keys))
}

fn basic(headers: &HeaderMap) -> Result<Option<(String, String)>, OAuthError> {
    let header = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    let parts = header.and_then(|text| text.split_once(' '));
    let Some((_, encoded)) = parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))
    else {
        return Ok(None);
    };
    let decoded = STANDARD_PAD_INDIFFERENT
        .decode(encoded.trim())
        .unwrap_or_default();
    match String::from_utf8_lossy(&decoded).split_once(':') {
        Some((user, password)) => Ok(Some((user.to_owned(), password.to_owned()))),
        None => Err(OAuthError::client("The Basic credentials are malformed.")),
    }
}

fn form_decode(text: &str) -> String {
    let spaced = text.replace('+', " ");
    percent_decode_str(&spaced).decode_utf8_lossy().into_owned()
}
