//! Bytes and records, summed by when they expire.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Neg;

use serde::{Deserialize, Serialize};

use crate::auth::principal::tenant_digest;
use crate::auth::{Principal, StoredPrincipal, owner_of};
use crate::store;
use crate::util::digest::Digest;
use crate::util::{digest, hex};

/// Whose share of the store a record is in. Every task id starts with its owner's.
#[derive(Debug, Clone, Copy, Eq)]
pub(crate) struct Account {
    own: [u8; 16],
    /// The owner's tenant, whose share its records are in too.
    pub(super) tenant: Option<Digest>,
}

impl PartialEq for Account {
    fn eq(&self, other: &Self) -> bool {
        self.own == other.own
    }
}

impl Hash for Account {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.own.hash(state);
    }
}

impl Account {
    /// Counts the spare records of an endpoint where nobody is authenticated.
    pub(super) const SPARE_OF_ALL: Self = Self {
        own: [0xff; 16],
        tenant: None,
    };

    /// Enough to name the account. A write is charged to [`Usage::account_of`](super::Usage::account_of).
    pub(crate) fn without_tenant(who: Option<&Principal>) -> Self {
        Self::of_digest(&digest::of(&[b"task", owner_of(who)]))
    }

    pub(super) fn of_digest(digest: &Digest) -> Self {
        Self {
            own: std::array::from_fn(|at| digest[at]),
            tenant: None,
        }
    }

    pub(crate) fn of_task(id: &str) -> Option<Self> {
        let own = hex::decode(id.get(..32)?)?;
        Some(Self { own, tenant: None })
    }

    /// Adds the tenant, which a task's id does not tell.
    pub(crate) fn with_tenant_of(self, owner: Option<&StoredPrincipal>) -> Self {
        let tenant = owner.and_then(|it| Some(tenant_digest(&it.issuer, it.tenant.as_ref()?)));
        Self { tenant, ..self }
    }

    pub(crate) fn to_hex(self) -> String {
        hex::encode(self.own)
    }
}

/// A change to an account, which counts until a time in seconds since 1970.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Charge {
    until: u64,
    pub(super) bytes: i64,
    records: i64,
}

impl Charge {
    /// For a new record. Its negation is for the record's deletion.
    pub(crate) fn record(until: u64, key: &str, value: &[u8]) -> Self {
        Self::record_of_size(until, key, value.len())
    }

    pub(crate) fn record_of_size(until: u64, key: &str, size: usize) -> Self {
        Self {
            until,
            bytes: (store::weight(key, &[]) + size) as i64,
            records: 1,
        }
    }

    pub(crate) fn change(until: u64, old_size: usize, new: &[u8]) -> Self {
        Self {
            until,
            bytes: new.len() as i64 - old_size as i64,
            records: 0,
        }
    }

    /// For data that is kept outside the records.
    pub(crate) fn bytes(until: u64, size: usize) -> Self {
        Self {
            until,
            bytes: (store::weight("", &[]) + size) as i64,
            records: 0,
        }
    }
}

impl Neg for Charge {
    type Output = Self;

    fn neg(self) -> Self {
        Self {
            bytes: -self.bytes,
            records: -self.records,
            ..self
        }
    }
}

/// Bytes and records by the end of their charges.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tally(BTreeMap<u64, (i64, i64)>);

impl Tally {
    pub(super) fn add(&mut self, charge: Charge) {
        let sum = self.0.entry(charge.until).or_default();
        *sum = (
            sum.0.saturating_add(charge.bytes),
            sum.1.saturating_add(charge.records),
        );
        if *sum == (0, 0) {
            self.0.remove(&charge.until);
        }
    }

    pub(super) fn charges(&self) -> impl Iterator<Item = Charge> {
        self.0.iter().map(|(&until, &(bytes, records))| Charge {
            until,
            bytes,
            records,
        })
    }

    /// The bytes and records that still count.
    pub(super) fn total(&self, now: u64) -> (i64, i64) {
        let live = self.0.range(now + 1..).map(|(_, sum)| sum);
        live.fold((0, 0), |all, sum| {
            (all.0.saturating_add(sum.0), all.1.saturating_add(sum.1))
        })
    }

    /// The time from which both totals stay under these limits.
    pub(super) fn falls_below(&self, most_bytes: i64, most_records: i64) -> u64 {
        let (mut bytes, mut records) = (0_i64, 0_i64);
        let last_full = self.0.iter().rev().find(|(_, sum)| {
            (bytes, records) = (bytes.saturating_add(sum.0), records.saturating_add(sum.1));
            bytes >= most_bytes || records >= most_records
        });
        last_full.map_or(0, |(until, _)| *until)
    }

    pub(super) fn forget_expired(&mut self, now: u64) {
        self.0.retain(|until, _| *until > now);
    }

    /// When the last charge ends, if there is one.
    pub(super) fn end(&self) -> Option<u64> {
        self.0.keys().next_back().copied()
    }
}
