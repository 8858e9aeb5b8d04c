//! The same, for axum-login 0.18.

#[path = "shared.rs"]
mod shared;

use axum_login_0_18::{self as base, AuthSession, AuthnBackend};
use session_memory_0_14::MemoryStore;

pub use self::shared::AxumLogin;

async fn logged_in<B: AuthnBackend>(auth: AuthSession<B>) -> Option<B::User> {
    auth.user
}
