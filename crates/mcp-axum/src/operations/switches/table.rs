//! The switches that are off, arranged so that a call finds its own at once.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;

use super::{SwitchRecord, Target};
use crate::auth::Principal;
use crate::config::{Kind, Spec, TaskUse};
use crate::util::FastMap;

type ByName<T> = FastMap<String, T>;
type Records = Vec<Arc<SwitchRecord>>;

#[derive(Default)]
pub(crate) struct SwitchTable {
    all: Records,
    for_everyone: Rules,
    by_tenant: ByName<Rules>,
}

#[derive(Default)]
struct Rules {
    everything: Records,
    clients: ByName<Records>,
    writes: Records,
    tools: ByName<Records>,
}

impl SwitchTable {
    pub(super) fn new(records: Vec<SwitchRecord>) -> Self {
        let mut table = Self::default();
        for record in records.into_iter().map(Arc::new) {
            let rules = match record.switch.tenant_name() {
                Some(name) => table.by_tenant.entry(name.to_owned()).or_default(),
                None => &mut table.for_everyone,
            };
            let place = match &record.switch.target {
                Target::Everything => &mut rules.everything,
                Target::Client(id) => rules.clients.entry(id.clone()).or_default(),
                Target::Writes => &mut rules.writes,
                Target::Tool(name) => rules.tools.entry(name.clone()).or_default(),
            };
            place.push(record.clone());
            table.all.push(record);
        }
        table
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &SwitchRecord> {
        self.all.iter().map(|record| &**record)
    }

    fn rules_of(&self, who: Option<&Principal>) -> impl Iterator<Item = &Rules> {
        let own = who.and_then(|who| self.by_tenant.get(who.tenant()?));
        std::iter::once(&self.for_everyone).chain(own)
    }

    /// The switch that keeps `who` from `entry`, or with no entry, from everything.
    pub(crate) fn stopping(
        &self,
        who: Option<&Principal>,
        entry: Option<&Spec>,
    ) -> Option<&SwitchRecord> {
        if self.all.is_empty() || entry.is_some_and(|it| it.task_use == Some(TaskUse::Cancel)) {
            return None;
        }
        let tool = entry.filter(|entry| entry.kind == Kind::Tool);
        for rules in self.rules_of(who) {
            let candidates = [
                Some(&rules.everything),
                who.and_then(|who| rules.clients.get(who.client()?)),
                tool.and_then(|tool| rules.tools.get(&*tool.name)),
                entry.filter(|it| it.access.writes).map(|_| &rules.writes),
            ];
            for records in candidates.into_iter().flatten() {
                if let Some(record) = records.iter().find(|record| record.applies_to(who)) {
                    return Some(record);
                }
            }
        }
        None
    }

    /// A number that is the same for all callers from whose lists the same entries are left out.
    pub(crate) fn view_of(&self, who: Option<&Principal>) -> u64 {
        if self.all.is_empty() {
            return 0;
        }
        if self.stopping(who, None).is_some() {
            return u64::MAX;
        }
        let mut view = 0_u64;
        for rules in self.rules_of(who) {
            let tools = rules.tools.iter().map(|(name, all)| (Some(name), all));
            for (name, records) in tools.chain([(None, &rules.writes)]) {
                if records.iter().any(|record| record.applies_to(who)) {
                    view = view.wrapping_add(FixedState::with_seed(1).hash_one((name, 1)));
                }
            }
        }
        view
    }
}
