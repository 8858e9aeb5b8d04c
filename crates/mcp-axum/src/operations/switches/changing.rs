//! Stores a change to a switch, together with its entry in the activity log.

use std::time::Duration;

use http::StatusCode;

use super::{SwitchRecord, Switchboard, VERSION, records, versions};
use crate::error::Error;
use crate::operations::activity::StoredEntry;
use crate::runtime::{Runtime, Topic};
use crate::store::{StoreError, Write};
use crate::util::clock;
use crate::util::repeats::warn_repeated;

const MOST_OF_A_TENANT: usize = 1000;
const CHANGES_A_MINUTE: u32 = 60;
/// Each round has a winner, so this many operators can race.
const ATTEMPTS: usize = 64;

impl Switchboard {
    /// Each change has every instance read all switches, so a tenant's admin cannot make many.
    fn count_change(&self, record: &SwitchRecord) -> Result<(), Error> {
        if !record.switch.is_tenants_own {
            return Ok(());
        }
        let (minute, counts) = &mut *self.changes.lock();
        let now = clock::now_ms() / 60_000;
        if std::mem::replace(minute, now) != now {
            counts.clear();
        }
        let count = counts.entry(record.group()).or_default();
        *count += 1;
        if *count > CHANGES_A_MINUTE {
            let limit = format_args!("{CHANGES_A_MINUTE} changes a minute");
            return Err(Error::over_quota(
                StatusCode::TOO_MANY_REQUESTS,
                "switches",
                limit,
            ));
        }
        Ok(())
    }
}

impl Runtime {
    /// Says whether anything changed.
    pub(crate) async fn set_switch(
        &self,
        record: SwitchRecord,
        is_off: bool,
        change: StoredEntry,
    ) -> Result<bool, Error> {
        self.switchboard()?.count_change(&record)?;
        let (store, forever) = (&*self.store, Duration::MAX);
        let entry = self.activity.as_ref().map(|log| log.write_for(&change));
        let entry = entry.transpose()?;
        for _ in 0..ATTEMPTS {
            let version = versions(store).get(VERSION).await?.map(|row| row.version);
            let mut writes = match is_off {
                true => self.turning_off(&record).await?,
                false => self.turning_on(&record).await?,
            };
            if writes.is_empty() {
                return Ok(false);
            }
            writes.push(versions(store).put(VERSION, version, &(), forever)?);
            writes.extend(entry.clone());
            if store.write_all(&writes).await? {
                change.audit();
                self.hub.publish(Topic::switches());
                if let Err(error) = self.read_switches().await {
                    warn_repeated("changes to switches cannot be read; trying again", &error);
                }
                return Ok(true);
            }
        }
        Err(StoreError::conflict("too many changes to switches at once").into())
    }

    async fn turning_off(&self, record: &SwitchRecord) -> Result<Vec<Write>, Error> {
        let (table, id) = (records(&*self.store), record.id());
        let found = table.get(&id).await?;
        if found
            .as_ref()
            .is_some_and(|row| row.value.reason == record.reason)
        {
            return Ok(Vec::new());
        }
        let version = found.map(|row| row.version);
        if record.switch.is_tenants_own && version.is_none() {
            let group = record.group();
            let next = table.ids(&group, MOST_OF_A_TENANT).await?;
            if next.iter().filter(|id| id.starts_with(&group)).count() == MOST_OF_A_TENANT {
                let status = StatusCode::UNPROCESSABLE_ENTITY;
                return Err(Error::over_limit(status, "switches", MOST_OF_A_TENANT));
            }
        }
        Ok(vec![table.put(&id, version, record, Duration::MAX)?])
    }

    async fn turning_on(&self, record: &SwitchRecord) -> Result<Vec<Write>, Error> {
        let (table, id) = (records(&*self.store), record.id());
        let found = table.get(&id).await?;
        Ok(found
            .into_iter()
            .map(|row| table.delete(&id, row.version))
            .collect())
    }
}
