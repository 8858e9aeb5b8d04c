//! Finds the bytes that JSON escapes, many at a time.

/// How many bytes of `word` come before the first that JSON would escape, if it has one.
#[inline(always)]
fn first_escaped(word: &[u8; 8]) -> Option<usize> {
    let (word, each) = (u64::from_le_bytes(*word), |byte| {
        u64::from_le_bytes([byte; 8])
    });
    // A subtraction borrows, and so sets the top bit, in the first byte that is too small. With
    // one bit flipped, the quote comes right after the control characters.
    let borrowed =
        (word ^ each(2)).wrapping_sub(each(b' ' + 1)) | (word ^ each(b'\\')).wrapping_sub(each(1));
    let found = borrowed & !word & each(0x80);
    (found != 0).then(|| found.trailing_zeros() as usize / 8)
}

/// Written without a branch, so that the compiler vectorizes a test of many.
#[inline(always)]
fn is_escaped(byte: u8) -> bool {
    (byte ^ 2).saturating_sub(b' ').min(byte ^ b'\\') == 0
}

/// How many bytes come before the first that JSON would escape.
#[inline]
pub(super) fn plain_length(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks::<8>();
    for (place, word) in words.iter().enumerate() {
        if let Some(at) = first_escaped(word) {
            return place * 8 + at;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| !is_escaped(**byte)).count()
}

/// Appends those bytes, and gives the others. A copy of a fixed size needs no call.
#[inline(always)]
pub(super) fn copy_plain<'a>(buffer: &mut Vec<u8>, mut bytes: &'a [u8]) -> &'a [u8] {
    while let Some((block, rest)) = bytes.split_first_chunk::<16>()
        && !block
            .iter()
            .fold(false, |any, byte| any | is_escaped(*byte))
    {
        buffer.extend_from_slice(block);
        bytes = rest;
    }
    while let Some((word, rest)) = bytes.split_first_chunk::<8>() {
        buffer.extend_from_slice(word);
        if let Some(at) = first_escaped(word) {
            buffer.truncate(buffer.len() - 8 + at);
            return &bytes[at..];
        }
        bytes = rest;
    }
    let (plain, rest) = bytes.split_at(plain_length(bytes));
    buffer.extend_from_slice(plain);
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_is_judged_alike_at_each_place() {
        for (byte, place) in (0..=u8::MAX).flat_map(|byte| (0..43).map(move |at| (byte, at))) {
            let mut text = [b'a'; 43];
            text[place] = byte;
            let stops = matches!(byte, ..b' ' | b'"' | b'\\');
            let (plain, rest) = text.split_at(if stops { place } else { text.len() });
            assert_eq!(plain_length(&text), plain.len());
            let mut copied = Vec::new();
            assert_eq!(copy_plain(&mut copied, &text), rest);
            assert_eq!(copied, plain);
        }
    }
}
