//! Each user's tickets. A request always tries the same slots, and so finds its earlier ticket.

use mcp_axum::store::Change;

use super::slots::{self, SLOTS_TRIED};
use super::{Approval, RecordStore, Records, Stage, Ticket};
use crate::params::OAuthParams;
use crate::scopes::GrantedScopes;
use crate::user::Identity;
use crate::{Unavailable, secret};

const KIND: &str = "ticket:";

/// A ticket, and the form or code that leads to it.
pub(crate) struct FoundTicket {
    pub(crate) secret: String,
    pub(crate) ticket: Ticket,
}

impl FoundTicket {
    fn record_id(&self) -> &str {
        slots::record_id_in(&self.secret).unwrap_or_default()
    }
}

pub(crate) struct TicketStore(pub(crate) RecordStore);

fn save(ticket: &Ticket) -> Change<Ticket> {
    Change::Put(ticket.clone(), ticket.lifetime())
}

fn request_digest(approval: &Approval) -> String {
    OAuthParams::parse(&approval.query).digest()
}

impl TicketStore {
    fn all(&self) -> Records<Ticket> {
        self.0.table(KIND)
    }

    /// The request's ticket, with the secret for a new form. That secret leads nowhere if the
    /// request has been answered.
    pub(crate) async fn open(&self, approval: Approval) -> Result<FoundTicket, Unavailable> {
        let request = request_digest(&approval);
        // Each round that fails has let another request of this user through.
        for _ in 0..=u8::MAX {
            let (slot, replaced) = self.choose_slot(&approval.person, &request).await?;
            let id = slots::record_id(&approval.person, slot);
            let secret = format!("{id}.{}", secret::random());
            let open = |found: Option<Ticket>| match found {
                Some(mut ticket) if request_digest(&ticket.approval) == request => {
                    if ticket.stage() != Stage::Open {
                        return (Change::Keep, Some(ticket));
                    }
                    ticket.use_form(&secret);
                    (save(&ticket), Some(ticket))
                }
                // Another request has just taken the slot.
                Some(other) if Some(request_digest(&other.approval)) != replaced => {
                    (Change::Keep, None)
                }
                _ => {
                    let ticket = Ticket::new(approval.clone(), &secret);
                    (save(&ticket), Some(ticket))
                }
            };
            if let Some(ticket) = self.all().update(&id, open).await? {
                return Ok(FoundTicket { secret, ticket });
            }
        }
        Err(Unavailable::new("one user has too many sign-ins at once"))
    }

    /// The slot that has this request, or else a free one, or else the least needed. Also gives the
    /// request that has to make way.
    async fn choose_slot(
        &self,
        person: &Identity,
        request: &str,
    ) -> Result<(u8, Option<String>), Unavailable> {
        let own = slots::of::<Ticket>(&self.0, KIND, person);
        let taken = own.taken_slots().await?;
        let (mut free, mut least_needed) = (None, (true, u64::MAX, 0, None));
        for slot in secret::decode(request)
            .into_iter()
            .flatten()
            .take(SLOTS_TRIED)
        {
            let found = match taken.contains(&slot.to_string()) {
                true => own.get(&slot.to_string()).await?,
                false => None,
            };
            match found {
                None => free = free.or(Some(slot)),
                Some(ticket) if request_digest(&ticket.approval) == request => {
                    return Ok((slot, None));
                }
                Some(ticket) => {
                    let is_under_way = matches!(ticket.stage(), Stage::Open | Stage::Allowed);
                    let its = Some(request_digest(&ticket.approval));
                    least_needed = least_needed.min((is_under_way, ticket.made_at, slot, its));
                }
            }
        }
        let (.., slot, replaced) = least_needed;
        Ok(free.map_or((slot, replaced), |slot| (slot, None)))
    }

    pub(crate) async fn by_form(&self, form: &str) -> Result<Option<FoundTicket>, Unavailable> {
        self.find(form, Ticket::has_form).await
    }

    pub(crate) async fn by_code(&self, code: &str) -> Result<Option<FoundTicket>, Unavailable> {
        self.find(code, Ticket::has_code).await
    }

    async fn find(
        &self,
        secret: &str,
        has: fn(&Ticket, &str) -> bool,
    ) -> Result<Option<FoundTicket>, Unavailable> {
        let Some(id) = slots::record_id_in(secret) else {
            return Ok(None);
        };
        let ticket = self
            .all()
            .get(id)
            .await?
            .filter(|ticket| has(ticket, secret));
        let secret = secret.to_owned();
        Ok(ticket.map(|ticket| FoundTicket { secret, ticket }))
    }

    /// Allows the request with this access, or declines it with `None`. Gives the ticket as it is
    /// then, and whether this was its first answer. No later one changes it.
    pub(crate) async fn answer(
        &self,
        found: &FoundTicket,
        access: Option<GrantedScopes>,
    ) -> Result<Option<(Ticket, bool)>, Unavailable> {
        let form = &found.secret;
        let answer = |now: Option<Ticket>| match now.filter(|now| now.has_form(form)) {
            Some(mut ticket) if ticket.stage() == Stage::Open => {
                ticket.use_form(form);
                match access.clone() {
                    Some(access) => ticket.allow(form, access),
                    None => ticket.end(Stage::Declined),
                }
                (save(&ticket), Some((ticket, true)))
            }
            other => (Change::Keep, other.map(|ticket| (ticket, false))),
        };
        self.all().update(found.record_id(), answer).await
    }

    /// Spends a code, and says whether this call was the one that did.
    pub(crate) async fn redeem(&self, found: &FoundTicket) -> Result<bool, Unavailable> {
        let redeem = |now: Option<Ticket>| match now.filter(|now| now.has_code(&found.secret)) {
            Some(mut ticket) => {
                ticket.end(Stage::Redeemed);
                (save(&ticket), true)
            }
            None => (Change::Keep, false),
        };
        self.all().update(found.record_id(), redeem).await
    }

    /// Drops a code that is to give no grant.
    pub(crate) async fn close(&self, found: &FoundTicket) -> Result<bool, Unavailable> {
        let is_same = |now: &Ticket| now.has_code(&found.secret);
        self.all().remove_if(found.record_id(), is_same).await
    }

    /// Drops those of the user's tickets that `is_chosen` picks.
    pub(crate) async fn close_all(
        &self,
        person: &Identity,
        is_chosen: impl Fn(&Approval) -> bool,
    ) -> Result<(), Unavailable> {
        let own = slots::of::<Ticket>(&self.0, KIND, person);
        own.clear_slots(|ticket| is_chosen(&ticket.approval)).await
    }
}
