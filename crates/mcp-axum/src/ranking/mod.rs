//! Ranks tools for a request in plain words, with BM25 over their names, descriptions and
//! argument names.
//!
//! Every statistic is taken at the time of the query, over the tools that the caller sees. So a
//! hidden tool has no effect on the order of the others.

mod index;
mod query;
mod words;

pub(crate) use index::{Document, Index};
use query::{Term, terms};

/// How soon repeats of a word stop counting.
const SATURATION: f32 = 1.2;
/// How far a long description counts against each of its words.
const LENGTH_BIAS: f32 = 0.5;

/// An index, and which of its documents the caller sees.
pub(crate) struct VisibleIndex<'a> {
    pub(crate) index: &'a Index,
    pub(crate) seen: Vec<bool>,
}

/// The score of each document, index after index. One that is unseen or has no match gets zero.
pub(crate) fn score(query: &str, indexes: &[VisibleIndex<'_>]) -> Vec<f32> {
    let lengths = indexes
        .iter()
        .flat_map(|it| it.index.lengths.iter().zip(&it.seen));
    let (count, total) = (lengths.filter(|(_, seen)| **seen))
        .fold((0.0, 0.0), |(count, total), (length, _)| {
            (count + 1.0, total + length)
        });
    let size = indexes.iter().map(|visible| visible.seen.len()).sum();
    let (mut scores, mut matches) = (vec![0.0; size], Matches::new(size));
    for term in terms(query) {
        matches.find(&term, indexes, (total / count).max(1.0));
        // A word and its relatives are as rare as all of them together.
        let holders = matches.holders();
        let rarity = (1.0 + (count - holders + 0.5) / (holders + 0.5)).ln();
        matches.drain(|place, strength| scores[place] += term.weight * rarity * strength);
    }
    scores
}

/// How each document matches one term.
struct Matches {
    best: Vec<Match>,
    /// The places in `best` that have a match.
    found: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct Match {
    /// How close the document's closest word is, up to 1 for the term itself.
    likeness: f32,
    strength: f32,
}

impl Matches {
    fn new(size: usize) -> Self {
        Self {
            best: vec![Match::default(); size],
            found: Vec::new(),
        }
    }

    fn find(&mut self, term: &Term, indexes: &[VisibleIndex<'_>], usual_length: f32) {
        let mut start = 0;
        for VisibleIndex { index, seen } in indexes {
            for (word, likeness) in term.relatives(index) {
                for (document, count) in index.postings(word).filter(|(it, _)| seen[*it]) {
                    let length =
                        1.0 - LENGTH_BIAS + LENGTH_BIAS * index.lengths[document] / usual_length;
                    let best = &mut self.best[start + document];
                    if best.likeness == 0.0 {
                        self.found.push(start + document);
                    }
                    best.likeness = best.likeness.max(likeness);
                    best.strength =
                        (best.strength).max(likeness * count / (count + SATURATION * length));
                }
            }
            start += seen.len();
        }
    }

    /// Summed in the documents' order, so that not even rounding depends on an unseen word.
    fn holders(&mut self) -> f32 {
        self.found.sort();
        self.found
            .iter()
            .map(|place| self.best[*place].likeness)
            .sum()
    }

    fn drain(&mut self, mut take: impl FnMut(usize, f32)) {
        for place in self.found.drain(..) {
            take(place, std::mem::take(&mut self.best[place]).strength);
        }
    }
}
