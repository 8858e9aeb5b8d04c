//! The credentials in a route's request, each in every form that a reply could repeat.

use axum::extract::Request;
use data_encoding::BASE64;
use http::header::COOKIE;
use percent_encoding::percent_decode_str;

use crate::auth::secret_names::{
    is_credential, is_descriptive, is_query_credential, is_secret_header,
};
use crate::route::arguments::RequestPlan;

/// A shorter value could be an ordinary word, so it is withheld only where it is a whole value.
pub(super) const SHORTEST_INSIDE_TEXT: usize = 8;

#[derive(Default)]
pub(in crate::route) struct SentCredentials(pub(super) Vec<String>);

impl SentCredentials {
    /// `fixed` are the secret values that were filled in, wherever they went.
    pub(in crate::route) fn of(request: &Request, plan: &RequestPlan, fixed: &[String]) -> Self {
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
        fixed.iter().for_each(|value| found.add(value));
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
            if is_session || (value.len() >= SHORTEST_INSIDE_TEXT && !is_descriptive(&name)) {
                self.add(value);
            }
        }
    }
}
