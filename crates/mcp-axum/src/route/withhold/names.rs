//! What the name of a field, parameter or header says of its value.

/// Whether it holds a place in a list, which the model needs for the next page.
pub(super) fn is_paging(name: &str) -> bool {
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
pub(super) fn is_id(name: &str) -> bool {
    let last = name.rsplit(['-', '_']).next().unwrap_or_default();
    last.eq_ignore_ascii_case("id") || name.ends_with("Id") || name.ends_with("ID")
}
