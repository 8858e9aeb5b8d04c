//! The regular expressions that JavaScript, Python and RE2 all read.

/// Whether model APIs take `pattern`. They compile it with engines of their own, which lack
/// lookarounds, backreferences, Unicode properties, named groups, flags or possessive repeats.
pub fn is_portable_pattern(pattern: &str) -> bool {
    let (mut rest, mut in_class) = (pattern.as_bytes(), false);
    loop {
        rest = match rest {
            [] => return true,
            // Python reads this as a range that starts with a class.
            [
                b'\\',
                b'd' | b'D' | b's' | b'S' | b'w' | b'W',
                b'-',
                end,
                ..,
            ] if in_class && *end != b']' => return false,
            [b'\\', b'u' | b'x', b'{', ..] => return false,
            [b'\\', escaped, rest @ ..] => {
                if escaped.is_ascii_alphanumeric() && !b"dDsSwWbBfnrtvux".contains(escaped) {
                    return false;
                }
                rest
            }
            [b'[', b':', ..] if in_class => return false,
            [b']', rest @ ..] if in_class => {
                in_class = false;
                rest
            }
            [_, rest @ ..] if in_class => rest,
            [b'[', b']', ..] | [b'[', b'^', b']', ..] => return false,
            [b'[', rest @ ..] => {
                in_class = true;
                rest
            }
            [b'(', b'?', b':', rest @ ..] => rest,
            [b'(', b'?', ..] | [b'*' | b'+' | b'?' | b'}', b'+', ..] => return false,
            [_, rest @ ..] => rest,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_every_engine_reads_is_portable() {
        for pattern in [
            r"^(?:[a-z\-_.]|\d{2,3})+?$",
            r"\(?=\\p{2}",
            r"[(?!*+\]]\++",
            r"[\w-]\u00e9\x41é",
        ] {
            assert!(is_portable_pattern(pattern), "{pattern}");
        }
    }

    #[test]
    fn what_one_lacks_is_not() {
        let groups = [
            "(?=a)", "(?!a)", "(?<=a)", "(?<!a)", "(?<n>a)", "(?P<n>a)", "(?i)a", "(?>a)",
        ];
        let escapes = [
            r"\p{L}",
            r"[\PL]",
            r"(a)\1",
            r"\Aa\z",
            r"\u{1F600}",
            r"[^\0]",
        ];
        let others = ["a++", "[[:alpha:]]", r"[\w-.]", "[^]", r"[a]\\(?=b)"];
        for pattern in groups.iter().chain(&escapes).chain(&others) {
            assert!(!is_portable_pattern(pattern), "{pattern}");
        }
    }
}
