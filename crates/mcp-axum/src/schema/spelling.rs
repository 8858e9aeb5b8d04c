//! Names that differ only in how they are written, and names that are merely close.

/// `name` without its letter case and the separators between its words, so that `userId`,
/// `user-id` and `USER_ID` come out alike. A sign in front and a break between digits carry
/// meaning, so `-date` stays apart from `date`, and `1.5` from `15`.
pub(crate) fn fold(name: &str) -> String {
    // No name is this long, and a caller's text can be much longer.
    if name.len() > 1024 {
        return name.to_owned();
    }
    let is_separator = |c: char| matches!(c, '_' | '-' | '.' | ' ');
    let mut folded = String::with_capacity(name.len());
    let mut rest = name.trim().chars().peekable();
    let mut before = None::<char>;
    while let Some(c) = rest.next() {
        match before.replace(c).zip(rest.peek().copied()) {
            Some((a, b)) if is_separator(c) && a.is_numeric() && b.is_numeric() => {
                folded.push(if c == '.' { c } else { '_' });
            }
            Some((a, b)) if is_separator(c) && a.is_alphanumeric() && b.is_alphanumeric() => {}
            _ => folded.extend(c.to_lowercase()),
        }
    }
    folded
}

/// Whether two names differ only in case and separators, as `tenant_id` and `tenantId` do. Unlike
/// [`fold`], it ignores every separator, since it guards a field against any spelling that an app
/// might read.
pub(crate) fn is_same_name(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        let letters = name.chars().filter(|c| !"_-. []".contains(*c));
        letters.flat_map(char::to_lowercase)
    }
    letters(one).eq(letters(other))
}

/// The one of `known` that `name` is most like, if any is like it at all.
pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 128;
    const ALIKE: f64 = 0.75;
    let name = fold(&name[..name.floor_char_boundary(LONGEST)]);
    known
        .into_iter()
        .map(|other| (fold(other), other))
        // The measure favours a shared start, by which `id` would be like `idempotency_key`.
        .filter(|(folded, _)| folded.len().max(name.len()) <= 4 * folded.len().min(name.len()))
        .map(|(folded, other)| (strsim::jaro_winkler(&name, &folded), other))
        .filter(|(likeness, _)| *likeness >= ALIKE)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, other)| other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_separators_do_not_count() {
        for name in ["userId", "UserID", "user-id", " USER ID ", "user.id"] {
            assert_eq!(fold(name), fold("user_id"), "{name}");
        }
        assert_eq!(fold("line1"), fold("line_1"));
    }

    #[test]
    fn punctuation_with_a_meaning_counts() {
        for (a, b) in [("-date", "date"), ("_id", "id"), ("1.5", "15"), ("a-", "a")] {
            assert_ne!(fold(a), fold(b));
        }
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        let known = ["limit", "user_id", "tags"];
        assert_eq!(nearest("limt", known), Some("limit"));
        assert_eq!(nearest("user", known), Some("user_id"));
        assert_eq!(nearest("colour", known), None);
        assert_eq!(nearest("idempotency_key", ["id"]), None);
    }
}
