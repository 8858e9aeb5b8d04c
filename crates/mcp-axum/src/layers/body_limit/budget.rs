//! The memory held by bodies that are still arriving.

use std::collections::HashMap;

use http::StatusCode;
use parking_lot::Mutex;

use crate::auth::Principal;
use crate::config::Limits;
use crate::error::Error;
use crate::util::digest::Digest;

#[derive(Debug)]
pub(super) struct Budget {
    total: usize,
    share: usize,
    /// Only a body that comes in several frames takes this lock.
    held: Mutex<Held>,
}

#[derive(Debug, Default)]
struct Held {
    total: usize,
    by_owner: HashMap<Digest, usize>,
}

/// One body's part of the budget, given back on drop.
pub(super) struct Charge<'a> {
    budget: &'a Budget,
    owner: Option<&'a Digest>,
    bytes: usize,
}

impl Budget {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            total: limits.upload_budget,
            share: (limits.upload_budget / 4).max(limits.body_size),
            held: Mutex::default(),
        }
    }

    pub(super) fn open<'a>(&'a self, who: Option<&'a Principal>) -> Charge<'a> {
        Charge {
            budget: self,
            owner: who.map(Principal::owner),
            bytes: 0,
        }
    }
}

impl Charge<'_> {
    pub(super) fn raise_to(&mut self, bytes: usize) -> Result<(), Error> {
        let Budget { total, share, held } = self.budget;
        let (mut held, more) = (held.lock(), bytes - self.bytes);
        if held.total + more > *total {
            return Err(Error::over_quota(
                StatusCode::SERVICE_UNAVAILABLE,
                "upload_budget",
                format_args!("{total} bytes"),
            ));
        }
        if let Some(owner) = self.owner {
            let owned = held.by_owner.get(owner).unwrap_or(&0) + more;
            if owned > *share {
                return Err(Error::over_quota(
                    StatusCode::TOO_MANY_REQUESTS,
                    "upload_budget",
                    format_args!("{share} bytes for one caller"),
                ));
            }
            held.by_owner.insert(*owner, owned);
        }
        held.total += more;
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        if self.bytes == 0 {
            return;
        }
        let mut held = self.budget.held.lock();
        held.total -= self.bytes;
        if let Some((owner, owned)) = self
            .owner
            .and_then(|owner| held.by_owner.remove_entry(owner))
            && owned > self.bytes
        {
            held.by_owner.insert(owner, owned - self.bytes);
        }
    }
}
