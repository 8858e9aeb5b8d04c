//! Writes the `WWW-Authenticate` header.

use http::HeaderValue;

/// A `WWW-Authenticate` value for the Bearer scheme (RFC 6750) or the DPoP scheme (RFC 9449).
pub(crate) struct Challenge(String);

impl Challenge {
    pub(crate) fn new() -> Self {
        Self("Bearer".to_owned())
    }

    /// Continues a challenge, unless it is for another scheme.
    pub(crate) fn extend(existing: &HeaderValue) -> Option<Self> {
        let text = existing.to_str().ok()?.trim();
        let scheme = text.split(' ').next()?;
        (scheme.eq_ignore_ascii_case("bearer") || scheme.eq_ignore_ascii_case("dpop"))
            .then(|| Self(text.to_owned()))
    }

    /// The same challenge in the DPoP scheme.
    pub(crate) fn for_dpop(mut self, algorithms: &[&str]) -> Self {
        self.0
            .replace_range(..self.0.find(' ').unwrap_or(self.0.len()), "DPoP");
        self.param("algs", &algorithms.join(" "))
    }

    /// Adds a parameter, unless it is empty or already there. Characters that RFC 6750 does not
    /// allow inside the quotes are replaced, so no value can add a parameter of its own.
    pub(crate) fn param(mut self, name: &str, value: &str) -> Self {
        let mut outside_quotes = self
            .0
            .split('"')
            .step_by(2)
            .flat_map(|text| text.split([' ', ',']));
        if value.is_empty()
            || outside_quotes.any(|word| word.split_once('=').is_some_and(|(key, _)| key == name))
        {
            return self;
        }
        let separator = if self.0.contains('=') { ", " } else { " " };
        let value: String = value
            .chars()
            .map(|c| if is_quotable(c) { c } else { '?' })
            .collect();
        self.0.push_str(&format!("{separator}{name}=\"{value}\""));
        self
    }

    /// Adds `held` to the scopes that a step-up asks for. Clients of the 2025 revisions ask for
    /// exactly these, and would lose the others.
    pub(crate) fn keeping<'a>(mut self, held: impl Iterator<Item = &'a str>) -> Self {
        /// nginx takes 4 KiB for all the headers of a reply.
        const LONGEST: usize = 2048;
        let mut start = 0;
        let mut pieces = self.0.split('"');
        let asked =
            std::iter::from_fn(|| pieces.next().zip(pieces.next())).find_map(|(name, value)| {
                start += name.len() + value.len() + 2;
                (name.rsplit([' ', ',']).next() == Some("scope=")).then_some(value)
            });
        let Some(asked) = asked else { return self };
        let mut more = String::new();
        for scope in held.filter(|scope| Self::is_scope(scope)) {
            let fits = asked.len() + more.len() + scope.len() < LONGEST;
            if fits && asked.split(' ').all(|other| other != scope) {
                more.extend([" ", scope]);
            }
        }
        self.0.insert_str(start - 1, &more);
        self
    }

    pub(crate) fn finish(self) -> HeaderValue {
        HeaderValue::try_from(self.0).expect("a challenge holds only visible ASCII")
    }

    pub(crate) fn scope_list(scopes: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        // A space inside one scope would ask for two.
        let scopes: Vec<_> = scopes
            .into_iter()
            .map(|scope| scope.as_ref().replace(' ', "?"))
            .collect();
        scopes.join(" ")
    }

    pub(crate) fn is_scope(scope: &str) -> bool {
        !scope.is_empty() && scope.chars().all(|c| c != ' ' && is_quotable(c))
    }
}

fn is_quotable(c: char) -> bool {
    matches!(c, ' '..='~') && c != '"' && c != '\\'
}
