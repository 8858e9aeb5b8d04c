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
