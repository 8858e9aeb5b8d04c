//! How long JSON takes to read, from a quick look at its text.

use std::ops::Range;

/// Shorter text is never heavy work, and longer text always is.
const WORTH_COUNTING: Range<usize> = 16 << 10..1 << 20;
/// Plain text is read at least this many times quicker than tiny values.
const TEXT_SPEEDUP: usize = 16;
const BYTES_FOR_A_VALUE: usize = 4;
/// The counts of this many bytes fit a `u8`, so that the compiler takes many bytes at once.
const CHUNK: usize = 224;

/// The bytes of tiny values that take about as long to parse and check as `json` can.
#[inline]
pub(crate) fn effort_of(json: &[u8]) -> usize {
    if !WORTH_COUNTING.contains(&json.len()) {
        return json.len();
    }
    let counted: usize = json.chunks(CHUNK).map(values_and_escapes).sum();
    (json.len() / TEXT_SPEEDUP + counted).min(json.len())
}

/// It counts inside strings too, since repair may read one as JSON.
fn values_and_escapes(chunk: &[u8]) -> usize {
    let (mut values, mut escapes) = (0_u8, 0_u8);
    for &byte in chunk {
        values += u8::from((byte == b',') | (byte == b'[') | (byte == b'{'));
        escapes += u8::from(byte == b'\\');
    }
    usize::from(values) * BYTES_FOR_A_VALUE + usize::from(escapes)
}

#[cfg(test)]
mod tests {
    use super::effort_of;

    #[test]
    fn only_plain_text_counts_for_much_less_than_its_length() {
        let share = |part: &str| {
            let json = part.repeat(100_000 / part.len());
            effort_of(json.as_bytes()) as f64 / json.len() as f64
        };
        for tiny in ["0,", "[],", "[[", r#"{"a":0},"#, r#""","#] {
            assert_eq!(share(tiny), 1.0, "{tiny}");
        }
        for dense in [r#""key":0,"#, r"\n", r#"{\"a\":\"b\"},"#] {
            assert!(share(dense) >= 0.5, "{dense}");
        }
        assert!(share("The printer on the second floor is jammed again, and it smokes. ") < 0.15);
    }
}
