//! Checks admitted work against the quotas that all instances share, as in Redis.

use http::StatusCode;

use super::{Permit, Quotas};
use crate::error::Error;
use crate::store::{Admission, Demand, Place, Rate};
use crate::util::digest::Digest;
use crate::util::hex;

impl Quotas {
    fn demand(&self, owner: &Digest, place: Option<Place>, cost: u32) -> Demand {
        let per_second = self.limits.call_rate.filter(|_| cost > 0);
        Demand {
            principal: hex::encode(owner),
            place: place.filter(|place| place.most != usize::MAX),
            rate: per_second.map(|per_second| Rate {
                per_second,
                burst: self.limits.call_burst,
                cost,
            }),
        }
    }

    /// Passes on the cost of a request that is already answered.
    pub(super) fn charge_shared(&self, owner: &Digest, cost: u32) {
        if let Some(shared) = self.shared.clone() {
            let demand = self.demand(owner, None, cost);
            tokio::spawn(async move { shared.admit(&demand).await.is_ok() });
        }
    }
}

impl Permit {
    /// Whether the work must wait for [`confirm`](Self::confirm).
    pub(crate) fn needs_confirming(&self) -> bool {
        self.quotas.shared.is_some() && self.owner().is_some()
    }

    fn owner(&self) -> Option<&Digest> {
        self.caller.as_ref()?.principal.as_ref()
    }

    /// Asks the shared quotas, if there are any.
    pub(crate) async fn confirm(&mut self) -> Result<(), Error> {
        let quotas = &self.quotas;
        let Some((shared, owner)) = quotas.shared.as_ref().zip(self.owner()) else {
            return Ok(());
        };
        let [_, (name, most)] = self.work.limits(&quotas.limits);
        let demand = quotas.demand(owner, Some(Place { limit: name, most }), self.cost);
        if demand.place.is_none() && demand.rate.is_none() {
            return Ok(());
        }
        match shared.admit(&demand).await {
            Ok(Admission::Granted(place)) => self.shared_place = Some(place),
            Ok(Admission::Full) => {
                return Err(Error::over_quota(StatusCode::TOO_MANY_REQUESTS, name, most));
            }
            Ok(Admission::TooFast(wait)) => return Err(quotas.too_fast(wait)),
            Err(error) => {
                crate::util::repeats::warn_repeated(
                    "the shared quotas failed; this instance counts alone",
                    &error,
                );
            }
        }
        Ok(())
    }
}
