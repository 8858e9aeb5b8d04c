//! What the pages and the export show.

use mcp_axum::operations::ActivityLog;
use mcp_axum::{McpRouter, Tool};

use crate::support::*;

fn rows(log: &str) -> usize {
    log.matches("<div popover").count()
}

#[tokio::test]
async fn with_nothing_to_show_each_page_says_what_would_be_there() {
    let empty = Shop::with(builder(&Flaky::default()), McpRouter::new());
    let off = Shop::with(bare(&Flaky::default()), tools());
    for (shop, page, words) in [
        (&empty, "overview", "No calls in this time"),
        (&empty, "log", "No calls yet"),
        (&empty, "log&tool=ping", "Nothing matches"),
        (&empty, "switches", "Everything is on"),
        (&empty, "tasks", "No task is running"),
        (
            &empty,
            "tasks&status=waiting",
            "No task is waiting for input",
        ),
        (&empty, "webhooks", "No webhook is failing"),
        (&empty, "tools", "No tool is listed"),
        (&off, "overview", ".activity(ActivityLog::default())"),
        (&off, "log", "The activity log is off"),
        (&off, "export", "The activity log is off"),
        (&off, "switches", ".switches()"),
        (&off, "tools", "What to buy."),
    ] {
        assert!(shop.page("ada", page).await.contains(words), "{page}");
    }
}

