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
