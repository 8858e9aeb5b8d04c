//! How many bytes a text takes in a response, and where to cut it so that it fits.

use mcp_axum_protocol::{Content, escape_line_breaks};

/// What a text block takes around its text.
const TEXT_BYTES: usize = r#"{"type":"text","text":""},"#.len();
/// About the same for an embedded resource, with its URI and type.
const RESOURCE_BYTES: usize = 300;

/// What a block takes of a budget, if its text takes `size`. An image or audio takes none, since
/// a model does not read its base64.
#[inline]
pub(super) fn block_size(block: &Content, size: impl FnOnce(&str) -> usize) -> usize {
    match (block.as_text(), block.as_resource()) {
        (Some(text), _) => TEXT_BYTES + size(text),
        (_, Some(file)) => RESOURCE_BYTES + size(file.as_written()),
        _ => 0,
    }
}

/// The bytes of `text` once it is written as a JSON string, without the quotes.
pub(super) fn sent_size(text: &str) -> usize {
    let bytes = text.as_bytes();
    let count = |byte| memchr::memchr_iter(byte, bytes).count();
    // The count of a chunk fits in a byte, which lets the compiler add many at once.
    let controls_in =
        |chunk: &[u8]| usize::from(chunk.iter().map(|byte| u8::from(*byte < b' ')).sum::<u8>());
    let (chunks, rest) = bytes.as_chunks::<128>();
    let controls = controls_in(rest) + chunks.iter().map(|it| controls_in(it)).sum::<usize>();
    // These take two bytes, and the other control characters at most six.
    let mut others = controls;
    for short in *b"\n\r\t" {
        others -= if others > 0 { count(short) } else { 0 };
    }
    let length = escape_line_breaks(bytes).map_or(text.len(), |escaped| escaped.len());
    length + count(b'"') + count(b'\\') + controls + 4 * others
}

/// A start of `text` that takes at most `room`, and nearly that.
fn start_within(text: &str, room: usize) -> &str {
    let mut start = &text[..text.floor_char_boundary(room)];
    loop {
        let size = sent_size(start);
        if size <= room {
            return start;
        }
        let length = start.len() as u64 * room as u64 / size as u64;
        start = &start[..start.floor_char_boundary((length - length / 64) as usize)];
    }
}

/// The end of the last `mark` in the second half of `text`.
fn after_last(text: &str, mark: &str) -> Option<usize> {
    let half = text.len() / 2;
    let at = memchr::memmem::rfind(&text.as_bytes()[half..], mark.as_bytes())?;
    Some(half + at + mark.len())
}

/// The length of the next piece of a text: whole lines, or else whole words, where there are any.
pub(super) fn piece_of_text(text: &str, room: usize) -> usize {
    let start = start_within(text, room);
    if start.len() == text.len() {
        return text.len();
    }
    let line = start.rfind('\n').map(|at| at + 1);
    line.or_else(|| after_last(start, " "))
        .unwrap_or(start.len())
}

/// The same for the inside of a JSON string, whose escapes and surrogate pairs stay whole.
pub(super) fn piece_of_string(escaped: &str, room: usize) -> usize {
    let start = start_within(escaped, room);
    if start.len() == escaped.len() {
        return escaped.len();
    }
    let end = after_last(start, r"\n").or_else(|| after_last(start, " "));
    let end = end.unwrap_or(start.len());
    // Twice, for the two halves of a pair.
    let end = open_escape(escaped.as_bytes(), end).unwrap_or(end);
    open_escape(escaped.as_bytes(), end).unwrap_or(end)
}

/// The start of an escape that a cut at `end` would break, or would part from its second half.
fn open_escape(escaped: &[u8], end: usize) -> Option<usize> {
    let at = (end.saturating_sub(6)..end).rfind(|at| escaped[*at] == b'\\')?;
    let slashes = escaped[..=at]
        .iter()
        .rev()
        .take_while(|byte| **byte == b'\\');
    let length = match escaped[at + 1..] {
        _ if slashes.count() % 2 == 0 => return None,
        [
            b'u',
            b'd' | b'D',
            b'8' | b'9' | b'a' | b'b' | b'A' | b'B',
            ..,
        ] => 12,
        [b'u', ..] => 6,
        _ => 2,
    };
    (at + length > end).then_some(at)
}