#[tokio::test]
async fn the_overview_and_the_filters_count_the_same_calls() {
    let shop = Shop::new();
    let agent = shop.agent("bo", "acme", "cli");
    for arguments in [
        json!({"item": "tea"}),
        json!({"item": ""}),
        json!({}),
        json!({}),
    ] {
        agent.call("order", arguments).await;
    }
    shop.agent("gus", "globex", "ide")
        .call("ping", json!({}))
        .await;
    for span in ["hour", "day", "week", "month"] {
        let page = shop.page("ada", &format!("overview&span={span}")).await;
        for words in [
            "<dt>Calls</dt><dd>5<",
            "<dt>Errors</dt><dd>1 <small>20%",
            "<dt>Refusals</dt><dd>2 ",
            "Calls. Highest at ",
            "Times\">2<",
        ] {
            assert!(page.contains(words), "{words} in {page}");
        }
        let link = attribute(&page, r#"<a class="clip tool" dir="auto" href="#);
        assert_eq!(rows(&shop.get("ada", &link).await.text), 4);
    }
    for (filter, count) in [
        ("tenant=globex", 1),
        ("subject=+bo+&tool=", 4),
        ("client=ide", 1),
        ("tool=order&outcome=Tool+error", 1),
        ("since=2020-01-01&until=2999-01-01T00:00", 5),
        ("since=0001-01-01&until=2020-01-01T01:00:00%2B01:00", 0),
        ("subject=%00", 0),
    ] {
        assert_eq!(
            rows(&shop.page("ada", &format!("log&{filter}")).await),
            count,
            "{filter}"
        );
        let export = shop.page("ada", &format!("export&{filter}")).await;
        assert_eq!(export.lines().count(), 1 + count, "{filter}");
    }
    for (filter, why) in [
        ("since=yesterday", "`since` must be a time"),
        ("since=2021-01-01&until=2020-01-01", "later than"),
        ("outcome=fine", "tool_error"),
        ("after=x", "cursor"),
    ] {
        let seen = shop.get("ada", &format!("?page=log&{filter}")).await;
        assert_eq!(seen.status, 422);
        assert!(
            seen.text.contains(why) && seen.text.contains("Export CSV"),
            "{filter}"
        );
    }
}

#[tokio::test]
async fn the_pages_of_the_log_and_its_export_have_each_entry_once() {
    let shop = Shop::new();
    let agent = shop.agent("bo", "acme", "cli");
    for n in 0..620 {
        agent
            .call("order", json!({"item": format!("item-{n}.")}))
            .await;
    }
    let mut pages = vec![shop.page("ada", "log&tool=order").await];
    while let Some(page) = pages.last().filter(|it| it.contains(r#"rel="next""#)) {
        let older = attribute(page, r#"rel="next" href="#);
        pages.push(shop.get("ada", &older).await.text);
    }
    for all in [pages.concat(), shop.page("ada", "export&tool=order").await] {
        let number = |rest: &str| rest.split('.').next().unwrap().parse::<u32>().unwrap();
        assert!(all.split("item-").skip(1).map(number).eq((0..620).rev()));
    }
}

#[tokio::test]
async fn a_long_list_of_tools_has_pages_and_a_search() {
    let many = (0..30).map(|n| Tool::new(format!("tool_{n:02}"), "Do it.", async || ""));
    let shop = Shop::with(
        bare(&Flaky::default()),
        many.fold(McpRouter::new(), McpRouter::tool),
    );
    let first = shop.page("ada", "tools").await;
    let next = shop
        .get("ada", &attribute(&first, r#"rel="next" href="#))
        .await
        .text;
    let found = shop.page("ada", "tools&tool=OL_2").await;
    assert_eq!(
        [first, next, found].map(|it| it.matches("The exact JSON").count()),
        [25, 5, 10]
    );
}

#[tokio::test]
async fn calls_that_have_no_entry_are_shown_as_a_gap() {
    let log = ActivityLog::default().calls_per_hour(2);
    let shop = Shop::with(bare(&Flaky::default()).activity(log), tools());
    let agent = shop.agent("bo", "acme", "cli");
    for _ in 0..7 {
        agent.call("ping", json!({})).await;
    }
    let page = shop.page("ada", "log").await;
    assert!(page.contains("Gap: 5 calls have no entries"), "{page}");
}

#[tokio::test]
async fn hostile_text_stays_text_in_every_place() {
    const TEXT: &str = "=1+1\"'><xss onload=a>\u{202e}\n";
    let tools = tools().tool(Tool::new("odd", TEXT, async || ""));
    let shop = Shop::with(builder(&Flaky::default()), tools);
    let agent = shop.agent(TEXT, TEXT, TEXT);
    agent.call("order", json!({"item": TEXT})).await;
    agent.call("order", json!({"item": "tea", TEXT: 1})).await;
    agent.call(TEXT, json!({})).await;
    let task = start_task(&agent).await;
    shop.mcp.tasks().report(&task, TEXT).await.unwrap();
    let operator = "=1+1\"'><xss onload=a>";
    let fields = [
        "tool", "client", "tenant", "subject", "reason", "issuer", "scopes", "done", "span",
    ]
    .map(|name| (name, TEXT));
    for (off, status) in [("client", 303), ("tool", 422)] {
        let seen = shop
            .submit(
                operator,
                "switches",
                &[&fields[..], &[("off", off)]].concat(),
            )
            .await;
        assert_eq!(seen.status, status);
        assert!(!seen.text.contains("<xss"));
    }

    for page in PAGES.into_iter().filter(|page| *page != "export") {
        let stored = shop.page("ada", page).await;
        assert!(!stored.contains("<xss"), "{page}");
        assert_eq!(
            stored.contains("&#60;xss onload=a&#62;\\u{202e}"),
            page != "webhooks",
            "{page}"
        );
        // Only the value of a button may hold the very character.
        assert_eq!(
            stored.matches('\u{202e}').count(),
            if page == "switches" { 2 } else { 0 },
            "{page}"
        );
        let query = format!("{page}&off=client&{}", encoded(&fields));
        assert!(
            !shop
                .page(&format!("{operator}/{operator}"), &query)
                .await
                .contains("<xss")
        );
        assert!(!shop.page(operator, &query).await.contains("<xss"));
    }
    let export = shop.get("ada", "?page=export").await;
    assert_eq!(export.headers["content-type"], "text/csv; charset=utf-8");
    assert_eq!(export.text.lines().count(), 6, "{}", export.text);
    assert!(
        export
            .text
            .contains(r#","'=1+1""'><xss onload=a>\u{202e}\n","#)
    );
    assert!(!export.text.contains(",\"=") && !export.text.contains(",="));
}
