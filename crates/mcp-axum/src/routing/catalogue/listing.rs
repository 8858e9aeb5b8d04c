//! The sorted list and the indexes of one kind of entry, made at the first use after a change.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Entry;
use super::pages::FirstPages;

pub(crate) struct Listing {
    pub(crate) sorted: Vec<Arc<Entry>>,
    pub(crate) first_pages: FirstPages,
    /// The one with the most literal text first, as it is the most specific.
    pub(super) templates: Vec<Arc<Entry>>,
    /// The tools of each group that a URL can pick.
    pub(super) groups: BTreeMap<String, Vec<Arc<Entry>>>,
    /// Its documents are in the order of `sorted`.
    #[cfg(feature = "search")]
    pub(crate) index: std::sync::OnceLock<crate::ranking::Index>,
}

impl Listing {
    pub(super) fn of(mut sorted: Vec<Arc<Entry>>) -> Self {
        sorted.sort_unstable_by(|a, b| a.spec.name.cmp(&b.spec.name));
        let templates = sorted.iter().filter(|entry| entry.template.is_some());
        let mut templates: Vec<_> = templates.cloned().collect();
        templates
            .sort_by_key(|entry| Reverse(entry.template.as_ref().map(|it| it.literal_length())));
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for entry in &sorted {
            for name in &entry.spec.groups {
                groups.entry(name.clone()).or_default().push(entry.clone());
            }
        }
        Self {
            first_pages: FirstPages::of(&sorted),
            sorted,
            templates,
            groups,
            #[cfg(feature = "search")]
            index: Default::default(),
        }
    }
}
