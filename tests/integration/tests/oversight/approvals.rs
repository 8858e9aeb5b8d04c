use std::time::Duration;

use axum::routing::post;
use axum::{Json, Router};
use futures_util::future::join_all;
use mcp_axum::route::{App, Route};
use mcp_axum::store::MemoryStore;
use mcp_axum::{Limits, Mcp, McpRouter, Principal, TaskSupport, Tool};
use serde_json::json;

use crate::support::*;

fn one(tool: Tool) -> McpRouter {
    McpRouter::new().tool(tool.needs_approval())
}

#[tokio::test]
async fn it_covers_one_call_of_that_principal_tool_and_arguments() {
    let app = App::new(Router::new().route("/", post(deposit)));
    let route = Tool::route("t", "", &app, Route::post("/").json::<Deposit>()).idempotent();
    for tool in [depositing("t"), route] {
        let bank = Bank::new([
            tool.with_preview().needs_approval(),
            depositing("u").needs_approval(),
        ])
        .await;
        let url = link(
            &bank
                .call("t", json!({"amount": "5", "idempotency_key": "k"}))
                .await,
        );
        assert_eq!(link(&bank.call("t", of(5, "k")).await), url);
        assert_eq!(bank.amounts().await, [0; 0]);
        let page = bank.answer(&url, ADA, "allow").await.replace("&#34;", "'");
        assert!(
            page.contains("'amount': 5") && page.contains("'balance': 5"),
            "{page}"
        );

        for (token, tool, amount) in [
            (ADA, "t", 6),
            (ADA, "u", 5),
            ("bob/acme", "t", 5),
            ("ada/globex", "t", 5),
        ] {
            assert_ne!(
                link(&bank.client(token).call(tool, of(amount, "k")).await),
                url
            );
        }
        assert!(!bank.call("t", of(5, "k")).await.is_replay());
        assert!(bank.call("t", of(5, "k")).await.is_replay());
        link(&bank.call("t", of(5, "again")).await);
        assert_eq!(bank.amounts().await, [5]);
    }
}

