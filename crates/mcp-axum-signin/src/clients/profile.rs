//! What is known of a client, of whichever kind.

use serde_json::Value;

use crate::User;
use crate::state::ClientLabel;

const MAX_NAME_CHARS: usize = 80;

#[derive(Clone)]
pub(crate) struct ClientProfile {
    pub(crate) label: ClientLabel,
    pub(crate) redirect_uris: Vec<String>,
    pub(crate) auth_method: AuthMethod,
    pub(crate) is_fixed: bool,
    /// Who it is when it acts for itself, if it may.
    pub(crate) machine: Option<User>,
}

impl ClientProfile {
    /// Whether a company's provider can name it: the app's own with a secret or a key, or one with a
    /// metadata document.
    pub(crate) fn may_bring_assertions(&self) -> bool {
        self.label.publisher.is_some()
            || (self.is_fixed && !matches!(self.auth_method, AuthMethod::None))
    }
}

/// How a client shows who it is at the token endpoint, besides PKCE.
#[derive(Clone)]
pub(crate) enum AuthMethod {
    None,
    SecretDigest(String),
    Signature { keys: KeySource, is_required: bool },
}

#[derive(Clone)]
pub(crate) enum KeySource {
    Inline(String),
    Url(String),
}

/// A stranger's name for a client, on one line, with nothing that hides or reorders text.
pub(super) fn display_name(given: Option<&str>) -> Option<String> {
    let is_invisible = |c: &char| {
        c.is_control()
            || matches!(
                c,
                '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}'
            )
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
    };
    let line = given?.split_whitespace().collect::<Vec<_>>().join(" ");
    let visible = line.chars().filter(|c| !is_invisible(c));
    let name: String = visible.take(MAX_NAME_CHARS).collect();
    Some(name.trim().to_owned()).filter(|name| !name.is_empty())
}

/// The strings of a metadata member that should be a list of them.
pub(crate) fn strings(member: &Value) -> impl Iterator<Item = &str> {
    let items = member.as_array().map(Vec::as_slice);
    let items = items.unwrap_or(std::slice::from_ref(member));
    items.iter().filter_map(Value::as_str)
}
