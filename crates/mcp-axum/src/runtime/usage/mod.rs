//! Each principal's share of the store, and each tenant's.
//!
//! An instance counts its own writes in memory, and merges them into one record for each owner in
//! the background. So a call makes no round trip for this, and no transaction touches a record
//! that its owner's other calls need.

mod merge;
mod spare;
mod tally;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use tally::Tally;
pub(crate) use tally::{Account, Charge};
use tokio::time::Instant;

use super::Background;
use super::quota::Tenants;
use crate::auth::Principal;
use crate::config::Settings;
use crate::error::{Error, Retry};
use crate::store::{Store, StoreError, Write};
use crate::util::clock;
use crate::util::swept_map::SweptMap;

/// A write that adds no more than this is never held back, so that work can always be ended.
const SMALL: i64 = 4096;

fn signed(limit: u64) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

pub(crate) struct Usage {
    store: Arc<dyn Store>,
    background: Background,
    most_bytes: i64,
    most_records: i64,
    /// Set where tenants have limits.
    tenants: Option<Arc<Tenants>>,
    /// On a store of a fixed size: the bytes past which even running work cannot add to an account.
    ceiling: i64,
    /// Where nobody is authenticated, anonymous callers have the whole store.
    exempt: Option<Account>,
    /// The wall clock at one instant. From there it follows tokio's, which a test can pause.
    epoch: (Duration, Instant),
    state: Mutex<State>,
    merging: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    by_account: SweptMap<Account, AccountUsage>,
    /// The accounts that were used since their last merge.
    touched: HashSet<Account>,
    has_merger: bool,
}

struct AccountUsage {
    /// The account's record in the store, as it was last read.
    merged: Option<Tally>,
    unmerged: Tally,
    /// Its share, as it was last checked.
    most_bytes: i64,
    /// When a merge was last tried.
    tried: Instant,
}

impl AccountUsage {
    fn total(&self, now: u64) -> (i64, i64) {
        let merged = self.merged.as_ref().map(|merged| merged.total(now));
        let (merged, own) = (merged.unwrap_or_default(), self.unmerged.total(now));
        (
            merged.0.saturating_add(own.0),
            merged.1.saturating_add(own.1),
        )
    }
}

impl Usage {
    pub(crate) fn new(
        settings: &Settings,
        store: Arc<dyn Store>,
        background: Background,
        tenants: Option<Arc<Tenants>>,
    ) -> Arc<Self> {
        let limits = &settings.limits;
        let size = store.capacity().bytes;
        let size = size.filter(|_| limits.stored_bytes != u64::MAX);
        Arc::new(Self {
            most_bytes: signed(
                limits
                    .stored_bytes
                    .min(size.map_or(u64::MAX, |size| size / 4)),
            ),
            most_records: signed(limits.stored_records),
            ceiling: size.map_or(i64::MAX, |size| signed(size / 2)),
            exempt: (!settings.policy.authenticates).then(|| Account::without_tenant(None)),
            epoch: (Duration::from_millis(clock::now_ms()), Instant::now()),
            store,
            background,
            tenants,
            state: Mutex::default(),
            merging: tokio::sync::Mutex::default(),
        })
    }

    /// The account of `who`. Its tenant is hashed only where tenants have limits.
    pub(crate) fn account_of(&self, who: Option<&Principal>) -> Account {
        let mut account = Account::without_tenant(who);
        if self.tenants.is_some() {
            account.tenant = who.and_then(Principal::tenant_digest).copied();
        }
        account
    }

    fn is_limited(&self, account: Account) -> bool {
        Some(account) != self.exempt && self.most_bytes.min(self.most_records) != i64::MAX
    }

    fn now(&self) -> u64 {
        (self.epoch.0 + self.epoch.1.elapsed()).as_secs()
    }

    /// Until when a record of this lifetime is counted. It is rounded up by at most a sixteenth,
    /// so that an account has few sums however many records it has.
    pub(crate) fn until(&self, lifetime: Duration) -> u64 {
        let lifetime = clock::bounded(lifetime).as_secs() + 1;
        (self.now() + lifetime).next_multiple_of((lifetime / 32).next_power_of_two())
    }

    /// The charge for the record that `write` makes, if it makes one.
    pub(crate) fn charge_for(&self, write: &Write) -> Charge {
        let new = write.new.as_ref();
        new.map_or_else(Charge::default, |(record, lifetime)| {
            Charge::record(self.until(*lifetime), &write.key, &record.value)
        })
    }

