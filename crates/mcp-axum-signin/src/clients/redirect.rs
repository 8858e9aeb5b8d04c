//! Redirect URIs: which can be registered, which match, and how to show one.

use url::Url;

pub(super) const RULE: &str = "A redirect URI must use https, http on loopback, or an app's own \
    scheme, and have no fragment, user name, or parameter called code, state, iss or error.";

/// Schemes that a browser acts on itself, or that pass a URL on to one.
const NOT_AN_APP: &str = "about android-app blob brave chrome content data feed file filesystem \
    firefox firefox-focus ftp googlechrome googlechrome-x-callback googlechromes intent jar \
    javascript mailto microsoft-edge read search-ms smb sms tel urn vbscript view-source ws wss";
const REPLY_PARAMETERS: [&str; 4] = ["code", "state", "iss", "error"];
const LOOPBACK: [&str; 3] = ["http://127.0.0.1", "http://[::1]", "http://localhost"];

pub(super) fn is_allowed(uri: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_graphic() && !"#\\\"<>".contains(c);
    let Some(url) = Url::parse(uri).ok().filter(|_| uri.chars().all(is_plain)) else {
        return false;
    };
    if !url.username().is_empty() || url.password().is_some() || presets_reply(&url) {
        return false;
    }
    match url.scheme() {
        // A browser takes `https:path` for a path on this site.
        "https" => uri["https".len()..].starts_with("://"),
        "http" => is_loopback(uri),
        scheme => is_app_scheme(scheme),
    }
}

/// Browsers on phones have schemes such as `opera-https`, and any site can handle `web+NAME`.
fn is_app_scheme(scheme: &str) -> bool {
    let opens_a_site =
        scheme.ends_with("-http") || scheme.ends_with("-https") || scheme.starts_with("web+");
    !opens_a_site && NOT_AN_APP.split_whitespace().all(|known| known != scheme)
}

/// A stranger could register an honest client's address with `?iss=` added. The client would read
/// that before ours, and send the code to the stranger's server (RFC 9700, section 4.4).
fn presets_reply(url: &Url) -> bool {
    // Some frameworks split at a semicolon too, or ignore letter case.
    let query = url.query().unwrap_or_default().replace(';', "&");
    form_urlencoded::parse(query.as_bytes())
        .any(|(name, _)| REPLY_PARAMETERS.contains(&&*name.to_ascii_lowercase()))
}

/// Those that can be used. One that cannot does not spoil the others.
pub(super) fn allowed<'a>(uris: impl Iterator<Item = &'a str>) -> Vec<String> {
    uris.filter(|uri| is_allowed(uri))
        .map(str::to_owned)
        .collect()
}

pub(crate) fn is_loopback(uri: &str) -> bool {
    around_loopback_port(uri).is_some()
}

/// Exactly the same text, but for the port on loopback (RFC 8252, section 7.3).
pub(crate) fn matches(registered: &str, requested: &str) -> bool {
    registered == requested
        || around_loopback_port(registered)
            .is_some_and(|parts| around_loopback_port(requested) == Some(parts))
}

fn around_loopback_port(uri: &str) -> Option<(&str, &str)> {
    let site = LOOPBACK.into_iter().find(|site| uri.starts_with(site))?;
    let rest = &uri[site.len()..];
    let (port, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let is_port = |digits: &str| !digits.starts_with('+') && digits.parse::<u16>().is_ok();
    (port.is_empty() || port.strip_prefix(':').is_some_and(is_port)).then_some((site, rest))
}

/// The host, in ASCII so that it cannot pass for another. Anyone can put any host after an app's
/// own scheme, so there it is the scheme.
pub(crate) fn destination(uri: &str) -> String {
    match Url::parse(uri) {
        Ok(url) if url.is_special() => url.host_str().unwrap_or_default().to_owned(),
        Ok(url) => format!("{}://", url.scheme()),
        Err(_) => String::new(),
    }
}

/// Whether the reply goes to a program on the user's device, and not to a site.
pub(crate) fn is_local(uri: &str) -> bool {
    Url::parse(uri).is_ok_and(|url| !url.is_special() || mcp_axum_outbound::is_loopback(&url))
}
