#[path = "shared.rs"]
mod shared;

use axum_login::{self as base, AuthSession, AuthnBackend};
use session_memory::MemoryStore;

pub use self::shared::AxumLogin;

async fn logged_in<B: AuthnBackend>(auth: AuthSession<B>) -> Option<B::User> {
    auth.user().await
}
