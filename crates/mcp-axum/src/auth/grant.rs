use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::VerifyError;

type CheckFn = dyn Fn() -> BoxFuture<'static, Result<bool, VerifyError>> + Send + Sync;

/// Tells whether the access behind a token still exists, so that streams and webhooks end with it.
///
/// While any of them is open, an instance runs one check for each grant every 3 seconds. `false`
/// ends them. After an error streams go on, and webhook deliveries wait for an answer. Grants that
/// have only idle webhooks share ten checks a second, and are checked before each next delivery.
///
/// ```
/// use mcp_axum::auth::{GrantCheck, Principal};
/// # async fn key_exists(_: u64) -> Result<bool, mcp_axum::auth::VerifyError> { Ok(true) }
///
/// let key_id = 7;
/// let check = GrantCheck::new(key_id.to_string(), move || key_exists(key_id));
/// let who = Principal::builder("api-keys", "ann").build().with_grant(check);
/// ```
#[derive(Clone)]
pub struct GrantCheck(Arc<Shared>);

struct Shared {
    id: String,
    check: AssertUnwindSafe<Box<CheckFn>>,
}

impl GrantCheck {
    /// `id` tells this grant from the others of the same principal.
    pub fn new<F>(id: impl Into<String>, is_active: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<bool, VerifyError>> + Send + 'static,
    {
        let check: Box<CheckFn> = Box::new(move || is_active().boxed());
        Self(Arc::new(Shared {
            id: id.into(),
            check: AssertUnwindSafe(check),
        }))
    }

    /// Runs the check.
    pub async fn is_active(&self) -> Result<bool, VerifyError> {
        (*self.0.check)().await
    }

    pub(crate) fn id(&self) -> &str {
        &self.0.id
    }
}

impl fmt::Debug for GrantCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GrantCheck").finish_non_exhaustive()
    }
}
