//! What the name of a header, parameter or field says of its value.
//!
//! [`is_credential`] is the common list. Each of the others answers one question, and differs from
//! it by what a wrong answer would cost:
//!
//! | Function | Decides | Beside the common list |
//! |---|---|---|
//! | [`is_key`] | Whether a caller with no principal may be some user | Adds any `…-key` and `…-signature`, since a wrong yes only asks for a login |
//! | [`is_query_credential`] | Whether a query parameter is kept from the model | Only `access_token` and `api_key`, since filters are named `session` or `auth` too |
//! | [`is_secret_field`] | Whether a fixed value is withheld from the reply | Adds `key` and `…token`, but not `project_key`, which is an id |
//! | [`is_secret_header`] | Whether a header's value is withheld from the reply | Adds `…-key`, `…-token`, `…-signature`, `…-pass` and random values, but no id, cursor or user name |

/// Whether a header with this lower-case name is likely to say who the caller is.
pub(crate) fn is_credential(header: &str) -> bool {
    const WORDS: [&str; 16] = [
        "accesstoken",
        "authtoken",
        "apikey",
        "auth",
        "authentication",
        "authorization",
        "bearer",
        "cookie",
        "credential",
        "credentials",
        "csrf",
        "jwt",
        "password",
        "secret",
        "session",
        "xsrf",
    ];
    const KINDS: [&str; 11] = [
        "access",
        "admin",
        "api",
        "app",
        "id",
        "private",
        "security",
        "subscription",
        "user",
        "vault",
        "x",
    ];
    let words = || header.split(['-', '_']);
    let is_pair = |(kind, noun)| KINDS.contains(&kind) && matches!(noun, "key" | "token");
    !header.starts_with("mcp-")
        && (header == "token"
            || words().any(|word| WORDS.contains(&word))
            || words().zip(words().skip(1)).any(is_pair))
}

pub(super) fn is_key(name: &str) -> bool {
    matches!(last_word(name), "key" | "signature") && !name.contains("idempotency")
}

pub(crate) fn is_query_credential(name: &str) -> bool {
    let letters = name.to_ascii_lowercase().replace(['-', '_'], "");
    matches!(&*letters, "accesstoken" | "apikey")
}

fn last_word(name: &str) -> &str {
    name.rsplit(['-', '_']).next().unwrap_or_default()
}

pub(crate) fn is_secret_field(name: &str) -> bool {
    let name = name.rsplit('.').next().unwrap_or(name).to_ascii_lowercase();
    !is_paging(&name) && (is_credential(&name) || name == "key" || name.ends_with("token"))
}

/// By its lower-case name, or where that says nothing, by a value that looks random.
pub(crate) fn is_secret_header(name: &str, value: &str) -> bool {
    let is_plain = is_descriptive(name)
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

/// Whether a header or cookie with this lower-case name describes the caller, and proves nothing.
pub(crate) fn is_descriptive(name: &str) -> bool {
    const LAST_WORDS: [&str; 21] = [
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
    LAST_WORDS.contains(&last_word(name))
}

/// A header that frames or routes a request, or in which a proxy says who sent it.
pub(crate) fn is_reserved(name: &str) -> bool {
    const NAMES: [&str; 18] = [
        "accept",
        "accept-encoding",
        "connection",
        "content-encoding",
        "content-length",
        "content-type",
        "expect",
        "host",
        "keep-alive",
        "origin",
        "te",
        "traceparent",
        "tracestate",
        "trailer",
        "transfer-encoding",
        "upgrade",
        "via",
        "x-host",
    ];
    const PARTS: [&str; 12] = [
        "forwarded",
        "proxy-",
        "client-ip",
        "connecting-ip",
        "real-ip",
        "originating-ip",
        "external-address",
        "viewer-address",
        "remote-",
        "x-original-",
        "x-rewrite-",
        "method-override",
    ];
    NAMES.contains(&name) || PARTS.iter().any(|part| name.contains(part))
}

/// Whether it holds a place in a list, which the model needs for the next page.
pub(crate) fn is_paging(name: &str) -> bool {
    const PARTS: [&str; 8] = [
        "cursor",
        "pagetoken",
        "paging",
        "pagination",
        "continuation",
        "nexttoken",
        "nextpage",
        "synctoken",
    ];
    let letters = name.to_ascii_lowercase().replace(['-', '_'], "");
    matches!(&*letters, "next" | "prev" | "previous" | "page" | "marker")
        || PARTS.iter().any(|part| letters.contains(part))
}

/// Whether it is `id`, `team_id`, `teamId` or the like.
pub(crate) fn is_id(name: &str) -> bool {
    last_word(name).eq_ignore_ascii_case("id") || name.ends_with("Id") || name.ends_with("ID")
}
