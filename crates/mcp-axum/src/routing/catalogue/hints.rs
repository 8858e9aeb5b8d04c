//! The title and hints that directories ask of every tool.

use serde_json::Value;

/// Writes out what a client assumes of a hint that is absent.
pub(super) fn write_out(listing: &mut Value) {
    let hints = &mut listing["annotations"];
    let reads = hints["readOnlyHint"] == true;
    for (name, assumed) in [
        ("readOnlyHint", false),
        ("destructiveHint", !reads),
        ("openWorldHint", true),
    ] {
        if hints[name].is_null() {
            hints[name] = assumed.into();
        }
    }
}

/// The title for a tool that has only a name: `Get pet by ID` for `getPetByID` or `get_pet_by_ID`.
pub(super) fn title_from_name(name: &str) -> String {
    let mut words = Vec::new();
    for run in name.split(['_', '-', '.']).filter(|run| !run.is_empty()) {
        let is_upper = |at: usize| run.as_bytes().get(at).is_some_and(u8::is_ascii_uppercase);
        let is_lower = |at: usize| run.as_bytes().get(at).is_some_and(u8::is_ascii_lowercase);
        // After capitals, the last one starts a word, as in `HTTPStatus` but not in `IDs`.
        let starts_word = |at: &usize| {
            is_upper(*at) && (!is_upper(at - 1) || (is_lower(at + 1) && is_lower(at + 2)))
        };
        let mut start = 0;
        for end in (1..run.len()).filter(starts_word).chain([run.len()]) {
            let word = &run[start..end];
            let is_acronym = end > start + 1 && is_upper(start + 1);
            words.push(if is_acronym {
                word.to_owned()
            } else {
                word.to_lowercase()
            });
            start = end;
        }
    }
    let mut title = words.join(" ");
    match title.get_mut(..1) {
        Some(first) => first.make_ascii_uppercase(),
        None => title = name.to_owned(),
    }
    title
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_in_any_case_becomes_a_sentence() {
        for (name, title) in [
            ("list_tickets", "List tickets"),
            ("getPetByID", "Get pet by ID"),
            ("v1.get-HTTPStatus", "V1 get HTTP status"),
            ("ListIDs", "List IDs"),
            ("_", "_"),
        ] {
            assert_eq!(super::title_from_name(name), title);
        }
    }
}
