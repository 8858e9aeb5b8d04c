//! Checks that every [`Store`] and [`Bus`](super::Bus) must pass. Call them from a test.

mod bus;
mod records;

use std::time::Duration;

pub use bus::check_bus;
use futures_util::StreamExt;
pub use records::check_store;

use super::{Store, Write};
use crate::util::hex;

/// Longer than this is a hang.
const PATIENCE: Duration = Duration::from_secs(60);

async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    let ended = tokio::time::timeout(PATIENCE, work).await;
    ended.unwrap_or_else(|_| panic!("{what} hangs: it has not ended in {PATIENCE:?}"))
}

/// Checks a store and its bus through an outage, which `sever` starts. The hardest one drops
/// packets and leaves the connections open.
///
/// # Panics
///
/// When a method hangs or claims a success, or a subscriber's stream does not end.
pub async fn check_outage(store: &dyn Store, sever: impl AsyncFnOnce()) {
    let key = format!(
        "contract:{}:outage",
        hex::encode(crate::util::digest::random::<8>())
    );
    let (write, bus) = (Write::put(&key, None, Vec::new(), PATIENCE), store.bus());
    let transaction = in_time("`begin`", store.begin()).await.expect("begin");
    let messages = match &bus {
        Some(bus) => Some(
            in_time("`subscribe`", bus.subscribe())
                .await
                .expect("subscribe"),
        ),
        None => None,
    };
    sever().await;

    let of_bus = async {
        let Some((bus, messages)) = bus.zip(messages) else {
            return;
        };
        tokio::join!(
            fails("`publish`", bus.publish("lost")),
            fails("`subscribe`", bus.subscribe()),
            in_time("a stream that may have missed a message", messages.count()),
        );
    };
    let of_transaction = async {
        let Some(mut transaction) = transaction else {
            return;
        };
        fails("a transaction's `write`", transaction.write(&write)).await;
        tokio::join!(
            fails("`commit`", transaction.commit()),
            fails("`begin`", store.begin())
        );
    };
    tokio::join!(
        fails("`get`", store.get(&key)),
        fails("`write`", store.write(&write)),
        fails("`count`", store.count(&key)),
        fails("`keys`", store.keys(&key, "", 1)),
        of_bus,
        of_transaction,
    );
}

async fn fails<T, E>(method: &str, call: impl Future<Output = Result<T, E>>) {
    assert!(
        in_time(method, call).await.is_err(),
        "{method} must fail in an outage"
    );
}
