//! The methods of the Skills extension.

use mcp_axum::testing::TestClient;
use mcp_axum_legacy::Legacy;
use mcp_axum_skills::Skills;
use serde_json::json;

use crate::support::{in_revision, open, skill_md, uris, warnings};

fn shop() -> Skills {
    Skills::new()
        .file("billing/refunds/SKILL.md", skill_md("refunds"))
        .file("billing/refunds/forms/a b#{é}.txt", "abc")
        .file("billing/refunds/logo.png", [0x89, 0, 0xff])
        .file("billing/refunds/vat/SKILL.md", skill_md("vat"))
        .file("billing/refunds-old/SKILL.md", skill_md("refunds-old"))
}

fn client(skills: Skills) -> TestClient {
    TestClient::new(&open().build(skills.build().unwrap()).unwrap())
}

#[tokio::test]
async fn an_entry_lists_every_file_and_each_can_be_read() {
    const FORM: &str = "skill://billing/refunds/forms/a%20b%23%7B%C3%A9%7D.txt";
    let client = client(shop());
    let list = client.request("skills/list", json!({})).await;
    let (outer, inner) = (
        "skill://billing/refunds/SKILL.md",
        "skill://billing/refunds/vat/SKILL.md",
    );
    let old = "skill://billing/refunds-old/SKILL.md";
    assert_eq!(uris(&list.result()["skills"]), [old, outer, inner]);

    let got = client.request("skills/get", json!({"uri": outer})).await;
    let skill = &got.result()["skill"];
    assert_eq!(*skill, list.result()["skills"][1]);
    assert_eq!(
        skill["frontmatter"],
        json!({"name": "refunds", "description": "About refunds."})
    );
    let logo = "skill://billing/refunds/logo.png";
    assert_eq!(uris(&skill["resources"]), [outer, FORM, logo, inner]);
    let digest = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(
        skill["resources"][1],
        json!({"uri": FORM, "digest": digest, "size": 3})
    );
    assert_eq!(client.read(FORM).await.text(), "abc");
    assert_eq!(
        client.read(logo).await.result()["contents"],
        json!([{"uri": logo, "mimeType": "image/png", "blob": "iQD/"}])
    );
}

#[tokio::test]
async fn a_directory_has_its_direct_children() {
    let client = client(shop());
    let read = async |uri| {
        let params = json!({"uri": uri});
        client.request("resources/directory/read", params).await
    };
    let top = read("skill://billing").await;
    let folders = ["skill://billing/refunds", "skill://billing/refunds-old"];
    assert_eq!(uris(&top.result()["resources"]), folders);
    let inside = read("skill://billing/refunds/").await;
    let children = inside.result()["resources"].as_array().unwrap().iter();
    assert_eq!(
        json!(
            children
                .map(|it| [&it["name"], &it["mimeType"]])
                .collect::<Vec<_>>()
        ),
        json!([
            ["refunds", "text/markdown"],
            ["forms", "inode/directory"],
            ["logo.png", "image/png"],
            ["vat", "inode/directory"],
        ])
    );
    for uri in [
        "skill://billing/refunds/SKILL.md",
        "skill://billing/ref",
        "skill://billing/refunds/..",
        "skill://",
        "",
    ] {
        assert_eq!(read(uri).await.error()["code"], -32602, "{uri}");
    }
}

#[tokio::test]
async fn bad_parameters_are_invalid_params() {
    let client = client(shop());
    for (method, params) in [
        ("skills/get", json!({})),
        ("skills/get", json!({"uri": 1})),
        (
            "skills/get",
            json!({"uri": "skill://billing/refunds/logo.png"}),
        ),
        ("skills/list", json!({"cursor": "junk"})),
        (
            "resources/read",
            json!({"uri": "skill://billing/refunds/../refunds-old/SKILL.md"}),
        ),
    ] {
        let reply = client.request(method, params).await;
        assert_eq!(reply.error()["code"], -32602, "{method}");
    }
}

#[tokio::test]
async fn a_long_list_comes_in_pages() {
    let client = client((0..300).fold(Skills::new(), |skills, at| {
        let text = format!("---\nname: s{at}\ndescription: {}\n---\n", "x".repeat(1000));
        skills.file(format!("s{at}/SKILL.md"), text)
    }));
    let first = client.request("skills/list", json!({"cursor": ""})).await;
    let cursor = json!({"cursor": first.result()["nextCursor"].as_str().unwrap()});
    let second = client.request("skills/list", cursor).await;
    assert_eq!(second.result().get("nextCursor"), None);
    let all = [
        uris(&first.result()["skills"]),
        uris(&second.result()["skills"]),
    ]
    .concat();
    assert_eq!(all.len(), 300);
    assert!(all.is_sorted_by(|a, b| a < b));
}

#[tokio::test]
async fn older_revisions_read_the_files_as_resources() {
    let builder = open().legacy(Legacy::v2025());
    let mcp = builder.build(shop().build().unwrap()).unwrap();
    let uri = "skill://billing/refunds/SKILL.md";
    for revision in ["2025-11-25", "2025-06-18", "2025-03-26"] {
        let list = in_revision(&mcp, revision, "resources/list", json!({})).await;
        assert_eq!(list["resources"][1]["uri"], uri);
        assert_eq!(list["resources"][1]["description"], "About refunds.");
        let read = in_revision(&mcp, revision, "resources/read", json!({"uri": uri})).await;
        assert_eq!(read["contents"][0]["text"], skill_md("refunds"));
    }
}

#[tokio::test]
async fn front_matter_is_read_as_people_write_it_and_the_bytes_stay() {
    let clean = "---\nname: a\ndescription: >\n  Two\n  lines\nmetadata: {on: no, n: 2, day: 2026-01-02}\n---\nA\n---\n";
    let metadata = json!({"on": "no", "n": 2, "day": "2026-01-02"});
    for text in [
        clean.to_owned(),
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.replace("---", "--- \t"),
        clean.replace("\nA\n---\n", ""),
    ] {
        let client = client(Skills::new().file(r".\a\SKILL.md", &text));
        let list = client.request("skills/list", json!({})).await;
        let skill = &list.result()["skills"][0];
        let fields = json!({"name": "a", "description": "Two lines\n", "metadata": metadata});
        assert_eq!(skill["frontmatter"], fields, "{text:?}");
        assert_eq!(skill["resources"][0]["size"], text.len());
        assert_eq!(client.read("skill://a/SKILL.md").await.text(), text);
    }
}

#[tokio::test]
async fn a_template_inside_a_skill_is_only_a_file() {
    let skills = Skills::new()
        .file("a/SKILL.md", skill_md("a"))
        .file("a/template/SKILL.md", skill_md("your-name"));
    let mut built = None;
    assert!(warnings(|| built = Some(client(skills))).contains("a/template/SKILL.md"));
    let list = built.unwrap().request("skills/list", json!({})).await;
    assert_eq!(uris(&list.result()["skills"]), ["skill://a/SKILL.md"]);
    assert_eq!(uris(&list.result()["skills"][0]["resources"]).len(), 2);
}
