/// Whether arrays and objects in `json` nest deeper than `limit`. It does not recurse, and does
/// not check that the text is JSON.
pub fn nests_deeper_than(json: &[u8], limit: usize) -> bool {
    // Nearly every body has fewer brackets in all than the limit allows in depth.
    if has_few_brackets(json, limit) {
        return false;
    }
    let (mut depth, mut at) = (0usize, 0);
    while let Some(byte) = json.get(at) {
        at += 1;
        match byte {
            b'[' | b'{' if depth == limit => return true,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => at = end_of_string(json, at),
            _ => {}
        }
    }
    false
}

fn has_few_brackets(json: &[u8], most: usize) -> bool {
    // In a small body, a sum that the compiler vectorizes costs less than a search for each.
    if json.len() <= 1024 {
        // `[` and `{` differ in one bit.
        let opens = |part: &[u8]| {
            part.iter()
                .map(|byte| u8::from(byte | 0x20 == b'{'))
                .sum::<u8>()
        };
        return json
            .chunks(224)
            .map(|part| usize::from(opens(part)))
            .sum::<usize>()
            <= most;
    }
    memchr::memchr2_iter(b'[', b'{', json).nth(most).is_none()
}

/// The place after the quote that ends the string whose text begins at `start`.
pub(crate) fn end_of_string(json: &[u8], start: usize) -> usize {
    let text = &json[start..];
    let is_escaped = |quote: usize| {
        let before = text[..quote].iter().rev();
        before.take_while(|byte| **byte == b'\\').count() % 2 == 1
    };
    let end = memchr::memchr_iter(b'"', text).find(|quote| !is_escaped(*quote));
    end.map_or(json.len(), |quote| start + quote + 1)
}

#[cfg(test)]
mod tests {
    use super::nests_deeper_than;

    #[test]
    fn the_limit_itself_is_allowed() {
        assert!(!nests_deeper_than(br#"[{"a":1},{"b":2}]"#, 2));
        assert!(nests_deeper_than(br#"[{"a":[]}]"#, 2));
    }

    #[test]
    fn brackets_in_strings_do_not_count() {
        assert!(!nests_deeper_than(br#"["[[[\"[[[", "\\"]"#, 1));
        assert!(nests_deeper_than(br#"["]]]\\", []]"#, 1));
    }
}
