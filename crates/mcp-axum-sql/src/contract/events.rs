//! The log of events.

use mcp_axum::store::journal::{Entry, Journal, Page, Query};
use mcp_axum::store::{Store, Transaction};

use super::begin;
use crate::SqlStore;

fn entry(stream: &str, id: &str, at_ms: u64) -> Entry {
    let (stream, id) = (stream.to_owned(), id.to_owned());
    let data = r#"{"text":"'é; -- $1 \\"}"#.to_owned();
    Entry {
        position: 0,
        stream,
        id,
        at_ms,
        data,
    }
}

async fn read(log: &dyn Journal, streams: Option<[&str; 2]>) -> Page {
    assert!(!log.number().await.expect("number").is_behind);
    let query = Query {
        streams,
        after: 0,
        since_ms: 0,
        limit: 10,
    };
    log.read(query).await.expect("read")
}

fn ids(page: &Page) -> Vec<&str> {
    page.entries.iter().map(|entry| entry.id.as_str()).collect()
}

pub(super) async fn check(store: &SqlStore) {
    let log = &*store.journal().expect("every SQL store has one");
    for (id, commits) in [("rolled back", false), ("committed", true)] {
        let (mut transaction, entry) = (begin(store).await, entry("a", id, 1));
        log.append_in((&mut *transaction).into(), &entry)
            .await
            .expect("append");
        if commits {
            transaction.commit().await.expect("commit");
        }
    }
    for (stream, id) in [("b", "other"), ("a", "second"), ("a", "third")] {
        log.append(&entry(stream, id, 5)).await.expect("append");
    }
    let all = read(log, None).await;
    assert_eq!(ids(&all), ["committed", "other", "second", "third"]);
    assert_eq!(
        all.entries[0].data,
        entry("", "", 0).data,
        "text is unchanged"
    );
    assert_eq!(all.head.position, all.entries[3].position);
    assert_eq!(ids(&read(log, Some(["b", "c"])).await), ["other"]);

    log.prune(2, 1).await.expect("prune");
    let pruned = read(log, Some(["a", "b"])).await;
    assert_eq!(ids(&pruned), ["other", "third"]);
    assert_eq!(pruned.dropped, all.entries[2].position);
}
