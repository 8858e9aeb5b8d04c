//! Merges this instance's counts into the records that all instances share.

use std::sync::{Arc, Weak};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use super::{Account, AccountUsage, State, Tally, Usage};
use crate::error::Error;
use crate::store::{Change, Format, Table};
use crate::util::repeats::warn_repeated;

const TICK: Duration = Duration::from_secs(1);
/// An account that is in use is merged this often, and at the next tick once its unmerged part is
/// one in `URGENT_PART` of its share.
const PERIOD: Duration = Duration::from_secs(10);
const URGENT_PART: i64 = 64;
const MERGES_IN_A_TICK: usize = 100;

#[derive(Serialize, Deserialize)]
struct UsageRecord {
    format: Format<1>,
    tally: Tally,
}

impl Usage {
    fn table(&self) -> Table<'_, UsageRecord> {
        Table::new(&*self.store, "usage:")
    }

    pub(super) async fn read(&self, account: Account) -> Result<Tally, Error> {
        let row = self.table().get(&account.to_hex()).await?;
        Ok(row.map(|row| row.value.tally).unwrap_or_default())
    }

    pub(super) fn start_merger(self: &Arc<Self>, state: &mut State) {
        if !state.has_merger
            && let Ok(runtime) = Handle::try_current()
        {
            state.has_merger = true;
            runtime.spawn(keep_merging(Arc::downgrade(self)));
        }
    }

    /// Merges all that has not been, for a shutdown.
    pub(crate) async fn flush(&self) {
        let unmerged = |counts: &AccountUsage| counts.unmerged.end().is_some();
        self.merge_each(self.choose(unmerged)).await;
    }

    fn is_urgent(&self, counts: &AccountUsage) -> bool {
        let (bytes, records) = counts.unmerged.total(self.now());
        bytes.abs() > counts.most_bytes / URGENT_PART
            || records.abs() > self.most_records / URGENT_PART
    }

    /// The touched accounts that are `wanted`: the urgent ones, and then the longest unmerged.
    fn choose(&self, wanted: impl Fn(&AccountUsage) -> bool) -> Vec<Account> {
        let state = self.state.lock();
        let by_account = state.touched.iter();
        let mut chosen: Vec<_> = by_account
            .filter_map(|account| Some((*account, state.by_account.get(account)?)))
            .filter(|(_, counts)| wanted(counts))
            .map(|(account, counts)| (!self.is_urgent(counts), counts.tried, account))
            .collect();
        drop(state);
        chosen.sort_unstable_by_key(|(can_wait, tried, _)| (*can_wait, *tried));
        chosen.into_iter().map(|(.., account)| account).collect()
    }

    async fn merge_each(&self, accounts: impl IntoIterator<Item = Account>) {
        for account in accounts {
            let _alone = self.merging.lock().await;
            if let Err(error) = self.background.run(self.merge(account)).await {
                warn_repeated(
                    "a principal's use of the store could not be recorded",
                    &error,
                );
                return;
            }
        }
    }

    async fn merge(&self, account: Account) -> Result<(), Error> {
        let own = self
            .state
            .lock()
            .by_account
            .get_mut(&account)
            .map(|counts| {
                counts.tried = Instant::now();
                counts.unmerged.clone()
            });
        let Some(own) = own else { return Ok(()) };
        let merged = self.add_to_record(account, &own).await?;
        let mut state = self.state.lock();
        if let Some(counts) = state.by_account.get_mut(&account) {
            own.charges()
                .for_each(|charge| counts.unmerged.add(-charge));
            counts.merged = Some(merged);
            if counts.unmerged.end().is_none() {
                state.touched.remove(&account);
            }
        }
        Ok(())
    }

    async fn add_to_record(&self, account: Account, own: &Tally) -> Result<Tally, Error> {
        let add = |found: Option<UsageRecord>| {
            let (mut tally, now) = (found.map(|it| it.tally).unwrap_or_default(), self.now());
            if own.end().is_none() {
                return Ok((Change::Keep, tally));
            }
            own.charges().for_each(|charge| tally.add(charge));
            tally.forget_expired(now);
            let lifetime = Duration::from_secs(tally.end().map_or(1, |end| end - now));
            let record = UsageRecord {
                format: Format,
                tally: tally.clone(),
            };
            Ok((Change::Put(record, lifetime), tally))
        };
        self.table().update(&account.to_hex(), add).await
    }
}

/// Runs for as long as any account is in use.
async fn keep_merging(usage: Weak<Usage>) {
    loop {
        sleep(TICK).await;
        let Some(usage) = usage.upgrade() else { return };
        let due =
            usage.choose(|counts| counts.tried.elapsed() >= PERIOD || usage.is_urgent(counts));
        usage
            .merge_each(due.into_iter().take(MERGES_IN_A_TICK))
            .await;
        let mut state = usage.state.lock();
        if state.touched.is_empty() {
            state.has_merger = false;
            return;
        }
    }
}
