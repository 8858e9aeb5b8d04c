//! Checks admitted work against the quotas that it shares: with its tenant, and between instances.

use http::StatusCode;

use super::bucket::Refill;
use super::{Permit, Quotas, too_fast};
use crate::config::Work;
use crate::error::Error;
use crate::store::{Admission, Demand, Place, Rate};
use crate::util::digest::Digest;
use crate::util::hex;
use crate::util::repeats::warn_repeated;

const TENANT_RATE: &str = "tenant_call_rate";

/// `rate` is the tokens for each second, and the burst.
fn demand(owner: &Digest, place: Option<Place>, rate: Option<(u32, u32)>, cost: u32) -> Demand {
    Demand {
        principal: hex::encode(owner),
        place: place.filter(|place| place.most != usize::MAX),
        rate: (rate.filter(|_| cost > 0)).map(|(per_second, burst)| Rate {
            per_second,
            burst,
            cost,
        }),
    }
}

fn full(Place { limit, most }: Place) -> Error {
    Error::over_quota(StatusCode::TOO_MANY_REQUESTS, limit, most)
}

impl Quotas {
    fn rate(&self) -> Option<(u32, u32)> {
        Some((self.limits.call_rate?, self.limits.call_burst))
    }

    /// Passes on the cost of a request that is already answered.
    pub(super) fn charge_shared(&self, owner: &Digest, cost: u32) {
        if let Some(shared) = self.shared.clone() {
            let demand = demand(owner, None, self.rate(), cost);
            tokio::spawn(async move { shared.admit(&demand).await.is_ok() });
        }
    }
}

impl Permit {
    /// Whether the work must wait for [`confirm`](Self::confirm).
    pub(crate) fn needs_confirming(&self) -> bool {
        (self.caller.as_ref()).is_some_and(|caller| {
            caller.tenant.is_some() || (self.quotas.shared.is_some() && caller.principal.is_some())
        })
    }

    /// Asks the shared quotas and the tenant's, if there are any.
    pub(crate) async fn confirm(&mut self) -> Result<(), Error> {
        let Some(caller) = self.caller.clone().filter(|_| self.needs_confirming()) else {
            return Ok(());
        };
        // The principal's come first, so that one who floods takes no more than those from its tenant.
        if let Some(owner) = &caller.principal {
            let [_, (limit, most)] = self.work.limits(&self.quotas.limits);
            self.ask_shared(
                owner,
                Some(Place { limit, most }),
                ("call_rate", self.quotas.rate()),
            )
            .await?;
        }
        let Some(tenant) = &caller.tenant else {
            return Ok(());
        };
        let limits = tenant.limits().await?;
        let most = limits
            .calls
            .filter(|_| self.work == Work::Call && !self.is_step);
        let place = most.map(|most| Place {
            limit: "tenant_calls",
            most,
        });
        if let Some(place) = place {
            let call = tenant.start_call(place.most).ok_or_else(|| full(place))?;
            self.held.get_or_insert_default().tenant_call = Some(call);
        }
        let (per_second, burst) = limits.rate.unzip();
        if let Some(refill) = Refill::new(per_second, burst.unwrap_or(0)).filter(|_| self.cost > 0)
        {
            let taken = tenant.bucket.take(self.cost, refill, self.quotas.now());
            taken.map_err(|wait| too_fast(TENANT_RATE, per_second, wait))?;
        }
        self.ask_shared(&tenant.digest, place, (TENANT_RATE, limits.rate))
            .await
    }

    async fn ask_shared(
        &mut self,
        owner: &Digest,
        place: Option<Place>,
        (rate_name, rate): (&'static str, Option<(u32, u32)>),
    ) -> Result<(), Error> {
        let Some(shared) = &self.quotas.shared else {
            return Ok(());
        };
        let demand = demand(owner, place, rate, self.cost);
        if demand.place.is_none() && demand.rate.is_none() {
            return Ok(());
        }
        match shared.admit(&demand).await {
            Ok(Admission::Granted(place)) => {
                self.held.get_or_insert_default().shared_places.push(place)
            }
            Ok(Admission::Full) => return place.map(full).map_or(Ok(()), Err),
            Ok(Admission::TooFast(wait)) => return Err(too_fast(rate_name, rate.unzip().0, wait)),
            Err(error) => warn_repeated(
                "the shared quotas failed; this instance counts alone",
                &error,
            ),
        }
        Ok(())
    }
}
