//! The credentials in a route's request, each in every form that a reply could repeat.

use axum::extract::Request;
use data_encoding::BASE64;
use http::header::COOKIE;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::names::{is_id, is_paging};
use crate::auth::{Principal, is_credential};
use crate::route::arguments::RequestPlan;
use crate::route::protected::{is_query_credential, is_reserved};

/// A shorter value could be an ordinary word, so it is withheld only where it is a whole value.
pub(super) const SHORTEST_INSIDE_TEXT: usize = 8;

/// The last words of headers and cookies that describe the caller, and prove nothing.
const DESCRIPTIVE: [&str; 21] = [
    "account",
    "agent",
    "currency",
    "email",
    "groups",
    "lang",
    "language",
    "locale",
    "name",
    "org",
    "organization",
    "role",
    "roles",
    "scope",
    "subject",
    "tenant",
    "theme",
    "timezone",
    "tz",
    "user",
    "username",
];

#[derive(Default)]
pub(in crate::route) struct SentCredentials(pub(super) Vec<String>);

impl SentCredentials {
    pub(in crate::route) fn of(
        request: &Request,
        plan: &RequestPlan,
        who: Option<&Principal>,
    ) -> Self {
        let mut found = Self::default();
        let is_hidden = |name: &str| plan.hidden.iter().any(|it| it.eq_ignore_ascii_case(name));
        for (name, value) in request.headers() {
            let text = String::from_utf8_lossy(value.as_bytes());
            if name == COOKIE {
                found.add_cookies(&text);
            } else if value.is_sensitive()
                || is_hidden(name.as_str())
                || (is_secret_header(name.as_str(), &text) && !plan.offers_header(name.as_str()))
            {
                found.add_header(name.as_str(), &text);
            }
        }
        let pairs = request.uri().query().unwrap_or_default().split('&');
        for (name, value) in pairs.filter_map(|pair| pair.split_once('=')) {
            if is_query_credential(name) || is_hidden(name) {
                found.add(value);
            }
        }
        // Wherever it went: into the path, the query or the body.
        for fixed in plan
            .nested
            .fixed
            .iter()
            .filter(|it| is_secret_field(&it.name))
        {
            if let Some(Value::String(value)) = (fixed.value)(who) {
                found.add(&value);
            }
        }
        found
    }

    fn add(&mut self, value: &str) {
        let value = value.trim().trim_matches('"');
        for form in [value, &percent_decode_str(value).decode_utf8_lossy()] {
            if !form.is_empty() && !self.0.iter().any(|known| known == form) {
                self.0.push(form.to_owned());
            }
        }
    }

    fn add_header(&mut self, name: &str, value: &str) {
        self.add(value);
        let Some((scheme, token)) = value.trim().split_once([' ', '\t']) else {
            return;
        };
        let is_scheme = |known: &str| scheme.eq_ignore_ascii_case(known);
        if name.ends_with("authorization")
            || ["bearer", "token", "basic"].into_iter().any(is_scheme)
        {
            self.add(token);
        }
        if is_scheme("basic")
            && let Ok(pair) = BASE64.decode(token.trim().as_bytes())
            && let Some((user, password)) = String::from_utf8_lossy(&pair).split_once(':')
        {
            // Some APIs take their key as the user's name, with no password.
            self.add(if password.is_empty() { user } else { password });
        }
    }

    fn add_cookies(&mut self, line: &str) {
        // A browser keeps 4 KiB for a cookie and 180 for a site. Each value costs a search.
        const MOST: usize = 180;
        let cookies = line.split(';').filter_map(|it| it.trim().split_once('='));
        for (name, value) in cookies.take(MOST.saturating_sub(self.0.len())) {
            let name = name.to_ascii_lowercase();
            let is_session =
                is_credential(&name) || name.ends_with("sid") || name.ends_with("token");
            if is_session
                || (value.len() >= SHORTEST_INSIDE_TEXT && !DESCRIPTIVE.contains(&last_word(&name)))
            {
                self.add(value);
            }
        }
    }
}

fn last_word(name: &str) -> &str {
    name.rsplit(['-', '_']).next().unwrap_or_default()
}

/// A name such as `project_key` is left out, since that is an id.
fn is_secret_field(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    !is_paging(&name) && (is_credential(&name) || name == "key" || name.ends_with("token"))
}

/// By its lower-case name, or where that says nothing, by a value that looks random.
fn is_secret_header(name: &str, value: &str) -> bool {
    let is_plain = DESCRIPTIVE.contains(&last_word(name))
        || (is_id(name) && !name.contains("session"))
        || is_paging(name)
        || name.contains("idempotency");
    if is_reserved(name) {
        return !is_plain && (is_credential(name) || last_word(name) == "token");
    }
    let looks_random = || {
        let token = value.rsplit(' ').next().unwrap_or_default();
        token.len() >= 16 && token.contains(|c: char| c.is_ascii_digit())
    };
    !is_plain
        && (is_credential(name)
            || matches!(last_word(name), "key" | "token" | "signature" | "pass")
            || looks_random())
}
