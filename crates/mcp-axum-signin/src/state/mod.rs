//! What is kept in the store. Nothing there lets its reader sign in: secrets are digests, and keys
//! are public. A request from someone who has not logged in writes nothing.

mod assertions;
mod grants;
mod records;
mod refresh_tokens;
mod tickets;

pub(crate) use assertions::spend_assertion;
pub(crate) use grants::{ClientLabel, Grant, GrantStore};
pub(crate) use records::{ATTEMPTS, RecordStore, Versioned, contended};
pub(crate) use refresh_tokens::{RefreshOutcome, RefreshToken, RefreshTokens};
pub(crate) use tickets::{Approval, RedirectTarget, TicketStore};
