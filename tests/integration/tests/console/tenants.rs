//! A customer's own admin.

use mcp_axum::operations::Switch;
use mcp_axum::{Principal, Tool};
use mcp_axum_console::Operator;

use crate::support::*;

const ADMIN: &str = "ann/acme";

#[tokio::test]
async fn no_page_shows_anything_of_another_tenant() {
    let shop = Shop::new();
    for agent in [
        shop.agent("bo", "acme", "cli"),
        shop.agent("globex-gus", "globex", "globex-bot"),
    ] {
        agent.call("order", json!({"item": "tea"})).await;
        start_task(&agent).await;
    }
    let foreign = shop.agent("globex-gus", "globex", "globex-bot");
    foreign
        .call("order", json!({"item": "globex-secret"}))
        .await;
    foreign.call("globex-tool", json!({})).await;
    for (operator, form) in [
        ("globex-gil/globex", [WRITES, ("reason", "globex-audit")]),
        ("ada", [("off", "client"), ("client", "globex-bot")]),
    ] {
        assert_eq!(shop.submit(operator, "switches", &form).await.status, 303);
    }

    for page in PAGES {
        let own = shop.page(ADMIN, page).await;
        assert!(!own.contains("globex"), "{page}: {own}");
        if ["overview", "log", "export", "tasks"].contains(&page) {
            assert!(
                own.contains(">bo<") || own.contains("\"bo\""),
                "{page}: {own}"
            );
            assert!(shop.page("ada", page).await.contains("globex-gus"));
        }
        let asked = shop
            .page(ADMIN, &format!("{page}&tenant=globex&issuer=tests"))
            .await;
        assert!(!asked.contains("globex-"), "{page}: {asked}");
    }
}

#[tokio::test]
async fn a_change_reaches_only_the_admins_own_tenant() {
    let shop = Shop::new();
    let foreign = shop.agent("gus", "globex", "cli");
    let task = start_task(&foreign).await;
    assert_eq!(
        shop.submit(ADMIN, "tasks", &[("cancel", &task)])
            .await
            .status,
        404
    );
    assert_eq!(task_status(&foreign, &task).await, "working");

    for off in ["writes", "tenant"] {
        let form = [("off", off), ("tenant", "globex")];
        assert_eq!(shop.submit(ADMIN, "switches", &form).await.status, 404);
        assert_eq!(shop.submit(ADMIN, "switches", &form[..1]).await.status, 303);
    }
    let own = [
        "all writes for the tenant acme",
        "everything for the tenant acme",
    ];
    assert_eq!(shop.off().await, own);
    assert_eq!(
        foreign.call("order", json!({"item": "tea"})).await.text(),
        "tea"
    );

    for _ in own {
        let switch = attribute(&shop.page(ADMIN, "switches").await, r#"name="on" value="#);
        shop.submit(ADMIN, "switches", &[("on", &switch)]).await;
    }
    assert_eq!(shop.off().await, [""; 0]);
}

#[tokio::test]
async fn neither_the_operators_switch_nor_another_tenants_can_be_lifted() {
    let shop = Shop::new();
    shop.submit("ada", "switches", &[WRITES]).await;
    shop.submit("ada", "switches", &[("off", "tenant"), ("tenant", "acme")])
        .await;
    shop.submit("gil/globex", "switches", &[WRITES]).await;
    let before = shop.off().await;
    assert_eq!(before.len(), 3);

    let page = shop.page(ADMIN, "switches").await;
    assert_eq!(page.matches("Set by the operator").count(), 2);
    assert!(!page.contains(r#"name="on""#));
    // Setting the same switch does not make the operator's the admin's own.
    shop.submit(ADMIN, "switches", &[("off", "tenant")]).await;
    for switch in [
        Switch::writes(),
        Switch::writes().for_tenant("globex"),
        Switch::tenant("acme"),
        Switch::tenant("acme"),
    ] {
        shop.submit(ADMIN, "switches", &[("on", &json!(switch).to_string())])
            .await;
    }
    assert_eq!(shop.off().await, before);
}

#[tokio::test]
async fn a_tenants_many_switches_do_not_bury_the_operators() {
    let shop = Shop::new();
    shop.submit("ada", "switches", &[WRITES]).await;
    let own = shop.mcp.operations().for_tenant("acme").unwrap();
    for n in 0..55 {
        own.turn_off(Switch::client(n.to_string()), "")
            .await
            .unwrap();
    }
    let first = shop.page("ada", "switches").await;
    assert_eq!(
        attribute(&first, r#"name="on" value="#),
        json!(Switch::writes()).to_string()
    );
    let next = shop
        .get("ada", &attribute(&first, r#"rel="next" href="#))
        .await
        .text;
    assert_eq!(
        [first, next].map(|it| it.matches(">Turn on<").count()),
        [50, 6]
    );
}

#[tokio::test]
async fn an_admin_sees_only_the_tenant_of_its_own_issuers() {
    let shop = Shop::new();
    shop.agent("bo", "acme", "cli")
        .call("ping", json!({}))
        .await;
    for (issuer, is_shown) in [("tests", true), ("other", false)] {
        let admin = Operator::new("ann").for_tenant_of([issuer], "acme");
        let log = shop.opened_by(admin, |it| it).page("", "log").await;
        assert_eq!(log.contains(">bo<"), is_shown, "{issuer}: {log}");
    }
}

#[tokio::test]
async fn an_admin_with_a_principal_sees_the_tools_of_its_own_agents() {
    let extra = Tool::new("extra", "Only for Acme.", async || ())
        .visible_if(|who| who.tenant() == Some("acme"));
    let shop = Shop::with(builder(&Flaky::default()), tools().tool(extra));
    let admin = Operator::new("ann").for_tenant("acme");
    let who = Principal::builder("tests", "ann").tenant("acme").build();
    for (admin, is_shown) in [(admin.clone(), false), (admin.with_principal(who), true)] {
        let page = shop.opened_by(admin, |it| it).page("", "tools").await;
        assert_eq!(page.contains("Only for Acme."), is_shown, "{page}");
    }
}
