//! Reads a long string in half of serde's time, and with one copy where serde makes two.

use mcp_axum_protocol::end_of_string;

/// The text of the string that `json` begins with, and the length of its JSON. It refuses nothing:
/// at a `\u` escape or a fault it gives up, and leaves the verdict to serde.
pub(super) fn unescape(json: &str) -> Option<(String, usize)> {
    let length = end_of_string(json.as_bytes(), 1);
    let inner = json[1..length].strip_suffix('"')?;
    if inner.bytes().fold(u8::MAX, u8::min) < b' ' {
        return None;
    }
    let (mut text, mut copied) = (String::with_capacity(inner.len()), 0);
    for at in memchr::memchr_iter(b'\\', inner.as_bytes()) {
        // The second of a pair.
        if at < copied {
            continue;
        }
        text.push_str(&inner[copied..at]);
        text.push(match inner.as_bytes().get(at + 1)? {
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'"' => '"',
            b'\\' => '\\',
            b'/' => '/',
            _ => return None,
        });
        copied = at + 2;
    }
    text.push_str(&inner[copied..]);
    Some((text, length))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::unescape;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_read_is_what_serde_reads(json in r#""([a-zé😀]{0,40}[\\"/nrtbu\x00\n]{0,4}){0,4}"?"#) {
            if let Some((text, length)) = unescape(&json) {
                prop_assert_eq!(text, serde_json::from_str::<String>(&json[..length]).unwrap());
            }
        }

        #[test]
        fn usual_text_is_read(text in r#"([a-zé😀]{0,40}[\\"/\n\r\t]{0,4}){0,4}"#) {
            let json = serde_json::to_string(&text).unwrap();
            prop_assert_eq!(unescape(&format!(r#"{json},"b":1"#)), Some((text, json.len())));
        }
    }
}
