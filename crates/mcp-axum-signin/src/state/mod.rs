//! What is kept in the store. Nothing there lets its reader sign in: secrets are digests, and keys
//! are public. A request from someone who has not logged in writes nothing.

mod assertions;
mod chain;
mod grants;
mod records;
mod tickets;

pub(crate) use assertions::spend_assertion;
pub(crate) use chain::{Chain, RefreshToken, Turn};
pub(crate) use grants::{Grant, Grants, Label};
pub(crate) use records::{ATTEMPTS, Records, Stored, contended};
pub(crate) use tickets::{Approval, ReplyTo, Tickets};
