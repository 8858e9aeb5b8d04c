//! Takes a connection from bb8, and closes one whose check is cut short.
//!
//! bb8 checks a connection as it hands it out, and puts it back if that future is dropped. One that
//! has died without a word never answers, so it would keep its place for ever. diesel-async has one
//! way to say that such a connection is broken: it says so of any that is dropped while a thread
//! unwinds. bb8 gives no access to the connection until the check has passed.
//!
//! Under `panic = "abort"` nothing unwinds here, and the connection goes back to the pool.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use diesel_async::AsyncPgConnection;
use diesel_async::pooled_connection::bb8::{Pool, RunError};
use tokio::time::timeout;

use crate::connection::Bb8Connection;

pub(crate) async fn get(pool: &Pool<AsyncPgConnection>) -> Result<Bb8Connection, RunError> {
    // At the pool's own time limit, it is bb8 that drops the check.
    let limit = pool.config().connection_timeout / 10 * 9;
    let mut getting = DropAsBroken(None);
    let got = timeout(limit, getting.0.insert(Box::pin(pool.get_owned()))).await;
    let got = got.map_err(|_| RunError::TimedOut)?;
    getting.0 = None;
    got
}

struct DropAsBroken<T>(Option<T>);

impl<T> Drop for DropAsBroken<T> {
    fn drop(&mut self) {
        if cfg!(panic = "unwind")
            && !std::thread::panicking()
            && let Some(held) = self.0.take()
        {
            // Unlike `panic!`, this runs no hook and prints nothing.
            let _ = catch_unwind(AssertUnwindSafe(move || {
                let _held = held;
                resume_unwind(Box::new(()))
            }));
        }
    }
}
