/// How many bytes come before the first that JSON would escape. It looks at eight at a time.
#[inline]
pub(super) fn plain_length(bytes: &[u8]) -> usize {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let (words, rest) = bytes.as_chunks::<8>();
    for (place, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // A subtraction borrows, and so sets the top bit, in the first byte that is too small.
        let borrowed = word.wrapping_sub(each(b' '))
            | (word ^ each(b'"')).wrapping_sub(each(1))
            | (word ^ each(b'\\')).wrapping_sub(each(1));
        let found = borrowed & !word & each(0x80);
        if found != 0 {
            return place * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    let is_plain = |byte: &&u8| !matches!(**byte, ..b' ' | b'"' | b'\\');
    words.len() * 8 + rest.iter().take_while(is_plain).count()
}

/// The same for text that may be long. The compiler vectorizes the test of a block.
pub(super) fn long_plain_length(bytes: &[u8]) -> usize {
    let mut skipped = 0;
    for block in bytes.as_chunks::<16>().0 {
        let mut found = 0;
        for byte in block {
            found |= u8::from(*byte < b' ') | u8::from(*byte == b'"') | u8::from(*byte == b'\\');
        }
        if found != 0 {
            break;
        }
        skipped += block.len();
    }
    skipped + plain_length(&bytes[skipped..])
}
