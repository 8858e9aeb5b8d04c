//! The checks that JWTs and introspection replies share, and the principal that they yield.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use mcp_axum::auth::{Principal, VerifyError};
use serde_json::Value;

use crate::audience;
use crate::issuer_http::Object;
use crate::scopes::Implications;

/// A token is used right after it is made, so the issuer's clock may run a little ahead.
const NOT_BEFORE_LEEWAY: Duration = Duration::from_secs(10);
/// The end of the year 9999, in seconds.
const LATEST_TIME: f64 = 253_402_300_799.0;
/// Where issuers say what kind of token this is, and the kinds that are not access tokens.
const KIND_CLAIMS: [&str; 3] = ["token_use", "token_type", "typ"];
const OTHER_KINDS: [&str; 5] = ["id", "id_token", "refresh", "refresh_token", "offline"];
/// Marks a logout token, whose header need not say what it is.
const LOGOUT_EVENT: &str = "http://schemas.openid.net/event/backchannel-logout";

#[derive(Debug, Clone)]
pub(crate) struct ClaimRules {
    pub(crate) issuer: String,
    /// In canonical form.
    pub(crate) audiences: Vec<String>,
    pub(crate) audience_optional: bool,
    pub(crate) subject_claims: Option<Vec<String>>,
    pub(crate) client_claims: Vec<String>,
    pub(crate) scope_claims: Vec<String>,
    pub(crate) scope_prefix: String,
    pub(crate) tenant_claim: Option<String>,
    pub(crate) clients: Option<Vec<String>>,
    pub(crate) required: Vec<(String, Value)>,
    pub(crate) allow_bound: bool,
    pub(crate) implications: Implications,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ClaimSource {
    Jwt,
    /// RFC 7662 makes `iss`, `exp` and `sub` optional, since the issuer has just vouched.
    Introspection,
}

impl ClaimRules {
    pub(crate) fn new(issuer: String) -> Self {
        Self {
            issuer,
            audiences: Vec::new(),
            audience_optional: false,
            subject_claims: None,
            client_claims: ["client_id", "azp", "appid", "cid"]
                .map(String::from)
                .into(),
            scope_claims: ["scope", "scp"].map(String::from).into(),
            scope_prefix: String::new(),
            tenant_claim: None,
            clients: None,
            required: Vec::new(),
            allow_bound: false,
            implications: Implications::default(),
        }
    }

    pub(crate) fn principal(
        &self,
        claims: Object,
        source: ClaimSource,
    ) -> Result<Principal, VerifyError> {
        if claim(&claims, "iss")
            .map_or(source == ClaimSource::Jwt, |issuer| *issuer != *self.issuer)
        {
            return Err(VerifyError::invalid("the token's issuer is not trusted"));
        }
        let expires_at = check_times(&claims, source)?;
        self.check_audience(&claims)?;
        self.check_kind(&claims)?;
        let client = first_identifier(&claims, &self.client_claims)?;
        if self.clients.as_ref().is_some_and(|allowed| {
            client
                .as_ref()
                .is_none_or(|client| !allowed.contains(client))
        }) {
            return Err(VerifyError::invalid("the token's client is not allowed"));
        }
        let subject = self.subject(&claims, client.as_deref(), source)?;

        let mut principal = Principal::builder(&self.issuer, subject)
            .scopes(self.implications.expand(self.granted(&claims)));
        if let Some(client) = client {
            principal = principal.client(client);
        }
        if let Some(tenant) = first_identifier(&claims, self.tenant_claim.as_slice())? {
            principal = principal.tenant(tenant);
        }
        if let Some(time) = expires_at {
            principal = principal.expires_at(time);
        }
        Ok(principal.claims(claims).build())
    }

    /// Whether the token is bound to a key, and nothing in front of this server checks that.
    pub(crate) fn needs_proof(&self, claims: &Object) -> bool {
        !self.allow_bound && claim(claims, "cnf").is_some()
    }

    fn check_audience(&self, claims: &Object) -> Result<(), VerifyError> {
        let is_ours = |name: &str| self.audiences.contains(&audience::canonical(name));
        match claim(claims, "aud") {
            None if self.audience_optional => Ok(()),
            None => Err(VerifyError::invalid("the token has no audience (aud)")),
            Some(named) if items(named).iter().filter_map(Value::as_str).any(is_ours) => Ok(()),
            Some(_) => Err(VerifyError::invalid(
                "the token's audience is not this server",
            )),
        }
    }

