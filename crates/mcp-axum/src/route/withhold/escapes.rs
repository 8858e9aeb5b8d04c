//! The escapes of JSON, URLs and HTML, behind which a credential can be written.

use std::ops::Range;

struct Escape {
    place: Range<usize>,
    character: char,
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    let add = |sum: u32, &digit: &u8| Some(sum * radix + char::from(digit).to_digit(radix)?);
    digits.iter().try_fold(0, add)
}

/// The length and the character of the escape that `text` starts with.
fn read(text: &[u8]) -> Option<(usize, char)> {
    let (length, code) = match text {
        [b'\\', b'u', rest @ ..] => (6, number(rest.get(..4)?, 16)?),
        [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (2, (*byte).into()),
        // No credential holds a control character, so one stands for all.
        [b'\\', b'b' | b'f' | b'n' | b'r' | b't', ..] => (2, b'\n'.into()),
        [b'%', rest @ ..] => (3, number(rest.get(..2)?, 16).filter(|code| *code < 0x80)?),
        [b'&', b'#', rest @ ..] => {
            let end = rest.iter().take(7).position(|byte| *byte == b';')?;
            match &rest[..end] {
                [b'x' | b'X', digits @ ..] => (end + 3, number(digits, 16)?),
                digits => (end + 3, number(digits, 10)?),
            }
        }
        _ => return None,
    };
    Some((
        length,
        char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER),
    ))
}

fn escapes(text: &[u8]) -> impl Iterator<Item = Escape> {
    let mut end = 0;
    memchr::memchr3_iter(b'\\', b'%', b'&', text).filter_map(move |start| {
        let (length, character) = (start >= end).then(|| read(&text[start..]))??;
        end = start + length;
        let place = start..end;
        Some(Escape { place, character })
    })
}

/// Whether a character is one of those that tokens and most names are made of.
pub(super) fn is_usual(character: char) -> bool {
    matches!(character, ' '..='~') && character != '"'
}

/// Whether the text has an escape of a character that passes `matters`.
pub(super) fn has_any(text: &[u8], matters: impl Fn(char) -> bool) -> bool {
    escapes(text).any(|escape| matters(escape.character))
}

/// The text with one level of escapes taken off.
pub(super) fn decode(text: &[u8]) -> Vec<u8> {
    let (mut decoded, mut copied) = (Vec::with_capacity(text.len()), 0);
    for Escape { place, character } in escapes(text) {
        decoded.extend_from_slice(&text[copied..place.start]);
        decoded.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        copied = place.end;
    }
    decoded.extend_from_slice(&text[copied..]);
    decoded
}

/// Turns places in `decode(text)` into places in `text`. They must be in order, and not overlap.
pub(super) fn locate(text: &[u8], places: &mut [Range<usize>]) {
    let (mut escapes, mut shift) = (escapes(text).peekable(), 0);
    for position in places
        .iter_mut()
        .flat_map(|it| [&mut it.start, &mut it.end])
    {
        while let Some(escape) = escapes.next_if(|next| next.place.start < *position + shift) {
            shift += escape.place.len() - escape.character.len_utf8();
        }
        *position += shift;
    }
}
