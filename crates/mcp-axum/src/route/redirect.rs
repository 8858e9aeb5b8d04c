//! Tells the redirect that follows a form from the one with which an app refuses it.

use percent_encoding::percent_decode_str;

/// The words that name a login page, without case or separators.
const LOGIN: [&str; 9] = [
    "login",
    "signin",
    "logon",
    "signon",
    "authenticate",
    "unauthorized",
    "unauthenticated",
    "forbidden",
    "accessdenied",
];

/// Words that name one too, unless the route itself has them in its path.
const AUTHORIZATION: [&str; 8] = [
    "auth",
    "authorize",
    "oauth",
    "oauth2",
    "oidc",
    "saml",
    "sso",
    "2fa",
];

/// Query parameters that say where to come back to, or what went wrong.
const PARAMETERS: [&str; 13] = [
    "next",
    "continue",
    "returnto",
    "returnurl",
    "returnpath",
    "redirect",
    "redirectto",
    "redirecturi",
    "redirecturl",
    "callbackurl",
    "samlrequest",
    "error",
    "errors",
];

fn letters(text: &str) -> String {
    text.to_lowercase().replace(['-', '_'], "")
}

/// Twice, since a URL in a query may have been encoded twice.
fn decoded(text: &str) -> String {
    let once = percent_decode_str(text).decode_utf8_lossy();
    percent_decode_str(&once).decode_utf8_lossy().into_owned()
}

/// A URL's host, if it has one, and the rest of it.
fn split_host(url: &str) -> (&str, &str) {
    match url.split_once("//") {
        Some((scheme, rest)) if !scheme.contains(['/', '?']) => {
            rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()))
        }
        _ => ("", url),
    }
}

/// The path of a URL, with no slash at its end.
fn path_of(url: &str) -> &str {
    let path = split_host(url).1.split(['?', '#']).next();
    path.unwrap_or_default().trim_end_matches('/')
}

/// Whether `location` is a login or error page, for a request that was sent to `own_path`.
/// `login_pages` are those that the app has named.
pub(super) fn is_refusal(location: &str, own_path: &str, login_pages: &[String]) -> bool {
    let (host, rest) = split_host(location.trim());
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (path, own_path) = (decoded(path), decoded(own_path));
    let site = host.split('.').next().map(letters).unwrap_or_default();
    let is_login_host =
        host.contains('.') && (LOGIN.contains(&&*site) || AUTHORIZATION.contains(&&*site));
    let leads_back = |pair: &str| {
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        let value = decoded(value);
        PARAMETERS.contains(&&*letters(name))
            || (value.contains('/')
                && path_of(&value).trim_start_matches('/') == own_path.trim_matches('/'))
    };
    is_login_host
        || login_pages
            .iter()
            .any(|page| path_of(page) == path_of(&path))
        || names_a_login(&path, &own_path)
        || query.split(['&', '#']).any(leads_back)
}

fn names_a_login(path: &str, own_path: &str) -> bool {
    let segments = path.split(['/', '#']).filter(|it| !it.is_empty());
    // Without the ending, as in `login.php`.
    let segments: Vec<_> = segments
        .filter_map(|it| it.split(['.', ';']).next())
        .collect();
    let words: Vec<_> = segments.iter().map(|it| letters(it)).collect();
    let is_own = |word: &str| own_path.split('/').any(|own| letters(own) == word);
    let is_login =
        |word: &str| LOGIN.contains(&word) || (AUTHORIZATION.contains(&word) && !is_own(word));
    // As in `/wp-login`. Deeper in a path, such a segment is more likely a record's title.
    let first = segments
        .first()
        .filter(|_| path.starts_with('/'))
        .into_iter();
    words.iter().any(|word| is_login(word))
        || first
            .flat_map(|it| it.split(['-', '_']))
            .any(|word| LOGIN.contains(&&*letters(word)))
        || matches!(&words[..], [.., kind, action] if kind.starts_with("session") && action == "new")
}
