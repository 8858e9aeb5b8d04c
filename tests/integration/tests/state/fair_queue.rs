//! Callers share the store's transactions.

use std::time::Duration;

use futures_util::future::join_all;
use mcp_axum::store::{
    Capacity, MemoryStore, OpenTransaction, Store, StoreFuture, Transaction, Write,
};
use mcp_axum::{Mcp, McpRouter, Tool};
use serde_json::json;
use tokio::time::{Instant, timeout};

use crate::support::{STRANGERS, builder, client, client_as, wait};

#[derive(Clone)]
struct Seats(MemoryStore, usize);

impl Store for Seats {
    forward!(self => self.0; get, write, count, keys);

    fn begin(&self) -> StoreFuture<'_, Option<Box<dyn Transaction>>> {
        Box::pin(async { Ok(Some(Box::new(self.clone()) as Box<dyn Transaction>)) })
    }

    fn capacity(&self) -> Capacity {
        Capacity::default().transactions(self.1, Duration::from_secs(10))
    }
}

impl Transaction for Seats {
    fn write<'a>(&'a mut self, write: &'a Write) -> StoreFuture<'a, bool> {
        self.0.write(write)
    }

    fn commit(self: Box<Self>) -> StoreFuture<'static, ()> {
        Box::pin(async { Ok(()) })
    }
}

fn endpoint(seats: usize) -> Mcp {
    let slow = async |_held: OpenTransaction<Seats>| wait(1.0).await;
    let quick = async |_: OpenTransaction<Seats>| "done";
    let router = McpRouter::new()
        .tool(Tool::new("slow", "", slow))
        .tool(Tool::new("quick", "", quick));
    let store = Seats(MemoryStore::new(), seats);
    builder().store(store).build(router).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_quiet_caller_waits_for_at_most_one_transaction() {
    // With enough seats, some are kept free.
    for (seats, longest_wait, served) in [(1, 1.0, 10), (3, 1.0, 30), (12, 0.0, 110)] {
        let mcp = endpoint(seats);
        let (greedy, quiet) = (client(&mcp), client_as(&mcp, STRANGERS[0]));
        let flood = join_all((0..128).map(|_| greedy.call("slow", json!({}))));
        let beside = async {
            for _ in 0..8 {
                wait(0.25).await;
                let asked = Instant::now();
                assert_eq!(quiet.call("quick", json!({})).await.text(), "done");
                assert!(
                    asked.elapsed().as_secs_f64() <= longest_wait,
                    "{seats} seats"
                );
            }
        };
        let (replies, ()) = tokio::join!(flood, beside);

        let (refused, done): (Vec<_>, Vec<_>) =
            (replies.iter()).partition(|reply| reply.message().get("error").is_some());
        assert!(
            (served..=served + seats).contains(&done.len()),
            "{}",
            done.len()
        );
        assert!(
            refused
                .iter()
                .all(|reply| reply.error()["data"]["retry"]["safe"] == true)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn callers_who_leave_the_queue_take_no_seat_with_them() {
    let client = client(&endpoint(1));
    let leaving = join_all((0..100).map(|_| client.call("slow", json!({}))));
    assert!(timeout(Duration::from_millis(1500), leaving).await.is_err());

    let next = timeout(Duration::from_millis(10), client.call("quick", json!({})));
    assert_eq!(next.await.unwrap().text(), "done");
}
