//! The rules of records.

use std::time::Duration;

use futures_util::future::join_all;

use super::in_time;
use crate::store::{Store, Write};
use crate::util::hex;

const HOUR: Duration = Duration::from_secs(3600);

/// Checks a store, under keys that no other run uses. It takes about two seconds.
///
/// # Panics
///
/// When the store breaks a rule, fails, or hangs.
pub async fn check_store(store: &dyn Store) {
    let run = hex::encode(crate::util::digest::random::<8>());
    let probe = |name: &str| Probe {
        store,
        key: format!("contract:{run}:{name}"),
    };
    in_time(
        "the check of versions",
        compares_before_it_writes(probe("versions")),
    )
    .await;
    in_time(
        "the check of a race",
        has_one_winner_in_a_race(probe("race")),
    )
    .await;
    in_time(
        "the check of expiry",
        forgets_expired_records(probe("expiry")),
    )
    .await;
    in_time(
        "the check of counts",
        counts_by_literal_prefix(probe("count")),
    )
    .await;
    in_time(
        "the check of transactions",
        commits_or_rolls_back(probe("transaction")),
    )
    .await;
    in_time(
        "the check of batches",
        writes_and_reads_many(probe("batch")),
    )
    .await;
}

struct Probe<'a> {
    store: &'a dyn Store,
    key: String,
}

impl Probe<'_> {
    fn put(&self, expected: Option<i64>, value: &[u8]) -> Write {
        Write::put(&self.key, expected, value.to_vec(), HOUR)
    }

    async fn applies(&self, write: &Write) -> bool {
        self.store.write(write).await.expect("write")
    }

    async fn value(&self) -> Option<Vec<u8>> {
        self.store
            .get(&self.key)
            .await
            .expect("get")
            .map(|record| record.value)
    }
}

async fn compares_before_it_writes(probe: Probe<'_>) {
    assert!(
        !probe.applies(&probe.put(Some(1), b"")).await,
        "an absent record has no version"
    );
    let bytes: Vec<u8> = (0..=255).collect();
    let first = probe.put(None, &bytes);
    assert!(
        probe.applies(&first).await,
        "an absent record can be created"
    );
    let stored = probe.store.get(&probe.key).await.expect("get");
    assert_eq!(
        stored.as_ref(),
        first.new.as_ref().map(|(record, _)| record),
        "value and version are kept"
    );
    assert!(
        !probe.applies(&probe.put(None, b"")).await,
        "a present record cannot be created"
    );

    let second = probe.put(first.version(), b"");
    assert!(probe.applies(&second).await, "the current version replaces");
    assert!(
        !probe.applies(&probe.put(first.version(), b"stale")).await,
        "a stale version does not replace"
    );
    let delete = |write: &Write| Write::delete(&probe.key, write.version().unwrap_or_default());
    assert!(
        !probe.applies(&delete(&first)).await,
        "a stale version does not delete"
    );
    assert_eq!(probe.value().await, Some(Vec::new()));
    assert!(
        probe.applies(&delete(&second)).await,
        "the current version deletes"
    );
    assert_eq!(probe.value().await, None);
}

async fn has_one_winner_in_a_race(probe: Probe<'_>) {
    let mut expected = None;
    for _ in 0..2 {
        let writes: Vec<_> = (0..16).map(|n| probe.put(expected, &[n])).collect();
        let applied = join_all(writes.iter().map(|write| probe.applies(write))).await;
        let winners: Vec<_> = writes
            .iter()
            .zip(applied)
            .filter(|(_, applied)| *applied)
            .collect();
        assert_eq!(winners.len(), 1, "one of several writers wins");
        expected = winners[0].0.version();
    }
}

async fn forgets_expired_records(probe: Probe<'_>) {
    let brief = Write::put(
        &probe.key,
        None,
        b"brief".to_vec(),
        Duration::from_millis(500),
    );
    assert!(probe.applies(&brief).await);
    tokio::time::sleep(Duration::from_millis(1500)).await;
    assert_eq!(probe.value().await, None, "an expired record is not read");
    assert_eq!(
        probe.store.count(&probe.key).await.expect("count"),
        0,
        "an expired record is not counted"
    );
    let keys = probe.store.keys(&probe.key, "", 1).await;
    assert_eq!(
        keys.expect("keys").len(),
        0,
        "an expired record is not listed"
    );
    assert!(
        !probe.applies(&probe.put(brief.version(), b"")).await,
        "an expired record has no version"
    );
    assert!(
        probe.applies(&probe.put(None, b"new")).await,
        "an expired record can be created again"
    );
}

