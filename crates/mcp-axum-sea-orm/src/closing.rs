//! Closes the connection of a transaction that is dropped.
//!
//! SeaORM has no way to close one. It hands the connection to a task that waits, with no time
//! limit, for the server to answer a ping. If that task is dropped instead, the connection is
//! closed and its place in the pool is free.

use std::pin::Pin;

/// Holds a transaction, or a future that has one.
#[derive(Debug)]
pub(crate) struct Closing<T>(pub(crate) Option<T>);

impl<T> Drop for Closing<T> {
    fn drop(&mut self) {
        let Some(held) = self.0.take() else { return };
        if let Ok(never_runs) = tokio::runtime::Builder::new_current_thread().build() {
            let entered = never_runs.enter();
            drop(held);
            drop(entered);
            never_runs.shutdown_background();
        }
    }
}

/// Runs a future that begins or ends a transaction.
pub(crate) async fn or_close<F: Future>(future: F) -> F::Output {
    let mut held: Closing<Pin<Box<F>>> = Closing(None);
    let output = held.0.insert(Box::pin(future)).await;
    held.0 = None;
    output
}
