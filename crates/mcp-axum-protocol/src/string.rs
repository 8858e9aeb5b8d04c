/// The escaper needs room for six bytes in place of each, so it is given a piece at a time.
const ESCAPED_AT_ONCE: usize = 4096;

/// About the room that [`write_string`] needs for so many bytes.
pub fn room_for_text(bytes: usize) -> usize {
    bytes + bytes / 8 + 5 * bytes.min(ESCAPED_AT_ONCE)
}

/// Writes a JSON string. serde_json looks at one byte at a time, which takes three times as long.
pub fn write_string(buffer: &mut Vec<u8>, mut text: &str) {
    buffer.push(b'"');
    while !text.is_empty() {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(ESCAPED_AT_ONCE));
        // The escaper puts quotes around each piece. The first lands on a byte that is put back.
        let at = buffer.len() - 1;
        let covered = buffer[at];
        buffer.truncate(at);
        json_escape_simd::escape_into(piece, buffer);
        buffer[at] = covered;
        buffer.pop();
    }
    buffer.push(b'"');
}
