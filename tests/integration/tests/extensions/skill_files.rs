//! Reading and checking the files of skills.

use std::fs;
use std::path::Path;

use mcp_axum::testing::TestClient;
use mcp_axum_skills::Skills;
use serde_json::json;
use tempfile::tempdir;

use crate::support::{open, skill_md, uris};

fn fault(skills: Skills) -> String {
    skills.build::<()>().unwrap_err().to_string()
}

fn write(root: &Path, path: &str, contents: impl AsRef<[u8]>) {
    let file = root.join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, contents).unwrap();
}

async fn served(folder: &Path) -> Vec<String> {
    let mcp = open().build(Skills::new().folder(folder).build().unwrap());
    let client = TestClient::new(&mcp.unwrap());
    let list = client.request("resources/list", json!({})).await;
    let uris = uris(&list.result()["resources"]);
    uris.into_iter().map(str::to_owned).collect()
}

#[tokio::test]
async fn a_folder_gives_its_skills_and_no_other_file() {
    let root = tempdir().unwrap();
    write(root.path(), "team/a/SKILL.md", skill_md("a"));
    for path in [
        "team/a/x/y.md",
        "team/a/.env",
        "team/a/.git/config",
        "team/notes.md",
        "README.md",
    ] {
        write(root.path(), path, "text");
    }
    let all = ["skill://team/a/SKILL.md", "skill://team/a/x/y.md"];
    assert_eq!(served(root.path()).await, all);
    let alone = ["skill://a/SKILL.md", "skill://a/x/y.md"];
    assert_eq!(served(&root.path().join("team/a")).await, alone);
}

#[test]
fn a_folder_with_no_skill_is_an_error() {
    let root = tempdir().unwrap();
    let of = |path: &str| fault(Skills::new().folder(root.path().join(path)));
    assert!(of("missing").contains("missing`"));
    assert!(of("").contains("no folder in it has a `SKILL.md`"));
    write(root.path(), "a/skill.md", skill_md("a"));
    assert!(of("").contains("rename it"));
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_is_followed_only_inside_the_folder() {
    let outer = tempdir().unwrap();
    let root = outer.path().join("skills");
    write(outer.path(), "skills-private/key", "secret");
    write(&root, "a/SKILL.md", skill_md("a"));
    write(&root, "..data/shared.md", "shared");
    let link = root.join("a/link");
    let point = |target: &str| {
        fs::remove_file(&link).ok();
        std::os::unix::fs::symlink(target, &link).unwrap();
    };
    point("../..data/shared.md");
    assert_eq!(
        served(&root).await,
        ["skill://a/SKILL.md", "skill://a/link"]
    );
    for (target, problem) in [
        ("../../skills-private/key", "leaves the folder"),
        ("../../skills-private", "leaves the folder"),
        ("..", "in a circle"),
        ("gone", "a/link`"),
    ] {
        point(target);
        let fault = fault(Skills::new().folder(&root));
        assert!(fault.contains(problem), "{fault}");
    }
    fs::remove_file(&link).unwrap();
    std::os::unix::net::UnixListener::bind(&link).unwrap();
    assert!(fault(Skills::new().folder(&root)).contains("not an ordinary file"));
}

#[test]
fn a_bad_path_is_an_error() {
    for (path, problem) in [
        ("../b/SKILL.md", "must be relative"),
        (r"a\..\..\x", "must be relative"),
        ("/a/x", "must be relative"),
        ("", "must be relative"),
        ("SKILL.md", "in no skill"),
        ("b/x.md", "in no skill"),
        ("a//SKILL.md", "given twice"),
        ("a", "a file and a folder"),
        ("a/SKILL.md/x", "a file and a folder"),
        (&format!("a/{}", "x".repeat(511)), "512 bytes"),
    ] {
        let fault = fault(
            Skills::new()
                .file("a/SKILL.md", skill_md("a"))
                .file(path, ""),
        );
        assert!(fault.contains(problem), "{fault}");
    }
}

#[test]
fn bad_front_matter_is_an_error_that_names_the_file() {
    let fenced = |yaml: &str| format!("---\n{yaml}\n---\n").into_bytes();
    let laughs = (1..12).fold("l0: &l0 [x, x, x, x]\n".to_owned(), |yaml, at| {
        format!(
            "{yaml}l{at}: &l{at} [{}]\n",
            format!("*l{}, ", at - 1).repeat(8)
        )
    });
    for (contents, problem) in [
        (b"# Title".to_vec(), "first line must be `---`"),
        (b"---\nname: a\n".to_vec(), "must end with"),
        (b"\xff\xfe-\0".to_vec(), "not UTF-8"),
        (b"---\nname: a\ndescription: d\n---\n\0".to_vec(), "NUL"),
        (fenced(&"# a\n".repeat(20_000)), "within 64 KiB"),
        (fenced(""), "needs `name`"),
        (fenced("- a"), "needs `name`"),
        (fenced("name: a"), "needs `description`"),
        (fenced("name: b\ndescription: d"), "its folder's is `a`"),
        (fenced("name: A\ndescription: d"), "single hyphens"),
        (fenced("name: a--b\ndescription: d"), "single hyphens"),
        (
            fenced(&format!("name: a\ndescription: {}", "d".repeat(1025))),
            "1 to 1024",
        ),
        (fenced("name: a\ndescription: Use when: asked"), "line 3"),
        (fenced("name: a\nname: a\ndescription: d"), "as YAML"),
        (fenced(&laughs), "as YAML"),
        (fenced(&format!("a: {}", "[".repeat(10_000))), "as YAML"),
    ] {
        let fault = fault(Skills::new().file("a/SKILL.md", contents));
        assert!(
            fault.contains("a/SKILL.md") && fault.contains(problem),
            "{fault}"
        );
    }
}

#[test]
fn a_skill_stays_within_what_hosts_must_take() {
    let main = || Skills::new().file("a/SKILL.md", skill_md("a"));
    let with = |more| (0..more).fold(main(), |skills, at| skills.file(format!("a/{at}"), ""));
    assert!(with(511).build::<()>().is_ok());
    assert!(fault(with(512)).contains("513 files"));
    assert!(fault(with(20_000)).contains("20,000 files"));
    assert!(fault(main().file("a/big", vec![0; 16 << 20])).contains("16 MiB"));

    let root = tempdir().unwrap();
    write(root.path(), "a/SKILL.md", skill_md("a"));
    let sparse = fs::File::create(root.path().join("a/huge")).unwrap();
    sparse.set_len(1 << 32).unwrap();
    assert!(fault(Skills::new().folder(root.path())).contains("this file alone"));
}
