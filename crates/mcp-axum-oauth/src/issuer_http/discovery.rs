//! Finds an issuer's endpoints in its metadata (RFC 8414 and OpenID Connect Discovery).

use mcp_axum_outbound::{Reach, is_loopback};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::{ClientCredentials, IssuerClient, IssuerError, IssuerReply, Object};
use crate::SetupError;

const OPENID: &str = "/.well-known/openid-configuration";

/// The metadata of the very issuer that was asked for.
#[derive(Debug)]
pub struct IssuerMetadata {
    client: IssuerClient,
    source: Url,
    members: Object,
}

impl IssuerMetadata {
    /// Fetches it from where OpenID Connect Discovery puts it.
    pub async fn openid(client: &IssuerClient, issuer: &str) -> Result<Self, IssuerError> {
        let base = issuer_url(client, issuer)?;
        let source = metadata_urls(&base).pop().unwrap_or(base);
        let members = client.get(source.as_str(), None).await?.success()?;
        Self::read(client, issuer, source, members)
    }

    fn read(
        client: &IssuerClient,
        issuer: &str,
        source: Url,
        members: Object,
    ) -> Result<Self, IssuerError> {
        let metadata = Self {
            client: client.clone(),
            source,
            members,
        };
        match metadata.text("issuer")? {
            named if named == issuer => Ok(metadata),
            named => Err(IssuerError(format!(
                "{} names the issuer {named:?}, and issuers must match exactly",
                metadata.source
            ))),
        }
    }

    /// A member. One that is absent is null.
    pub fn get(&self, name: &str) -> &Value {
        self.members.get(name).unwrap_or(&Value::Null)
    }

    /// A member that names an endpoint, if that is safe to call.
    pub fn url(&self, name: &str) -> Result<String, IssuerError> {
        let text = self.text(name)?;
        if is_loopback(&self.client.check(text)?) && !is_loopback(&self.source) {
            return Err(IssuerError(format!(
                "{} points at this machine",
                self.source
            )));
        }
        Ok(text.to_owned())
    }

    fn text(&self, name: &str) -> Result<&str, IssuerError> {
        (self.get(name).as_str())
            .ok_or_else(|| IssuerError(format!("{} has no `{name}`", self.source)))
    }
}

/// An endpoint that a setting gives, or that is looked up until the lookup has succeeded once.
pub(crate) struct EndpointSource {
    client: IssuerClient,
    issuer: String,
    field: &'static str,
    setting: &'static str,
    url: OnceCell<String>,
}

impl EndpointSource {
    /// `given` is the value of `setting`, which replaces `field` of the metadata.
    pub(crate) fn new(
        issuer: &str,
        field: &'static str,
        setting: &'static str,
        given: Option<&str>,
        client: IssuerClient,
    ) -> Result<Self, SetupError> {
        match given {
            Some(url) => client
                .check(url)
                .map_err(|problem| SetupError::setting(setting, problem)),
            None => issuer_url(&client, issuer)
                .map_err(|problem| SetupError::setting("issuer", problem)),
        }?;
        Ok(Self {
            client,
            issuer: issuer.to_owned(),
            field,
            setting,
            url: OnceCell::new_with(given.map(str::to_owned)),
        })
    }

    pub(crate) fn is_guarded(&self) -> bool {
        self.client.0.reach() != Reach::Anywhere
    }

    pub(crate) async fn url(&self) -> Result<&str, IssuerError> {
        Ok(self.url.get_or_try_init(|| self.discover()).await?)
    }

    pub(crate) async fn get(&self) -> Result<IssuerReply, IssuerError> {
        self.client.get(self.url().await?, None).await
    }

    pub(crate) async fn post(
        &self,
        client: &ClientCredentials,
        form: &[(&str, &str)],
    ) -> Result<IssuerReply, IssuerError> {
        self.client.post(self.url().await?, client, form).await
    }

    async fn discover(&self) -> Result<String, IssuerError> {
        let Self {
            client,
            issuer,
            field,
            setting,
            ..
        } = self;
        let mut problems = Vec::new();
        for source in metadata_urls(&issuer_url(client, issuer)?) {
            // A host that does not answer at one path is not tried at the next.
            let members = client.get(source.as_str(), None).await?.success();
            match members.and_then(|members| {
                IssuerMetadata::read(client, issuer, source, members)?.url(field)
            }) {
                Ok(url) => return Ok(url),
                Err(IssuerError(problem)) => problems.push(problem),
            }
        }
        Err(IssuerError(format!(
            "found no `{field}` for {issuer}: {}. Correct the issuer, or set `{setting}`",
            problems.join("; ")
        )))
    }
}

fn issuer_url(client: &IssuerClient, issuer: &str) -> Result<Url, IssuerError> {
    let url = client.check(issuer)?;
    match url.query().or(url.fragment()) {
        Some(_) => Err(IssuerError(format!(
            "{issuer:?} must have no query or fragment"
        ))),
        None => Ok(url),
    }
}

/// The places to try, in the order that the MCP specification gives. The last is OpenID Connect's.
fn metadata_urls(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    let mut paths = vec![
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("{OPENID}{path}"),
        format!("{path}{OPENID}"),
    ];
    paths.dedup();
    let with_path = |path: &String| {
        let mut url = issuer.clone();
        url.set_path(path);
        url
    };
    paths.iter().map(with_path).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::issuer_http::DEFAULT_TIMEOUT;

    #[test]
    fn a_remote_issuer_cannot_point_at_this_machine() {
        let (issuer, client) = ("https://auth.example", IssuerClient::new(DEFAULT_TIMEOUT));
        let read = |keys: &str| {
            let members = serde_json::from_value(json!({"issuer": issuer, "jwks_uri": keys}));
            IssuerMetadata::read(&client, issuer, issuer.parse().unwrap(), members.unwrap())?
                .url("jwks_uri")
        };
        read("https://keys.example/jwks").unwrap();
        for keys in [
            "http://127.0.0.1/jwks",
            "http://LOCALHOST/jwks",
            "https://[::1]/jwks",
        ] {
            assert!(
                read(keys).unwrap_err().0.contains("points at this machine"),
                "{keys}"
            );
        }
    }
}
