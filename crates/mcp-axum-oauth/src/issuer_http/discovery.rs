//! Finds an issuer's endpoints in its metadata (RFC 8414 and OpenID Connect Discovery).

use std::time::Duration;

use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::{IssuerEndpoint, IssuerError, Object, is_loopback};
use crate::SetupError;

/// An endpoint that a setting gives, or that is looked up until the lookup has succeeded once.
pub(crate) enum EndpointSource {
    Given(IssuerEndpoint),
    Discovered(Box<Discovery>, OnceCell<IssuerEndpoint>),
}

pub(crate) struct Discovery {
    issuer: String,
    base: IssuerEndpoint,
    field: &'static str,
    setting: &'static str,
    timeout: Duration,
}

impl EndpointSource {
    /// `given` is the value of `setting`, which replaces `field` of the metadata.
    pub(crate) fn new(
        issuer: &str,
        field: &'static str,
        setting: &'static str,
        given: Option<&str>,
        timeout: Duration,
    ) -> Result<Self, SetupError> {
        if let Some(url) = given {
            return IssuerEndpoint::new(url, timeout)
                .map(Self::Given)
                .map_err(|problem| SetupError::setting(setting, problem));
        }
        let base = IssuerEndpoint::new(issuer, timeout)
            .map_err(|problem| SetupError::setting("issuer", problem))?;
        if base.url.query().is_some() || base.url.fragment().is_some() {
            return Err(SetupError::setting(
                "issuer",
                format_args!("{issuer:?} must have no query or fragment"),
            ));
        }
        let lookup = Discovery {
            issuer: issuer.to_owned(),
            base,
            field,
            setting,
            timeout,
        };
        Ok(Self::Discovered(Box::new(lookup), OnceCell::new()))
    }

    pub(crate) async fn endpoint(&self) -> Result<&IssuerEndpoint, IssuerError> {
        match self {
            Self::Given(endpoint) => Ok(endpoint),
            Self::Discovered(lookup, found) => found.get_or_try_init(|| lookup.run()).await,
        }
    }
}

impl Discovery {
    async fn run(&self) -> Result<IssuerEndpoint, IssuerError> {
        let mut problems = Vec::new();
        for url in metadata_urls(&self.base.url) {
            let candidate = IssuerEndpoint {
                url,
                client: self.base.client.clone(),
            };
            // A host that does not answer at one path is not tried at the next.
            let reply = candidate.get().await?;
            match reply
                .success()
                .and_then(|metadata| self.read(&candidate.url, &metadata))
            {
                Ok(endpoint) => return Ok(endpoint),
                Err(IssuerError(problem)) => problems.push(problem),
            }
        }
        let Self {
            issuer,
            field,
            setting,
            ..
        } = self;
        Err(IssuerError(format!(
            "found no `{field}` for {issuer}: {}. Correct the issuer, or set `{setting}`",
            problems.join("; ")
        )))
    }

    fn read(&self, source: &Url, metadata: &Object) -> Result<IssuerEndpoint, IssuerError> {
        let text = |name| {
            metadata
                .get(name)
                .and_then(Value::as_str)
                .ok_or_else(|| IssuerError(format!("{source} has no `{name}`")))
        };
        let issuer = text("issuer")?;
        if issuer != self.issuer {
            return Err(IssuerError(format!(
                "{source} names the issuer {issuer:?}, and issuers must match exactly"
            )));
        }
        let endpoint = IssuerEndpoint::new(text(self.field)?, self.timeout)?;
        if is_loopback(&endpoint.url) && !is_loopback(source) {
            return Err(IssuerError(format!("{source} points at this machine")));
        }
        Ok(endpoint)
    }
}

/// The places to try, in the order that the MCP specification gives.
fn metadata_urls(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    let mut paths = vec![
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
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
        let issuer = "https://auth.example";
        let Ok(EndpointSource::Discovered(lookup, _)) =
            EndpointSource::new(issuer, "jwks_uri", "jwks_url", None, DEFAULT_TIMEOUT)
        else {
            panic!("the issuer is a valid URL");
        };
        let read = |keys: &str| {
            let metadata = json!({"issuer": issuer, "jwks_uri": keys});
            lookup
                .read(&lookup.base.url, metadata.as_object().unwrap())
                .map(|_| ())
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
