//! What is kept in the store. Nothing there lets its reader sign in: secrets are digests, and keys
//! are public. A request from someone who has not logged in writes nothing.

mod assertions;
mod grant;
mod grants;
mod records;
mod refresh_tokens;
mod slots;
mod ticket;
mod tickets;
mod visits;

pub(crate) use assertions::spend_once;
pub(crate) use grant::{ClientLabel, Grant, REGISTERED};
pub(crate) use grants::GrantStore;
pub(crate) use records::{RecordStore, Records};
pub(crate) use refresh_tokens::{RefreshOutcome, RefreshToken, RefreshTokens};
pub(crate) use ticket::{Approval, RedirectTarget, Stage, Ticket};
pub(crate) use tickets::{FoundTicket, TicketStore};
pub(crate) use visits::{ARRIVAL_TIME, Arrival, VISIT_TIME, VisitStore};
