//! Does an authorization server's metadata have what MCP clients need?

use std::net::IpAddr;

use reqwest::Url;
use serde_json::Value;

use super::metadata::issuer_document;
use crate::{
    cause,
    client::{Client, without_credentials},
    report::{Finding, Report, Status},
};

/// A value that one of the metadata's lists must have.
struct Requirement {
    check: &'static str,
    member: &'static str,
    value: &'static str,
    /// Whether RFC 8414 gives an absent list this value.
    is_default: bool,
    if_missing: Status,
    consequence: &'static str,
}

const REQUIREMENTS: [Requirement; 5] = [
    Requirement {
        check: "response-type",
        member: "response_types_supported",
        value: "code",
        is_default: false,
        if_missing: Status::Failed,
        consequence: "clients have no way to sign a user in",
    },
    Requirement {
        check: "code-grant",
        member: "grant_types_supported",
        value: "authorization_code",
        is_default: true,
        if_missing: Status::Failed,
        consequence: "clients have no way to sign a user in",
    },
    Requirement {
        check: "pkce",
        member: "code_challenge_methods_supported",
        value: "S256",
        is_default: false,
        if_missing: Status::Failed,
        consequence: "clients must refuse to go on",
    },
    Requirement {
        check: "refresh",
        member: "grant_types_supported",
        value: "refresh_token",
        is_default: false,
        if_missing: Status::Warning,
        consequence: "users may have to sign in again whenever a token expires",
    },
    Requirement {
        check: "public-clients",
        member: "token_endpoint_auth_methods_supported",
        value: "none",
        is_default: false,
        if_missing: Status::Warning,
        consequence: "a client that holds no secret may be refused",
    },
];

/// `issuer` is the text as given, since clients compare it with the metadata's exactly.
pub(crate) async fn check(client: &Client, issuer: &str) -> Report {
    let mut report = Report::new(without_credentials(&client.url));
    let document = match issuer_document(client, issuer).await {
        Ok(document) => document,
        Err(problem) => {
            report.add("metadata", Finding::failed(problem, &[cause::ISSUER]));
            return report;
        }
    };
    report.add("metadata", Finding::ok("found, and it names this issuer"));
    report.add("endpoints", endpoints(&document));
    for requirement in REQUIREMENTS {
        report.add(requirement.check, requirement.judge(&document));
    }
    report.add("registration", registration(&document));
    let member = "authorization_response_iss_parameter_supported";
    let finding = match document[member] == true {
        true => Finding::ok("its redirects name the issuer"),
        false => Finding::warning(
            format!("`{member}` is not true, so clients may not tell which server a code is from"),
            &[],
        ),
    };
    report.add("iss", finding);
    report
}

impl Requirement {
    fn judge(&self, document: &Value) -> Finding {
        let Self {
            member,
            value,
            consequence,
            ..
        } = self;
        let has = match &document[member] {
            Value::Null => self.is_default,
            list => list
                .as_array()
                .is_some_and(|list| list.iter().any(|it| it == value)),
        };
        match has {
            true => Finding::ok(format!("it takes `{value}`")),
            false => Finding::new(
                self.if_missing,
                format!("`{member}` lacks `{value}`, so {consequence}"),
                &[],
            ),
        }
    }
}

fn endpoints(document: &Value) -> Finding {
    let optional = ["registration_endpoint"]
        .into_iter()
        .filter(|it| !document[it].is_null());
    let mut members = ["issuer", "authorization_endpoint", "token_endpoint"]
        .into_iter()
        .chain(optional);
    match members.find(|member| !document[member].as_str().is_some_and(is_secure)) {
        Some(member) => Finding::failed(
            format!(
                "`{member}` must be an HTTPS URL, and is {}",
                document[member]
            ),
            &[],
        ),
        None => Finding::ok("each is HTTPS, or on loopback"),
    }
}

fn is_secure(text: &str) -> bool {
    let is_loopback = |host: &str| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    };
    Url::parse(text).is_ok_and(|url| match url.scheme() {
        "http" => url.host_str().is_some_and(is_loopback),
        scheme => scheme == "https",
    })
}

fn registration(document: &Value) -> Finding {
    let takes_documents = document["client_id_metadata_document_supported"] == true;
    match (
        takes_documents,
        document["registration_endpoint"].is_string(),
    ) {
        (true, true) => Finding::ok("by metadata document, or dynamic"),
        (true, false) => Finding::ok("by metadata document; older clients need an id from you"),
        (false, true) => Finding::ok("dynamic"),
        (false, false) => Finding::warning(
            "with no `client_id_metadata_document_supported` or `registration_endpoint`, each client needs an id from you",
            &[],
        ),
    }
}
