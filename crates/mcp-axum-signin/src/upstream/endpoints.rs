//! Where the provider is: as the settings say, or as its metadata does.

use mcp_axum_oauth::parts::{IssuerClient, IssuerError, IssuerMetadata};
use serde_json::Value;

use super::settings::ProviderLocation;

pub(super) struct ProviderEndpoints {
    /// Only for OpenID Connect.
    pub(super) issuer: Option<String>,
    pub(super) authorize: String,
    pub(super) token: String,
    pub(super) user: Option<String>,
    /// Whether its authorization responses have an `iss`.
    pub(super) sends_iss: bool,
    pub(super) wants_secret_in_body: bool,
}

impl ProviderEndpoints {
    pub(super) async fn find(
        location: &ProviderLocation,
        http: &IssuerClient,
    ) -> Result<Self, IssuerError> {
        let checked = |url: &String| http.check(url).map(|_| url.clone());
        match location {
            ProviderLocation::Issuer(issuer) => {
                Self::read(issuer, &IssuerMetadata::openid(http, issuer).await?)
            }
            ProviderLocation::Urls {
                authorize,
                token,
                user,
            } => Ok(Self {
                issuer: None,
                authorize: checked(authorize)?,
                token: checked(token)?,
                user: Some(checked(user)?),
                sends_iss: false,
                wants_secret_in_body: true,
            }),
        }
    }

    fn read(issuer: &str, metadata: &IssuerMetadata) -> Result<Self, IssuerError> {
        let methods = metadata.get("token_endpoint_auth_methods_supported");
        let lacks_basic =
            |methods: &Vec<Value>| methods.iter().all(|one| one != "client_secret_basic");
        let has_user_info = metadata.get("userinfo_endpoint").is_string();
        Ok(Self {
            issuer: Some(issuer.to_owned()),
            authorize: metadata.url("authorization_endpoint")?,
            token: metadata.url("token_endpoint")?,
            user: has_user_info
                .then(|| metadata.url("userinfo_endpoint"))
                .transpose()?,
            sends_iss: *metadata.get("authorization_response_iss_parameter_supported") == true,
            wants_secret_in_body: methods.as_array().is_some_and(lacks_basic),
        })
    }
}
