//! Where the provider is: as the settings say, or as its metadata does.

use mcp_axum_outbound::Client;
use serde_json::Value;

use super::reply::{accept_json, object, text};
use super::settings::ProviderLocation;
use crate::SetupError;
use crate::site::secure_url;

pub(super) struct Endpoints {
    /// Only for OpenID Connect.
    pub(super) issuer: Option<String>,
    pub(super) authorize: String,
    pub(super) token: String,
    pub(super) user: Option<String>,
    /// Whether its authorization responses have an `iss`.
    pub(super) names_itself: bool,
    pub(super) wants_secret_in_body: bool,
}

impl Endpoints {
    pub(super) async fn find(
        location: &ProviderLocation,
        http: &Client,
    ) -> Result<Self, SetupError> {
        let found = match location.clone() {
            ProviderLocation::Issuer(issuer) => Self::discover(issuer, http)
                .await
                .map_err(|problem| SetupError::new("upstream", problem))?,
            ProviderLocation::Urls {
                authorize,
                token,
                user,
            } => Self {
                issuer: None,
                authorize,
                token,
                user: Some(user),
                names_itself: false,
                wants_secret_in_body: true,
            },
        };
        for url in [&found.authorize, &found.token]
            .into_iter()
            .chain(&found.user)
        {
            secure_url("upstream", url)?;
        }
        Ok(found)
    }

    async fn discover(issuer: String, http: &Client) -> Result<Self, String> {
        let url = format!(
            "{}/.well-known/openid-configuration",
            issuer.trim_end_matches('/')
        );
        let metadata = object(&url, http.get(&url, accept_json()).await)?;
        let member = |name: &str| {
            let found = text(&metadata, name).map(str::to_owned);
            found.ok_or_else(|| format!("{url} has no `{name}`"))
        };
        let named = member("issuer")?;
        if named != issuer {
            return Err(format!(
                "{url} names the issuer {named:?}, and issuers must match exactly"
            ));
        }
        let methods = metadata.get("token_endpoint_auth_methods_supported");
        let lacks_basic =
            |methods: &Vec<Value>| methods.iter().all(|one| one != "client_secret_basic");
        Ok(Self {
            issuer: Some(issuer),
            authorize: member("authorization_endpoint")?,
            token: member("token_endpoint")?,
            user: member("userinfo_endpoint").ok(),
            names_itself: metadata.get("authorization_response_iss_parameter_supported")
                == Some(&Value::Bool(true)),
            wants_secret_in_body: methods.and_then(Value::as_array).is_some_and(lacks_basic),
        })
    }
}