    fn check_kind(&self, claims: &Object) -> Result<(), VerifyError> {
        let mut kinds = KIND_CLAIMS
            .iter()
            .filter_map(|name| claims.get(*name)?.as_str());
        if kinds.any(|kind| {
            OTHER_KINDS
                .iter()
                .any(|other| kind.eq_ignore_ascii_case(other))
        }) || claims
            .get("events")
            .is_some_and(|events| events.get(LOGOUT_EVENT).is_some())
        {
            return Err(VerifyError::invalid("the token is not an access token"));
        }
        let is_dpop = |cnf: &Object| cnf.len() == 1 && cnf.get("jkt").is_some_and(Value::is_string);
        if self.needs_proof(claims) && !claims["cnf"].as_object().is_some_and(is_dpop) {
            return Err(VerifyError::invalid(
                "the token is bound to a key (cnf) in another way than by DPoP",
            ));
        }
        for (name, wanted) in &self.required {
            if !claim(claims, name)
                .is_some_and(|value| value == wanted || items(value).contains(wanted))
            {
                return Err(VerifyError::invalid(format!(
                    "the token's {name} claim lacks the required value"
                )));
            }
        }
        Ok(())
    }

    fn subject(
        &self,
        claims: &Object,
        client: Option<&str>,
        source: ClaimSource,
    ) -> Result<String, VerifyError> {
        let subject = match &self.subject_claims {
            Some(names) => first_identifier(claims, names)?,
            None => {
                // With any sign of a user, the client's id would make all its users one principal.
                let acts_for_itself = source == ClaimSource::Introspection
                    && claim(claims, "sub").or(claim(claims, "username")).is_none();
                first_identifier(claims, &["sub"])?
                    .or_else(|| client.filter(|_| acts_for_itself).map(str::to_owned))
            }
        };
        subject.ok_or_else(|| VerifyError::invalid("the token has no subject"))
    }

    fn granted(&self, claims: &Object) -> Vec<String> {
        let mut scopes = Vec::new();
        for value in self
            .scope_claims
            .iter()
            .filter_map(|name| claim(claims, name))
        {
            match value {
                Value::String(text) => scopes.extend(text.split_ascii_whitespace()),
                // An item is not split: a role named "not admin" must not grant `admin`.
                list => scopes.extend(items(list).iter().filter_map(Value::as_str)),
            }
        }
        let prefixed = |scope| format!("{}{scope}", self.scope_prefix);
        scopes.into_iter().map(prefixed).collect()
    }
}

/// Gives the time of expiry.
fn check_times(claims: &Object, source: ClaimSource) -> Result<Option<SystemTime>, VerifyError> {
    let now = SystemTime::now();
    if time(claims, "nbf")?.is_some_and(|start| start > now + NOT_BEFORE_LEEWAY) {
        return Err(VerifyError::invalid("the token is not valid yet"));
    }
    match time(claims, "exp")? {
        None if source == ClaimSource::Jwt => {
            Err(VerifyError::invalid("the token has no expiry (exp)"))
        }
        Some(end) if end <= now => Err(VerifyError::invalid("the token has expired")),
        end => Ok(end),
    }
}

fn time(claims: &Object, name: &str) -> Result<Option<SystemTime>, VerifyError> {
    let Some(value) = claim(claims, name) else {
        return Ok(None);
    };
    let seconds = value
        .as_f64()
        .ok_or_else(|| VerifyError::invalid(format!("the token's {name} claim is not a number")))?;
    Ok(Some(
        UNIX_EPOCH + Duration::from_secs_f64(seconds.clamp(0.0, LATEST_TIME)),
    ))
}

/// The first of the claims that is there and not empty.
fn first_identifier(
    claims: &Object,
    names: &[impl AsRef<str>],
) -> Result<Option<String>, VerifyError> {
    for name in names.iter().map(AsRef::as_ref) {
        match claim(claims, name) {
            None => {}
            Some(Value::String(text)) if text.is_empty() => {}
            Some(Value::String(text)) => return Ok(Some(text.clone())),
            // A float may have lost the digits that tell two ids apart.
            Some(Value::Number(number)) if !number.is_f64() => return Ok(Some(number.to_string())),
            Some(_) => {
                return Err(VerifyError::invalid(format!(
                    "the token's {name} claim is not a string or an integer"
                )));
            }
        }
    }
    Ok(None)
}

/// A name that starts with `/` is a JSON pointer. A null counts as absent.
fn claim<'a>(claims: &'a Object, name: &str) -> Option<&'a Value> {
    let value = match name.strip_prefix('/') {
        None => claims.get(name),
        Some(pointer) => {
            let (first, rest) = pointer.split_at(pointer.find('/').unwrap_or(pointer.len()));
            claims
                .get(&first.replace("~1", "/").replace("~0", "~"))?
                .pointer(rest)
        }
    };
    value.filter(|value| !value.is_null())
}

fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}
