//! DPoP at the token endpoint (RFC 9449): a request with a proof gets tokens for the proof's key.

use http::{HeaderMap, Method};
use mcp_axum::auth::{Dpop, Proof};

use crate::oauth_error::OAuthError;
use crate::server::AuthServer;
use crate::state::{Grant, spend_once};
use crate::user::Identity;

/// The proof of a token request, if it has one.
pub(crate) struct Binding(Option<Proof>);

fn invalid_proof(description: impl std::fmt::Display) -> OAuthError {
    OAuthError::new(
        "invalid_dpop_proof",
        format!("The request is refused: {description}."),
    )
}

impl Binding {
    /// With DPoP off, a proof is passed over, and its client is given a bearer token.
    pub(crate) fn read(server: &AuthServer, headers: &HeaderMap) -> Result<Self, OAuthError> {
        let read =
            |dpop: Dpop| dpop.proof(headers, &Method::POST, &[server.site.url("token")], None);
        server
            .dpop
            .map_or(Ok(None), read)
            .map(Self)
            .map_err(invalid_proof)
    }

    pub(crate) fn key(&self) -> Option<String> {
        self.0.as_ref().map(|proof| proof.key().to_owned())
    }

    /// Checks the proof against the key that the code or assertion is bound to, and spends it. Call
    /// it once the caller is known, so that a stranger writes nothing.
    pub(crate) async fn spend(
        &self,
        server: &AuthServer,
        person: &Identity,
        bound_to: Option<&str>,
    ) -> Result<(), OAuthError> {
        if bound_to.is_some() && bound_to != self.0.as_ref().map(Proof::key) {
            return Err(OAuthError::grant(
                "That is bound to a key, and needs a DPoP proof by that key.",
            ));
        }
        match &self.0 {
            Some(proof) => spend_once(&server.records, person, proof.id(), proof.lifetime())
                .await?
                .then_some(())
                .ok_or_else(|| invalid_proof("the DPoP proof was used before")),
            None if server.dpop.is_some_and(|dpop| dpop.is_required()) => Err(OAuthError::grant(
                "This server gives tokens only for a DPoP proof.",
            )),
            None => Ok(()),
        }
    }

    /// The same for a refresh. A grant that was bound late is left to [`bind`](Self::bind).
    pub(crate) async fn spend_for(
        &self,
        server: &AuthServer,
        grant: &Grant,
    ) -> Result<(), OAuthError> {
        let bound_to = grant.dpop_key.as_deref().filter(|_| !grant.was_bound_late);
        self.spend(server, &grant.person, bound_to).await
    }

    /// Binds a grant at its first refresh with a proof, and says whether the grant is this key's.
    ///
    /// A thief could be the one who binds it. So another key, or none, must end the grant as a
    /// reused token does, or the thief would have it alone.
    pub(crate) fn bind(&self, grant: &mut Grant) -> bool {
        if grant.dpop_key.is_none() && self.0.is_some() {
            (grant.dpop_key, grant.was_bound_late) = (self.key(), true);
        }
        grant.dpop_key == self.key()
    }
}
