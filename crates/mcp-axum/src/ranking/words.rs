//! From text to words and their stems.

use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

/// A longer run of letters is a key or an encoding, and no word.
const LONGEST: usize = 48;

/// The words of `text` in lower case, with `snake_case` and `camelCase` split. A run such as
/// `GitHub` is also given whole, since people write it `github`.
pub(super) fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in text.split(|c: char| !c.is_alphanumeric()) {
        let letters: Vec<_> = run.char_indices().collect();
        let starts = (1..letters.len()).filter(|at| {
            let after = |skip: usize| letters.get(at + skip).map(|(_, letter)| *letter);
            starts_word(letters[at - 1].1, letters[*at].1, after(1), after(2))
        });
        let mut start = 0;
        for end in starts.map(|at| letters[at].0) {
            words.push(run[start..end].to_lowercase());
            start = end;
        }
        words.push(run[start..].to_lowercase());
        if start > 0 {
            words.push(run.to_lowercase());
        }
    }
    words.retain(|word| (1..=LONGEST).contains(&word.len()));
    words
}

fn starts_word(before: char, letter: char, next: Option<char>, then: Option<char>) -> bool {
    // Chinese and Japanese have no spaces, so each character stands for a word.
    let is_unspaced = |c| matches!(c, '\u{3040}'..='\u{9fff}');
    let is_plural = next == Some('s') && !then.is_some_and(char::is_lowercase);
    let follows_acronym = next.is_some_and(char::is_lowercase) && !is_plural;
    (letter.is_uppercase() && (before.is_lowercase() || follows_acronym))
        || before.is_numeric() != letter.is_numeric()
        || is_unspaced(before)
        || is_unspaced(letter)
}

pub(super) fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

pub(super) fn is_stop_word(word: &str) -> bool {
    static ALL: LazyLock<HashSet<&str>> =
        LazyLock::new(|| stop_words::get("en").iter().copied().collect());
    ALL.contains(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_split_into_their_words() {
        for (name, expected) in [
            ("list_open-tickets.v2", "list open tickets v 2 v2"),
            ("getUserIDs", "get user ids getuserids"),
            ("PDFReader", "pdf reader pdfreader"),
            ("Größe天气", "größe 天 气 größe天气"),
        ] {
            assert_eq!(words(name).join(" "), expected);
        }
    }
}