async fn counts_by_literal_prefix(probe: Probe<'_>) {
    for suffix in ["a_%1", "a_%2", "ab%3", "a_x4", "A_%5"] {
        assert!(
            probe
                .applies(&Write::put(
                    format!("{}{suffix}", probe.key),
                    None,
                    Vec::new(),
                    HOUR
                ))
                .await
        );
    }
    let count = probe
        .store
        .count(&format!("{}a_%", probe.key))
        .await
        .expect("count");
    assert_eq!(count, 2, "a prefix has no wildcards, and its case matters");

    let (key, store) = (&probe.key, probe.store);
    let all = store.keys(key, "", 10).await.expect("keys");
    let in_order = ["A_%5", "a_%1", "a_%2", "a_x4", "ab%3"].map(|suffix| format!("{key}{suffix}"));
    assert_eq!(all, in_order, "keys are in the order of their bytes");
    let page = store.keys(key, &in_order[1], 2).await.expect("keys");
    assert_eq!(
        page,
        in_order[2..4],
        "a page starts after a key, and has a limit"
    );
}

async fn commits_or_rolls_back(probe: Probe<'_>) {
    for commit in [false, true] {
        let Some(mut transaction) = probe.store.begin().await.expect("begin") else {
            return;
        };
        let first = probe.put(None, b"first");
        // A rollback by drop may still be on its way to the database.
        for attempt in 1.. {
            if transaction.write(&first).await.expect("write") {
                break;
            }
            assert!(attempt < 100, "a rolled-back key is free");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        assert!(
            transaction
                .write(&probe.put(first.version(), b"second"))
                .await
                .expect("write"),
            "a transaction sees its own writes"
        );
        assert_eq!(
            probe.value().await,
            None,
            "others see nothing before the commit"
        );
        if commit {
            transaction.commit().await.expect("commit");
        } else {
            drop(transaction);
        }
        assert_eq!(probe.value().await, commit.then(|| b"second".to_vec()));
    }
}

async fn writes_and_reads_many(Probe { store, key: prefix }: Probe<'_>) {
    let key = |at: u8| format!("{prefix}:{at:03}");
    let put = |at| Write::put(key(at), None, vec![at], HOUR);
    let read = async |after: &str, limit| {
        let records = store.records(&prefix, after, limit).await.expect("records");
        records
            .into_iter()
            .map(|(key, record)| (key, record.value))
            .collect::<Vec<_>>()
    };
    let apply = async |writes: &[Write]| store.write_all(writes).await.expect("write_all");
    let puts: Vec<_> = (0..150).map(put).collect();
    assert!(apply(&puts).await, "new keys must be written together");
    let wanted: Vec<_> = (8..10).map(|at| (key(at), vec![at])).collect();
    assert_eq!(
        read(&key(7), 2).await,
        wanted,
        "`records` must page as `keys` does"
    );

    assert!(
        !apply(&[put(200), put(5)]).await,
        "a key that is taken must fail the batch"
    );
    let is_atomic = store.begin().await.expect("begin").is_some();
    if is_atomic {
        assert_eq!(
            read(&key(149), 1).await,
            [],
            "a batch that fails must write nothing"
        );
    }
    let delete =
        |put: &Write, off_by: i64| Write::delete(&put.key, put.version().unwrap_or(0) ^ off_by);
    assert!(
        !apply(&[delete(&puts[0], 1), delete(&puts[1], 0)]).await,
        "a stale version must fail the batch"
    );
    let mut changes: Vec<_> = puts[1..].iter().map(|put| delete(put, 0)).collect();
    changes.push(Write::put(key(0), puts[0].version(), vec![9], HOUR));
    assert!(
        apply(&changes).await,
        "deletes and an update must apply together"
    );
    let left = read("", 150).await;
    assert_eq!(left[0], (key(0), vec![9]));
    assert!(left[1..].iter().all(|(found, _)| *found == key(200)));
}
