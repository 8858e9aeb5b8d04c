//! Can a client find out where to get a token? (RFC 9728 and RFC 8414.)

use reqwest::Url;
use serde_json::Value;

use crate::{
    cause,
    client::{Client, without_credentials},
    report::{Finding, Status},
};

/// `named` is the URL in the challenge. `no_oauth` is how bad it is to have no metadata at all.
pub(super) async fn check(client: &Client, named: Option<String>, no_oauth: Status) -> Finding {
    let (candidates, if_missing) = match named {
        Some(named) => match parse_secure_url(client, &named) {
            Some(url) => (vec![url], Status::Failed),
            None => {
                let summary = format!("`resource_metadata` is not an absolute HTTPS URL: {named}");
                return Finding::failed(summary, &[cause::RESOURCE_MISMATCH]);
            }
        },
        None => {
            let root = "/.well-known/oauth-protected-resource";
            let paths = [format!("{root}{}", path(&client.url)), root.to_owned()];
            (at_paths(&client.url, paths), no_oauth)
        }
    };
    let document = match first_document(client, candidates, "resource").await {
        Ok(document) => document,
        Err(problem) => return Finding::new(if_missing, problem, &[cause::METADATA]),
    };

    let resource = document["resource"].as_str().unwrap_or_default();
    let mismatch = |status| {
        let summary = format!("its `resource` is not this URL but {resource}");
        Finding::new(status, summary, &[cause::RESOURCE_MISMATCH])
    };
    let called = format!("{}/", path(&client.url));
    let described = Url::parse(resource)
        .ok()
        .filter(|url| url.origin() == client.url.origin());
    let described = match described.map(|url| format!("{}/", path(&url))) {
        Some(described) if called.starts_with(&described) => described,
        _ => return mismatch(Status::Failed),
    };
    let Some(issuer) = document["authorization_servers"][0].as_str() else {
        return Finding::failed("it names no authorization server", &[cause::METADATA]);
    };
    match issuer_document(client, issuer).await.map(drop) {
        // Only a warning: the issuer may be out of reach from here, and not for clients.
        Err(problem) => Finding::warning(problem, &[cause::ISSUER]),
        // Some clients accept a parent of the URL that they called, and others do not.
        Ok(()) if described != called => mismatch(Status::Warning),
        Ok(()) => Finding::ok(format!("describes this URL; tokens come from {issuer}")),
    }
}

pub(super) async fn issuer_document(client: &Client, issuer: &str) -> Result<Value, String> {
    let url = parse_secure_url(client, issuer)
        .ok_or_else(|| format!("the issuer is not an absolute HTTPS URL: {issuer}"))?;
    let path = path(&url);
    let paths = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    let document = first_document(client, at_paths(&url, paths), "issuer").await?;
    match &document["issuer"] {
        own if own == issuer => Ok(document),
        own => Err(format!("the issuer \"{issuer}\" calls itself {own}")),
    }
}

/// The first reply that is a JSON object with a string `member`, or what was wrong with the first.
async fn first_document(client: &Client, urls: Vec<Url>, member: &str) -> Result<Value, String> {
    let mut problem = None;
    for url in urls {
        let place = without_credentials(&url);
        let seen = client.fetch(url).await;
        let document: Value = serde_json::from_str(&seen.text).unwrap_or_default();
        if seen.succeeded() && document[member].is_string() {
            return Ok(document);
        }
        problem.get_or_insert(format!("no metadata at {place}: {}", seen.describe()));
    }
    Err(problem.unwrap_or_default())
}

/// An HTTPS server does not get to point at plain HTTP.
fn parse_secure_url(client: &Client, text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    (url.scheme() == "https" || url.scheme() == client.url.scheme()).then_some(url)
}

fn path(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

fn at_paths(base: &Url, paths: impl IntoIterator<Item = String>) -> Vec<Url> {
    let origin = base.origin().ascii_serialization();
    let urls = paths
        .into_iter()
        .map(|path| Url::parse(&format!("{origin}{path}")));
    let mut urls: Vec<_> = urls.flatten().collect();
    urls.dedup();
    urls
}
