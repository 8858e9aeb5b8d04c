use std::any::Any;
use std::time::Duration;

use super::StoreFuture;

/// Counts each principal's requests and running work over all instances. `mcp-axum-redis`
/// implements it.
///
/// It is asked only about work that the instance's own count allows. After an error that count
/// decides alone, so an implementation should fail at once while it is down.
pub trait SharedQuotas: Send + Sync + 'static {
    /// Grants all of the demand, or takes nothing.
    fn admit<'a>(&'a self, demand: &'a Demand) -> StoreFuture<'a, Admission>;
}

/// What one request needs of its principal's quotas.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Demand {
    /// A digest of the principal, or of a tenant that has limits of its own, as 64 hex digits.
    pub principal: String,
    /// The place that it holds while it runs.
    pub place: Option<Place>,
    /// Its cost against the principal's rate.
    pub rate: Option<Rate>,
}

/// One of a principal's places for running work.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Place {
    /// The name of the limit, such as `calls_per_principal`.
    pub limit: &'static str,
    /// How many there are.
    pub most: usize,
}

/// A charge to a bucket of tokens. A bucket that has one token pays all of it, and goes into debt.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Rate {
    /// The tokens that the bucket gains each second.
    pub per_second: u32,
    /// The tokens of a full bucket.
    pub burst: u32,
    /// The tokens to take.
    pub cost: u32,
}

/// The answer to a [`Demand`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Admission {
    /// The work may start. This value is dropped when it ends, which must free its place.
    Granted(Box<dyn Any + Send + Sync>),
    /// All places are taken.
    Full,
    /// The bucket has a token again after this long.
    TooFast(Duration),
}
