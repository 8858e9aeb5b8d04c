//! Which documents hold each word. It is made once for each version of the tools.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::words::{is_stop_word, stem, words};

// How many times a word counts in each field.
const IN_NAME: f32 = 2.0;
const IN_DESCRIPTION: f32 = 1.0;
const IN_ARGUMENT: f32 = 0.4;

pub(crate) struct Document<'a> {
    /// Its name and its title.
    pub(crate) names: [&'a str; 2],
    pub(crate) description: &'a str,
    pub(crate) arguments: Vec<&'a str>,
}

/// A word is known by its place among the stems, which are sorted.
pub(crate) struct Index {
    /// Every stem with a space after it, so that one pass finds a part of any.
    text: String,
    /// Where each word lies in `text`, and in `postings`.
    words: Vec<(Range<usize>, Range<usize>)>,
    /// A document, and how many times the word counts in it.
    postings: Vec<(u32, f32)>,
    pub(super) lengths: Vec<f32>,
}

impl Index {
    pub(crate) fn of<'a>(documents: impl Iterator<Item = Document<'a>>) -> Self {
        let (mut holders, mut lengths) = (BTreeMap::<String, Vec<(u32, f32)>>::new(), Vec::new());
        let mut stems = HashMap::new();
        for (document, place) in documents.zip(0..) {
            let names = document.names.map(|name| (name, IN_NAME));
            let arguments = document.arguments.iter().map(|name| (*name, IN_ARGUMENT));
            let fields = names
                .into_iter()
                .chain([(document.description, IN_DESCRIPTION)]);
            let mut length = 0.0;
            for (text, weight) in fields.chain(arguments) {
                // In a name even these tell tools apart, as in `turn_on` and `turn_off`.
                let counts = |word: &String| weight == IN_NAME || !is_stop_word(word);
                for word in words(text).into_iter().filter(counts) {
                    let stem: &String = stems.entry(word).or_insert_with_key(|word| stem(word));
                    let holders = holders.entry(stem.clone()).or_default();
                    match holders.last_mut().filter(|(last, _)| *last == place) {
                        Some((_, count)) => *count += weight,
                        None => holders.push((place, weight)),
                    }
                    length += weight;
                }
            }
            lengths.push(length);
        }
        let mut index = Self {
            text: String::new(),
            words: Vec::with_capacity(holders.len()),
            postings: Vec::with_capacity(holders.values().map(Vec::len).sum()),
            lengths,
        };
        for (stem, holders) in holders {
            let (text, postings) = (index.text.len(), index.postings.len());
            index
                .words
                .push((text..text + stem.len(), postings..postings + holders.len()));
            index.text.extend([&stem, " "]);
            index.postings.extend(holders);
        }
        index
    }

    pub(super) fn postings(&self, word: usize) -> impl Iterator<Item = (usize, f32)> {
        let postings = self.postings[self.words[word].1.clone()].iter();
        postings.map(|(document, count)| (*document as usize, *count))
    }

    pub(super) fn stem(&self, word: usize) -> &str {
        &self.text[self.words[word].0.clone()]
    }

    pub(super) fn starting_with(&self, start: &str) -> impl Iterator<Item = usize> {
        let first = (self.words).partition_point(|(text, _)| self.text[text.clone()] < *start);
        (first..self.words.len()).take_while(move |word| self.stem(*word).starts_with(start))
    }

    pub(super) fn find(&self, stem: &str) -> Option<usize> {
        self.starting_with(stem)
            .next()
            .filter(|word| self.stem(*word) == stem)
    }

    /// The words that have `part` somewhere after their first letter.
    pub(super) fn containing(&self, part: &str) -> impl Iterator<Item = usize> {
        memchr::memmem::find_iter(self.text.as_bytes(), part).filter_map(|at| {
            let word = self.words.partition_point(|(text, _)| text.end <= at);
            (self.words[word].0.start < at).then_some(word)
        })
    }
}