#[tokio::test]
async fn of_calls_that_race_for_it_one_runs() {
    let runs = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let counted = runs.clone();
    let outside = move |_: Json<Deposit>| async move {
        counted
            .fetch_add(1, std::sync::atomic::Ordering::SeqCst)
            .to_string()
    };
    let tools = [
        depositing("keyed"),
        Tool::new("keyless", "", deposit),
        Tool::new("outside", "", outside),
        depositing("task").task(TaskSupport::WithFallback),
    ];
    let bank = Bank::new(tools.map(Tool::needs_approval)).await;
    for (tool, has_key) in [
        ("keyed", true),
        ("keyless", false),
        ("outside", false),
        ("task", true),
    ] {
        let arguments = |key: u32| {
            if has_key {
                of(5, &key.to_string())
            } else {
                json!({"amount": 5})
            }
        };
        bank.answer(&link(&bank.call(tool, arguments(0)).await), ADA, "allow")
            .await;
        let replies = join_all((0..8).map(|key| bank.call(tool, arguments(key)))).await;
        let ran: Vec<_> = (0..)
            .zip(&replies)
            .filter(|(_, it)| it.result()["isError"] != true)
            .collect();
        assert_eq!(ran.len(), 1, "{tool}: {replies:?}");
        if has_key {
            assert_eq!(
                bank.call(tool, arguments(ran[0].0)).await.text(),
                ran[0].1.text()
            );
        }
    }
    assert_eq!(bank.amounts().await, [5, 5, 5]);
    assert_eq!(runs.load(std::sync::atomic::Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_write_that_rolls_back_leaves_it_unused() {
    let bank = Bank::new([depositing("free"), depositing("t").needs_approval()]).await;
    bank.answer(&link(&bank.call("t", of(-5, "k")).await), ADA, "allow")
        .await;
    assert!(
        bank.call("t", of(-5, "k"))
            .await
            .tool_error()
            .contains("overdrawn")
    );
    bank.call("free", of(9, "k")).await;
    assert_eq!(bank.call("t", of(-5, "k")).await.structured()["balance"], 4);
}

#[tokio::test]
async fn a_rule_picks_calls_and_a_failed_preview_asks_nobody() {
    let tool = depositing("t")
        .with_preview()
        .needs_approval_if(|new: Deposit| new.amount > 100)
        .needs_approval_if(|new: Deposit| new.amount < -100);
    let bank = Bank::new([tool]).await;
    assert_eq!(
        bank.call("t", of(100, "a")).await.structured()["balance"],
        100
    );
    assert!(
        bank.call("t", of(-101, "b"))
            .await
            .tool_error()
            .contains("overdrawn")
    );
    assert_eq!(bank.records("approval:").await, 0);
    let url = link(
        &bank
            .call("t", json!({"amount": "101", "idempotency_key": "c"}))
            .await,
    );

    let page = bank.answer(&url, ADA, "deny").await;
    let (_, again) = bank
        .visit(&url, &[("cookie", ADA)], Some(form(&page, "allow")))
        .await;
    assert!(again.contains("Declined"), "the first answer stands");
    assert!(
        bank.call("t", of(101, "c"))
            .await
            .tool_error()
            .contains("declined")
    );
    assert_eq!(bank.amounts().await, [100]);
}

#[tokio::test]
async fn only_the_person_can_read_or_answer_the_page() {
    let bank = Bank::new([depositing("t").needs_approval()]).await;
    let arguments = json!({"amount": 5, "memo": "<b>\u{202e}", "idempotency_key": "k"});
    let url = link(&bank.call("t", arguments.clone()).await);
    let (_, page) = bank.visit(&url, &[("cookie", ADA)], None).await;
    assert!(page.contains(r"&#60;b&#62;\u{202e}"), "{page}");
    let good = form(&page, "allow");
    for (headers, status) in [
        (&[("cookie", "bob/acme")][..], 404),
        (&[("cookie", "ada/globex")], 404),
        (&[], 303),
        (&[("authorization", "Bearer opaque"), ("cookie", ADA)], 403),
    ] {
        for form in [None, Some(good.clone())] {
            let (found, page) = bank.visit(&url, headers, form).await;
            assert_eq!(
                (found.as_u16(), page.contains("amount")),
                (status, false),
                "{headers:?}"
            );
        }
    }
    for elsewhere in [
        ("origin", "https://evil.test"),
        ("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(
            bank.visit(&url, &[("cookie", ADA), elsewhere], Some(good.clone()))
                .await
                .0,
            403
        );
    }
    for forged in ["decision=allow", "ticket=&decision=allow"] {
        assert_eq!(
            bank.visit(&url, &[("cookie", ADA)], Some(forged.into()))
                .await
                .0,
            403
        );
    }
    let as_tool = App::new(bank.pages.clone()).pass_header("cookie");
    let peek = Tool::route(
        "peek",
        "",
        &as_tool,
        Route::get(url.strip_prefix(ORIGIN).unwrap()),
    );
    bank.mcp
        .catalogue()
        .add(McpRouter::new().tool(peek))
        .unwrap();
    let peeked = bank
        .client(ADA)
        .header("cookie", ADA)
        .call("peek", json!({}))
        .await;
    assert!(
        !peeked.message().to_string().contains("ticket"),
        "{peeked:?}"
    );
    link(&bank.call("t", arguments).await);
}

#[tokio::test]
async fn a_manager_has_a_list_and_answers_in_the_callers_place() {
    // The rule holds though only another clone was given it.
    let page = page();
    drop(
        page.clone()
            .approvers(async |viewer: Principal, _| viewer.subject() == "boss"),
    );
    let bank = Bank::with(Some(page), Limits::default(), one(depositing("t"))).await;
    let url = link(&bank.call("t", of(5, "k")).await);
    let (list, id) = (
        format!("{ORIGIN}/approvals"),
        url.rsplit('/').next().unwrap(),
    );
    for (person, may) in [("boss/acme", true), (ADA, false), ("boss/globex", false)] {
        assert_eq!(
            bank.visit(&list, &[("cookie", person)], None)
                .await
                .1
                .contains(id),
            may,
            "{person}"
        );
        assert_eq!(
            bank.visit(&url, &[("cookie", person)], None).await.0 == 200,
            may,
            "{person}"
        );
    }
    bank.answer(&url, "boss/acme", "allow").await;
    assert!(
        !bank
            .visit(&list, &[("cookie", "boss/acme")], None)
            .await
            .1
            .contains(id)
    );
    assert_eq!(bank.call("t", of(5, "k")).await.structured()["balance"], 5);
}

#[tokio::test]
async fn a_client_that_opens_urls_gets_the_result_in_one_call() {
    let bank = Bank::new([depositing("t").needs_approval()]).await;
    let client = bank
        .client(ADA)
        .capabilities(json!({"elicitation": {"url": {}}}));
    let asked = client.call("t", of(5, "k")).await;
    let question = &asked.result()["inputRequests"]["mcp-axum/approval"]["params"];
    assert_eq!(question["mode"], "url");
    let opened = json!({"mcp-axum/approval": {"action": "accept"}});
    let again = json!({"name": "t", "arguments": of(5, "k"), "inputResponses": opened});
    let (reply, _) = tokio::join!(client.request("tools/call", again), async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        assert_eq!(
            bank.amounts().await,
            [0; 0],
            "opening the page approves nothing"
        );
        bank.answer(question["url"].as_str().unwrap(), ADA, "allow")
            .await
    });
    assert_eq!(reply.structured()["balance"], 5);
}

#[tokio::test]
async fn requests_are_bounded_for_each_principal_and_expire() {
    let limits = Limits::default().approvals_per_principal(3);
    let bank = Bank::with(Some(page()), limits, one(depositing("t"))).await;
    join_all((0..12).map(|amount| bank.call("t", of(amount, "k")))).await;
    assert!(bank.records("approval:").await <= 3);
    for amount in 20..23 {
        bank.call("t", of(amount, "k")).await;
    }
    assert_eq!(
        bank.call("t", of(99, "k")).await.error()["data"]["limit"],
        "approvals_per_principal"
    );
    link(&bank.client("bob/acme").call("t", of(99, "k")).await);
    let huge = json!({"amount": 1, "memo": "x".repeat(300_000), "idempotency_key": "k"});
    assert!(
        bank.client("bob/acme")
            .call("t", huge)
            .await
            .tool_error()
            .contains("too large")
    );

    let limits = Limits::default().approval_time(Duration::from_secs(3));
    let bank = Bank::with(Some(page()), limits, one(depositing("t"))).await;
    bank.answer(&link(&bank.call("t", of(5, "k")).await), ADA, "allow")
        .await;
    tokio::time::sleep(Duration::from_millis(3100)).await;
    link(&bank.call("t", of(5, "k")).await);
}

#[test]
fn a_mistake_in_the_settings_names_its_fix() {
    let builder = || Mcp::builder("bank", "1").login(async || None::<Principal>);
    let stored = || builder().store(MemoryStore::new());
    let tool = || Tool::new("t", "", async || "");
    for (builder, tool, fix) in [
        (stored(), tool().needs_approval(), ".approvals("),
        (builder().approvals(page()), tool(), "store"),
        (
            Mcp::builder("bank", "1")
                .store(MemoryStore::new())
                .approvals(page()),
            tool(),
            ".auth(",
        ),
        (stored(), tool().resumable().with_preview(), "resumable"),
        (stored(), Tool::plan("t").in_plans(), "in_plans"),
    ] {
        let error = builder
            .build(McpRouter::new().tool(tool))
            .unwrap_err()
            .to_string();
        assert!(error.contains(fix), "{error}");
    }
}

#[tokio::test]
async fn a_task_that_asks_is_approved_once() {
    let asks = async |input: mcp_axum::Input| input.confirm("sure", "Sure?").await.map(|()| "ran");
    let bank = Bank::new([Tool::new("t", "", asks)
        .task(mcp_axum::TaskSupport::WithFallback)
        .needs_approval()])
    .await;
    bank.answer(&link(&bank.call("t", json!({})).await), ADA, "allow")
        .await;
    let client = bank.asking().accept("sure", json!({"ok": true}));
    assert_eq!(client.call("t", json!({})).await.text(), "ran");
    link(&bank.call("t", json!({})).await);
}
