//! Text of any length, for a place that has a limit.

/// The start of `text`, of at most `most` bytes.
pub(crate) fn truncated(text: &str, most: usize) -> &str {
    &text[..text.floor_char_boundary(most)]
}
