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
        let opens = |byte: &u8| u16::from(matches!(byte, b'[' | b'{'));
        return usize::from(json.iter().map(opens).sum::<u16>()) <= most;
    }
    memchr::memchr2_iter(b'[', b'{', json).nth(most).is_none()
}

pub(crate) fn end_of_string(json: &[u8], mut at: usize) -> usize {
    while let Some(found) = json
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        at += found + 1;
        if json[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    json.len()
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
