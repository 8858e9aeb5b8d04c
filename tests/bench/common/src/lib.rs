//! What the floor and the peers share.

use axum::Router;
use axum::serve::ListenerExt;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct Echo {
    pub text: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Sleep {
    pub ms: u64,
}

/// The number of tools besides `echo`, `echo_later` and `sleep`, from the second argument.
pub fn filler_count() -> usize {
    std::env::args()
        .nth(2)
        .and_then(|count| count.parse().ok())
        .expect("the second argument is a number of tools")
}

/// Serves at the address in the first argument, with `TCP_NODELAY`.
pub async fn serve(app: Router) -> std::io::Result<()> {
    let address = std::env::args()
        .nth(1)
        .expect("the first argument is an address");
    let listener = tokio::net::TcpListener::bind(address)
        .await?
        .tap_io(|socket| {
            socket
                .set_nodelay(true)
                .expect("a new socket takes TCP_NODELAY")
        });
    // Without this, `axum::serve` builds the routes again for each connection.
    axum::serve(listener, app.with_state::<()>(()).into_make_service()).await
}
