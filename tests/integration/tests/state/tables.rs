//! Typed tables, as a plugin uses them.

use std::time::Duration;

use mcp_axum::store::{MemoryStore, Row, Store, Table};

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn an_overwrite_lands_whatever_version_it_guessed() {
    let store = MemoryStore::new();
    let table = Table::<u32>::new(&store, "n:");
    for (guess, value) in [(Some(7), 1), (None, 2), (Some(7), 3)] {
        let json = value.to_string().into_bytes();
        let version = table.overwrite("a", guess, json, HOUR).await.unwrap();
        let row = table.get("a").await.unwrap().unwrap();
        assert_eq!((row.value, row.version), (value, version));
    }
}

#[tokio::test]
async fn an_update_that_waits_is_tried_again_from_the_winners_value() {
    let store = &MemoryStore::new();
    let table = Table::<u32>::new(store, "n:");
    let add = |found: Option<Row<u32>>| async move {
        tokio::task::yield_now().await;
        let (count, version) = found.map(|row| (row.value, row.version)).unzip();
        let count = count.unwrap_or(0) + 1;
        let write = table.put("a", version, &count, HOUR)?;
        Ok(store.write(&write).await?.then_some(count))
    };
    let all = (0..5).map(|_| table.update_with("a", add));
    let mut counts = futures_util::future::try_join_all(all).await.unwrap();
    counts.sort_unstable();
    assert_eq!(counts, [1, 2, 3, 4, 5]);
}
