//! The memory held by bodies that are still arriving, and by each principal's large ones in use.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use http::StatusCode;
use parking_lot::Mutex;

use crate::auth::Principal;
use crate::config::Limits;
use crate::error::Error;
use crate::runtime::TOKEN_BYTES;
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
pub(super) struct Charge {
    budget: Arc<Budget>,
    owner: Option<Digest>,
    bytes: usize,
    is_arriving: bool,
}

struct ChargedBody {
    buffer: Vec<u8>,
    _charge: Charge,
}

impl AsRef<[u8]> for ChargedBody {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl Budget {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            total: limits.upload_budget,
            share: (limits.upload_budget / 4).max(limits.body_size),
            held: Mutex::default(),
        }
    }

    pub(super) fn open(self: &Arc<Self>, who: Option<&Principal>) -> Charge {
        Charge {
            budget: self.clone(),
            owner: who.map(Principal::owner).copied(),
            bytes: 0,
            is_arriving: true,
        }
    }
}

impl Charge {
    /// The body that has arrived. A large one stays in its principal's share for as long as its
    /// request keeps it, or each of the principal's calls in flight could hold the largest.
    pub(super) fn into_body(mut self, buffer: Vec<u8>) -> Bytes {
        if self.owner.is_none() || buffer.len() < TOKEN_BYTES {
            return buffer.into();
        }
        self.budget.held.lock().total -= self.bytes;
        self.is_arriving = false;
        Bytes::from_owner(ChargedBody {
            buffer,
            _charge: self,
        })
    }

    pub(super) fn raise_to(&mut self, bytes: usize) -> Result<(), Error> {
        let Budget { total, share, held } = &*self.budget;
        let (mut held, more) = (held.lock(), bytes - self.bytes);
        if held.total + more > *total {
            return Err(Error::over_quota(
                StatusCode::SERVICE_UNAVAILABLE,
                "upload_budget",
                format_args!("{total} bytes"),
            ));
        }
        if let Some(owner) = &self.owner {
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

impl Drop for Charge {
    fn drop(&mut self) {
        if self.bytes == 0 {
            return;
        }
        let mut held = self.budget.held.lock();
        if self.is_arriving {
            held.total -= self.bytes;
        }
        if let Some((owner, owned)) = self
            .owner
            .and_then(|owner| held.by_owner.remove_entry(&owner))
            && owned > self.bytes
        {
            held.by_owner.insert(owner, owned - self.bytes);
        }
    }
}