    /// Refuses work that would store something, if the share is used up. Only an account's first
    /// use on this instance asks the store.
    pub(crate) async fn admit(self: &Arc<Self>, account: Account) -> Result<(), Error> {
        if self.is_limited(account) {
            self.check(
                account,
                ("stored_bytes", self.most_bytes),
                self.most_records,
            )
            .await?;
        }
        match self.tenant_share(account) {
            Some((tenant, most)) => {
                self.check(tenant, ("tenant_stored_bytes", most), i64::MAX)
                    .await
            }
            None => Ok(()),
        }
    }

    /// The account of the owner's tenant and its bytes, if that has a share.
    fn tenant_share(&self, account: Account) -> Option<(Account, i64)> {
        let (tenants, tenant) = self.tenants.as_ref().zip(account.tenant)?;
        Some((
            Account::of_digest(&tenant),
            signed(tenants.stored_bytes(&tenant)?),
        ))
    }

    async fn check(
        self: &Arc<Self>,
        account: Account,
        (name, most_bytes): (&'static str, i64),
        most_records: i64,
    ) -> Result<(), Error> {
        let now = self.now();
        let known = self.touch(account, |counts| {
            counts.most_bytes = most_bytes;
            counts.merged.is_some().then(|| counts.total(now))
        });
        let (bytes, records) = match known {
            Some(total) => total,
            None => {
                let stored = self.read(account).await?;
                self.touch(account, |counts| {
                    counts.merged.get_or_insert(stored);
                    counts.total(now)
                })
            }
        };
        let (name, limit) = if bytes >= most_bytes {
            (name, most_bytes)
        } else if records >= most_records {
            ("stored_records", most_records)
        } else {
            return Ok(());
        };
        let refusal = Error::over_limit(StatusCode::TOO_MANY_REQUESTS, name, limit);
        Err(refusal.with_retry(Retry::after(self.time_until_room(
            account,
            most_bytes,
            most_records,
        ))))
    }

    /// How long until enough of a full account has expired.
    fn time_until_room(
        self: &Arc<Self>,
        account: Account,
        most_bytes: i64,
        most_records: i64,
    ) -> Duration {
        let tally = self.touch(account, |counts| {
            let mut tally = counts.merged.clone().unwrap_or_default();
            counts
                .unmerged
                .charges()
                .for_each(|charge| tally.add(charge));
            tally
        });
        let room_at = tally.falls_below(most_bytes, most_records);
        Duration::from_secs(room_at.saturating_sub(self.now()).max(1))
    }

    /// Counts a write that was made elsewhere, as in a transaction.
    pub(crate) fn add(self: &Arc<Self>, account: Account, charge: Charge) {
        if self.is_limited(account) {
            self.touch(account, |counts| counts.unmerged.add(charge));
        }
        self.add_for_tenant(account, charge);
    }

    /// A tenant is counted even while it has no share, since its plan can change.
    fn add_for_tenant(self: &Arc<Self>, account: Account, charge: Charge) {
        if let Some(tenant) = account.tenant.filter(|_| self.tenants.is_some()) {
            self.touch(Account::of_digest(&tenant), |counts| {
                counts.unmerged.add(charge)
            });
        }
    }

    /// Writes, and counts the write if it applies. To an account that is past the ceiling, the
    /// store is full.
    pub(crate) async fn write(
        self: &Arc<Self>,
        account: Account,
        write: &Write,
        charge: Charge,
    ) -> Result<bool, StoreError> {
        // Counted first, so that writes which come together see each other.
        let has_room = !self.is_limited(account)
            || self.touch(account, |counts| {
                let has_room = charge.bytes <= SMALL || counts.total(self.now()).0 < self.ceiling;
                has_room.then(|| counts.unmerged.add(charge)).is_some()
            });
        if !has_room {
            return Err(StoreError::new("one principal holds half of the store"));
        }
        self.add_for_tenant(account, charge);
        let written = self.store.write(write).await;
        if !matches!(written, Ok(true)) {
            self.add(account, -charge);
        }
        written
    }

    fn touch<T>(
        self: &Arc<Self>,
        account: Account,
        look: impl FnOnce(&mut AccountUsage) -> T,
    ) -> T {
        let state = &mut *self.state.lock();
        if state.touched.insert(account) {
            (state.by_account).sweep(|account, _| state.touched.contains(account));
            self.start_merger(state);
        }
        look(
            state
                .by_account
                .entry(account)
                .or_insert_with(|| AccountUsage {
                    merged: None,
                    unmerged: Tally::default(),
                    most_bytes: self.most_bytes,
                    tried: Instant::now(),
                }),
        )
    }
}
