use std::time::Duration;

use mcp_axum::store::MemoryStore;
use mcp_axum::{Error, Handle, Handles, Mcp, McpBuilder, McpRouter, Principal, SealingKey};
use serde::{Deserialize, Serialize};

use crate::support::{Connection, builder, keyless, wait};

macro_rules! handle {
    ($name:ident, $purpose:literal, $lifetime:expr) => {
        #[derive(Debug, PartialEq, Serialize, Deserialize)]
        struct $name(u32);

        impl Handle for $name {
            const PURPOSE: &'static str = $purpose;
            const LIFETIME: Duration = $lifetime;
        }
    };
}

handle!(Quote, "quote", Duration::from_secs(600));
handle!(BriefQuote, "quote", Duration::ZERO);
handle!(Cart, "cart", Duration::from_secs(600));

fn handles_of(builder: McpBuilder, subject: &str, tenant: &str) -> Handles {
    builder.build(McpRouter::new()).unwrap().handles(Some(
        &Principal::builder("tests", subject).tenant(tenant).build(),
    ))
}

fn owner(builder: McpBuilder) -> Handles {
    handles_of(builder, "u1", "acme")
}

#[track_caller]
fn assert_refused_alike(results: &[Result<Quote, Error>]) {
    for (place, result) in results.iter().enumerate() {
        let refusal = result
            .as_ref()
            .map_err(|error| (error.status().as_u16(), error.message()));
        assert_eq!(
            refusal,
            Err((
                400,
                "This quote handle is not valid, or is no longer valid. Get a new one."
            )),
            "case {place}"
        );
    }
}

#[tokio::test]
async fn a_sealed_handle_opens_only_as_it_was_made() {
    let handles = owner(builder());
    let (plain, versioned) = (
        handles.seal(&Quote(5)).unwrap(),
        handles.for_resource("order 1", 3).seal(&Quote(6)).unwrap(),
    );
    assert_eq!(
        owner(builder())
            .open::<Quote>(&format!(" {plain}\n"))
            .unwrap(),
        Quote(5)
    );
    assert_eq!(
        handles
            .for_resource("order 1", 3)
            .open::<Quote>(&versioned)
            .unwrap(),
        Quote(6)
    );

    let mut refusals = vec![
        handles.open(""),
        handles.open(&handles.seal(&BriefQuote(5)).unwrap()),
        handles.open(&handles.seal(&Cart(5)).unwrap()),
        handles.open(&versioned),
        handles.for_resource("order 1", 4).open(&versioned),
        handles.for_resource("order 2", 3).open(&versioned),
        handles_of(builder(), "u2", "acme").open(&plain),
        handles_of(builder(), "u1", "globex").open(&plain),
    ];
    for place in 0..plain.len() {
        let other = if plain.as_bytes()[place] == b'A' {
            'B'
        } else {
            'A'
        };
        refusals.push(handles.open(&format!(
            "{}{other}{}",
            &plain[..place],
            &plain[place + 1..]
        )));
    }
    assert_refused_alike(&refusals);
}

#[tokio::test(start_paused = true)]
async fn a_stored_handle_can_be_used_once_revoked_and_expire() {
    let store = MemoryStore::new();
    let instance = || builder().store(Connection::to(&store));
    let (one, other) = (owner(instance()), owner(instance()));
    let (taken, revoked, expired) = (
        one.store(&Quote(1)).await.unwrap(),
        one.store(&Quote(2)).await.unwrap(),
        one.store(&Quote(3)).await.unwrap(),
    );
    let mut refusals = vec![
        handles_of(instance(), "u2", "acme").take(&taken).await,
        handles_of(instance(), "u1", "globex").take(&taken).await,
        one.for_resource("order", 1).take(&taken).await,
        one.take(&one.store(&Cart(1)).await.unwrap()).await,
        one.take("forged \u{0} é").await,
    ];
    assert_eq!(other.get::<Quote>(&taken).await.unwrap(), Quote(1));

    let (first, second) = tokio::join!(one.take::<Quote>(&taken), other.take::<Quote>(&taken));
    let (won, lost): (Vec<_>, Vec<_>) = [first, second].into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 1);
    refusals.extend(lost);

    other.revoke::<Quote>(&revoked).await.unwrap();
    refusals.push(one.get(&revoked).await);
    wait(601.0).await;
    refusals.push(one.get(&expired).await);
    assert_refused_alike(&refusals);
}

#[tokio::test]
async fn keys_rotate_without_breaking_handles() {
    let (old, new) = ([1; 32], [2; 32]);
    let before = owner(keyless().sealing_key(old).accept_sealing_key(new));
    let after = owner(keyless().sealing_key(new).accept_sealing_key(old));
    let sealed_before = before.seal(&Quote(1)).unwrap();
    assert_eq!(after.open::<Quote>(&sealed_before).unwrap(), Quote(1));
    assert_eq!(
        before
            .open::<Quote>(&after.seal(&Quote(2)).unwrap())
            .unwrap(),
        Quote(2)
    );
    assert_refused_alike(&[owner(keyless().sealing_key(new)).open(&sealed_before)]);
}

#[tokio::test]
async fn a_key_parses_from_hex_and_is_never_printed() {
    let key: SealingKey = format!(" {}\n", "Ab".repeat(32)).parse().unwrap();
    assert_eq!(format!("{key:?}"), "SealingKey { .. }");
    let sealed = owner(keyless().sealing_key(key)).seal(&Quote(1)).unwrap();
    assert!(
        owner(keyless().sealing_key([0xab; 32]))
            .open::<Quote>(&sealed)
            .is_ok()
    );

    let error = "abcdef".parse::<SealingKey>().unwrap_err().to_string();
    assert!(
        error.contains("64 hex digits") && !error.contains("abcdef"),
        "{error}"
    );
}

#[test]
fn a_shared_store_needs_a_shared_key() {
    let built = Mcp::builder("state", "1")
        .store(Connection::to(&MemoryStore::new()))
        .build(McpRouter::new());
    assert!(built.unwrap_err().to_string().contains("`sealing_key`"));
}
