//! The terms of a request, and the words of an index that each can stand for.
//!
//! A stemmer leaves `financial` apart from `finance`, `crypto` from `cryptocurrency`, and `writer`
//! from `copywriter`. With one line to describe a tool, such a word is often the only link.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use super::Index;
use super::words::{is_stop_word, stem, words};

/// The words with which people ask. Descriptions seldom have them, so they would count as rare.
const ASKING: &str = "able also anything appreciate assist assistance could curious currently \
    give good great hello help hey hi interested kindly know let like looking maybe might much need \
    one particular please possible provide really something specific sure tell thanks thing think \
    try us use want way well wish wonder would";

/// The verbs that APIs and people use for the same action.
const SAME_ACTIONS: [&str; 7] = [
    "create add make new register",
    "delete remove drop erase destroy",
    "update change edit modify set",
    "get fetch retrieve show read view load",
    "list show enumerate",
    "search find lookup query",
    "cancel stop abort",
];

// What a word of the request counts for.
const ASKING_WEIGHT: f32 = 0.25;
const STOP_WEIGHT: f32 = 0.1;

// What a word of a tool counts for, beside 1 for the request's own.
const SAME_ACTION: f32 = 0.5;
/// At most, for one with the same start. It falls with the letters that differ.
const SAME_START: f32 = 0.8;
const INSIDE: f32 = 0.4;

/// Each can be compared with every word of an index.
const MOST_TERMS: usize = 128;

/// Fewer letters in common are chance.
const SHORTEST_PART: usize = 4;

pub(super) struct Term {
    stem: String,
    pub(super) weight: f32,
}

fn stems(text: &str) -> HashSet<String> {
    text.split_whitespace().map(stem).collect()
}

pub(super) fn terms(query: &str) -> impl Iterator<Item = Term> {
    static ASKING_STEMS: LazyLock<HashSet<String>> = LazyLock::new(|| stems(ASKING));
    let mut terms = BTreeMap::<String, (f32, f32)>::new();
    for word in words(query) {
        let stem = stem(&word);
        let weight = match () {
            () if is_stop_word(&word) => STOP_WEIGHT,
            () if ASKING_STEMS.contains(&stem) => ASKING_WEIGHT,
            () => 1.0,
        };
        let (most, count) = terms.entry(stem).or_default();
        (*most, *count) = (most.max(weight), *count + 1.0);
        if terms.len() == MOST_TERMS {
            break;
        }
    }
    terms.into_iter().map(|(stem, (weight, count))| Term {
        stem,
        // A request that repeats a word is about it, up to a point.
        weight: weight * 2.0 * count / (count + 1.0),
    })
}

impl Term {
    /// Each with how like the term it is. That depends on the two words alone.
    pub(super) fn relatives(&self, index: &Index) -> Vec<(usize, f32)> {
        static ACTIONS: LazyLock<[HashSet<String>; SAME_ACTIONS.len()]> =
            LazyLock::new(|| SAME_ACTIONS.map(stems));
        let stem = &*self.stem;
        let mut found = Vec::from_iter(index.find(stem).map(|word| (word, 1.0)));
        if self.weight < 1.0 {
            return found;
        }
        let actions = ACTIONS
            .iter()
            .filter(|verbs| verbs.contains(stem))
            .flatten();
        let actions = actions
            .filter(|verb| *verb != stem)
            .filter_map(|verb| index.find(verb));
        found.extend(actions.map(|word| (word, SAME_ACTION)));
        let Some(start) = stem
            .get(..SHORTEST_PART)
            .filter(|_| !stem.starts_with(char::is_numeric))
        else {
            return found;
        };
        let alike = |word| Some((word, likeness(stem, index.stem(word))?));
        found.extend(index.starting_with(start).filter_map(alike));
        found.extend(index.containing(stem).map(|word| (word, INSIDE)));
        // The last part of a compound, as `book` is of `audiobook`.
        let ends = (3..=stem.len() - SHORTEST_PART).filter_map(|at| index.find(stem.get(at..)?));
        found.extend(ends.map(|word| (word, INSIDE)));
        found
    }
}

/// For two different stems that start alike. Unless one is the start of the other, they need a
/// letter more in common, and that must be most of the shorter one.
fn likeness(one: &str, other: &str) -> Option<f32> {
    let common = one
        .bytes()
        .zip(other.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    let shorter = one.len().min(other.len());
    let is_related = common == shorter || (common > SHORTEST_PART && 3 * common >= 2 * shorter);
    (is_related && one != other)
        .then(|| SAME_START * (2 * common) as f32 / (one.len() + other.len()) as f32)
}
