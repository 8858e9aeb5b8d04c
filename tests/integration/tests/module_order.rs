//! The core's modules import only from those before them in the architecture page's table.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

const ARCHITECTURE: &str = include_str!("../../../docs/architecture.md");

fn order() -> Vec<&'static str> {
    let (_, section) = ARCHITECTURE.split_once("## Inside the core").unwrap();
    let table = section.lines().skip_while(|line| !line.starts_with('|'));
    table
        .take_while(|line| line.starts_with('|'))
        .flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2))
        .collect()
}

/// What the code names at the crate's root. `depth` is how many `super` lead there.
fn named_at_root(code: TokenStream, depth: usize, found: &mut Vec<(usize, String)>) {
    let tokens: Vec<_> = code.into_iter().collect();
    let word = |at: usize| tokens.get(at).map(ToString::to_string).unwrap_or_default();
    let mut supers = 0;
    for (at, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => {
                let is_module = at >= 2 && word(at - 2) == "mod";
                // `super::{super::…}` goes on from where its prefix led.
                let depth = (depth + usize::from(is_module)).saturating_sub(supers);
                named_at_root(group.stream(), depth, found);
                supers = 0;
            }
            TokenTree::Punct(punct) if punct.as_char() == ':' => {}
            TokenTree::Ident(ident) if word(at + 1) == ":" && word(at + 2) == ":" => {
                supers = if ident == "super" { supers + 1 } else { 0 };
                if ident == "crate" || (supers > 0 && supers == depth) {
                    let line = ident.span().start().line;
                    found.extend(heads(&tokens[at + 3]).into_iter().map(|name| (line, name)));
                }
            }
            _ => supers = 0,
        }
    }
}

/// The first word of a path, or of each path in braces.
fn heads(token: &TokenTree) -> Vec<String> {
    let TokenTree::Group(group) = token else {
        return vec![token.to_string()];
    };
    let tokens: Vec<_> = group.stream().into_iter().collect();
    let paths = tokens.split(|token| token.to_string() == ",");
    paths.filter_map(<[_]>::first).flat_map(heads).collect()
}

/// `file` is relative to `src`.
fn faults(file: &Path, code: &str, order: &[&str]) -> Vec<String> {
    let module = Path::new(file.iter().next().unwrap()).with_extension("");
    let module = module.to_str().unwrap();
    let file_name = file.display();
    let Some(place) = order.iter().position(|known| *known == module) else {
        return vec![format!("{file_name}: `{module}` is not in the order")];
    };
    let mut found = Vec::new();
    let depth = file.iter().count() - usize::from(file.ends_with("mod.rs"));
    named_at_root(code.parse().unwrap(), depth, &mut found);
    found
        .into_iter()
        // A re-export at the root is a fault too, since it hides where it leads.
        .filter(|(_, name)| !order[..=place].contains(&name.as_str()))
        .map(|(line, name)| {
            format!("{file_name}:{line}: `crate::{name}` is not a module before `{module}`")
        })
        .collect()
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                sources(&path)
            } else {
                vec![path]
            }
        })
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .collect()
}

#[test]
fn each_module_imports_only_from_those_before_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crates/mcp-axum/src");
    let (order, mut all) = (order(), Vec::new());
    for module in &order {
        let path = root.join(module);
        assert!(
            path.is_dir() || path.with_extension("rs").is_file(),
            "`{module}` does not exist"
        );
    }
    for path in sources(&root)
        .iter()
        .filter(|path| !path.ends_with("lib.rs"))
    {
        let code = fs::read_to_string(path).unwrap();
        all.extend(faults(path.strip_prefix(&root).unwrap(), &code, &order));
    }
    assert!(
        all.is_empty(),
        "see docs/architecture.md:\n{}",
        all.join("\n")
    );
}

#[test]
fn an_import_against_the_order_is_named_however_it_is_written() {
    let order = ["low", "middle", "high"];
    let check = |code| faults(Path::new("middle/part.rs"), code, &order);
    for code in [
        "use crate::high::Thing;",
        "use crate::{low::{A, B}, high};",
        "fn f() { crate::high::run() }",
        "macro_rules! m { () => { $crate::high::run() } }",
        "use super::super::high;",
        "use super::{super::high, A};",
        "mod tests { use super::super::super::high; }",
    ] {
        assert_eq!(
            check(code),
            ["middle/part.rs:1: `crate::high` is not a module before `middle`"],
            "{code}"
        );
    }
    assert_eq!(check("use crate::Thing;").len(), 1);
    let allowed = "/// [`crate::high`]\npub(crate) use crate::low::high; use super::high;";
    assert_eq!(check(allowed), [""; 0]);
    assert_eq!(
        faults(Path::new("loose.rs"), "", &order),
        ["loose.rs: `loose` is not in the order"]
    );
}
