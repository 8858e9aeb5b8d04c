//! The entries that one request can see, after its URL filter and its caller's access.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::apps::is_apps_host;
use super::{Entries, Entry, UrlFilter};
use crate::auth::{Policy, Principal};
use crate::config::Kind;
use crate::error::Error;
use crate::operations::switches::Switchboard;
use crate::wire::Envelope;

/// The most groups that the error for an unknown one lists.
const MOST_NAMED: usize = 50;

/// A hidden entry is absent here, so no later step can tell it from one that does not exist.
#[derive(Clone, Copy)]
pub(crate) struct VisibleEntries<'a, 'b> {
    /// The endpoint's own entries. They take precedence over a toolset's of the same name.
    pub(crate) shared: &'a Entries,
    /// The caller's toolset.
    pub(crate) own: Option<&'a Entries>,
    pub(crate) url_filter: &'b UrlFilter,
    pub(crate) who: Option<&'b Principal>,
    pub(crate) policy: Policy,
    pub(crate) switches: Option<&'b Switchboard>,
    /// Set for a list whose client would show an `app_only` tool to its model.
    pub(crate) hides_app_only: bool,
}

impl<'a> VisibleEntries<'a, '_> {
    /// The same, as it is listed to the client that sent `request`.
    pub(crate) fn listed_to(mut self, request: &Envelope) -> Self {
        self.hides_app_only = self.sources().any(Entries::has_app_only) && !is_apps_host(request);
        self
    }

    pub(crate) fn sees(&self, entry: &Entry) -> bool {
        let spec = &entry.spec;
        self.url_filter.includes(entry)
            && !(entry.app_only && self.hides_app_only)
            && !(spec.from_toolset && self.shared.get(spec.kind, &spec.name).is_some())
            && spec.access.is_visible(self.who, self.policy)
    }

    /// A caller who may only read is not offered what writes. It can still name it, and so get the
    /// challenge with which to ask for more.
    pub(super) fn offers(&self, entry: &Entry) -> bool {
        !entry.spec.access.is_write_by_reader(self.who) && self.sees(entry)
    }

    /// What is turned off can still be named too, so that the model is told why.
    pub(crate) fn lists(&self, entry: &Entry) -> bool {
        let is_on = |board: &Switchboard| {
            board
                .table()
                .stopping(self.who, Some(&entry.spec))
                .is_none()
        };
        self.offers(entry) && self.switches.is_none_or(is_on)
    }

    pub(crate) fn find(&self, kind: Kind, name: &str) -> Option<&'a Arc<Entry>> {
        match self.shared.get(kind, name) {
            Some(entry) => self.sees(entry).then_some(entry),
            None => self.own?.get(kind, name).filter(|entry| {
                self.url_filter.includes(entry)
                    && entry.spec.access.is_visible(self.who, self.policy)
            }),
        }
    }

    pub(crate) fn require(&self, kind: Kind, name: &str) -> Result<&'a Arc<Entry>, Error> {
        self.find(kind, name).ok_or_else(|| {
            let noun = kind.noun();
            Error::unknown(match self.own.and_then(|own| own.fault(kind, name)) {
                Some(problem) => format!("the {noun} `{name}` has a bad definition: {problem}"),
                None => format!("unknown {noun}: {name}"),
            })
        })
    }

    /// What reads `uri`, with its variables if that is a template.
    pub(crate) fn resource(&self, uri: &str) -> Option<(&'a Arc<Entry>, Option<Value>)> {
        self.sources().find_map(|entries| {
            let exact = entries.get(Kind::Resource, uri);
            let exact = exact.filter(|entry| self.sees(entry));
            exact.map(|entry| (entry, None)).or_else(|| {
                let mut templates = entries.templates_for(uri);
                let (entry, variables) = templates.find(|(entry, _)| self.sees(entry))?;
                Some((entry, Some(variables)))
            })
        })
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &'a Entries> + use<'a> {
        std::iter::once(self.shared).chain(self.own)
    }

    /// In the order of their names, from the one past `after`.
    pub(crate) fn sorted(&self, kind: Kind, after: &str) -> impl Iterator<Item = &'a Arc<Entry>> {
        let rest = |entries: &'a Entries| {
            let all = &entries.listing(kind).sorted;
            &all[all.partition_point(|entry| *entry.spec.name <= *after)..]
        };
        let (mut shared, mut own) = (rest(self.shared), self.own.map_or(&[][..], rest));
        let merged = std::iter::from_fn(move || match (shared.first(), own.first()) {
            (Some(one), Some(other)) if other.spec.name < one.spec.name => own.split_off_first(),
            (Some(_), _) => shared.split_off_first(),
            (None, _) => own.split_off_first(),
        });
        merged.filter(|entry| self.lists(entry))
    }

    /// Refuses a URL that names a group in which the caller could see no tool.
    pub(crate) fn check_url_filter(&self) -> Result<(), Error> {
        let whole = VisibleEntries {
            url_filter: UrlFilter::all(),
            ..*self
        };
        let groups = || self.sources().map(|it| &it.listing(Kind::Tool).groups);
        let is_seen = |tools: &Vec<Arc<Entry>>| tools.iter().any(|tool| whole.sees(tool));
        let is_known = |name: &String| groups().any(|all| all.get(name).is_some_and(is_seen));
        let Some(unknown) = self.url_filter.groups.iter().find(|name| !is_known(name)) else {
            return Ok(());
        };
        let known = groups().flatten().filter(|(_, tools)| is_seen(tools));
        let known: BTreeSet<_> = known.map(|(name, _)| name.as_str()).collect();
        let known: Vec<_> = known.into_iter().take(MOST_NAMED).collect();
        let known = match known.is_empty() {
            true => "there are none".to_owned(),
            false => format!("choose from: {}", known.join(", ")),
        };
        let message = format!("the URL names an unknown toolset, `{unknown:.64}`; {known}");
        Err(Error::bad_params(message).with_reason("unknown"))
    }
}
