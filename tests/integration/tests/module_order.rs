//! The core's modules import only from those before them in the architecture page's table.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

const ARCHITECTURE: &str = include_str!("../../../docs/architecture.md");

/// Each rank has one module, or two that the table joins with a plus sign.
fn order() -> Vec<Vec<&'static str>> {
    let (_, section) = ARCHITECTURE.split_once("## Inside the core").unwrap();
    let table = section.lines().skip_while(|line| !line.starts_with('|'));
    table
        .take_while(|line| line.starts_with('|'))
        .flat_map(|row| row.split('|').nth(1).unwrap().split(','))
        .map(|rank| rank.split('`').skip(1).step_by(2).collect())
        .collect()
}

/// The line and the full path of all that `code` names through `crate` or `super`. `here` is the
/// module that it is in.
fn imports(code: TokenStream, here: &[String], found: &mut Vec<(usize, Vec<String>)>) {
    let tokens: Vec<_> = code.into_iter().collect();
    let word = |at: usize| tokens.get(at).map(ToString::to_string).unwrap_or_default();
    for (at, token) in tokens.iter().enumerate() {
        let continues_path = at >= 2 && word(at - 2) == ":" && word(at - 1) == ":";
        match token {
            _ if continues_path => {}
            TokenTree::Group(group) => {
                let mut here = here.to_vec();
                here.extend((at >= 2 && word(at - 2) == "mod").then(|| word(at - 1)));
                imports(group.stream(), &here, found);
            }
            TokenTree::Ident(ident)
                if (ident == "crate" || ident == "super") && word(at + 1) == ":" =>
            {
                let line = ident.span().start().line;
                let paths = full_paths(&tokens[at..], here.to_vec());
                found.extend(paths.into_iter().map(|path| (line, path)));
            }
            _ => {}
        }
    }
}

/// Resolves the path at the start of `tokens` from `base`. Braces give several.
fn full_paths(tokens: &[TokenTree], mut base: Vec<String>) -> Vec<Vec<String>> {
    match tokens.first() {
        None => return Vec::new(),
        Some(TokenTree::Group(group)) => {
            let tokens: Vec<_> = group.stream().into_iter().collect();
            let paths = tokens.split(|token| token.to_string() == ",");
            return paths
                .flat_map(|path| full_paths(path, base.clone()))
                .collect();
        }
        Some(token) => match token.to_string().as_str() {
            "crate" => base.clear(),
            "super" => drop(base.pop()),
            "self" => {}
            name => base.push(name.to_owned()),
        },
    }
    match tokens {
        [_, a, b, rest @ ..] if format!("{a}{b}") == "::" => full_paths(rest, base),
        _ => vec![base],
    }
}

/// The rank and the name of the innermost module in the order that holds `path`.
fn rank<'a>(path: &[String], order: &[Vec<&'a str>]) -> Option<(usize, &'a str)> {
    (1..=path.len()).rev().find_map(|length| {
        let name = path[..length].join("::");
        order.iter().enumerate().find_map(|(rank, modules)| {
            Some((rank, *modules.iter().find(|module| **module == name)?))
        })
    })
}

/// `file` is relative to `src`.
fn faults(file: &Path, code: &str, order: &[Vec<&str>]) -> Vec<String> {
    let (file_name, stem) = (file.display(), file.with_extension(""));
    let here = stem.iter().map(|part| part.to_str().unwrap().to_owned());
    let here: Vec<_> = here.filter(|part| part != "mod").collect();
    let Some((place, module)) = rank(&here, order) else {
        return vec![format!("{file_name}: `{}` is not in the order", here[0])];
    };
    let mut found = Vec::new();
    imports(code.parse().unwrap(), &here, &mut found);
    let fault = |(line, path): (usize, Vec<String>)| {
        let name = match rank(&path, order) {
            Some((rank, _)) if rank <= place => return None,
            Some((_, name)) => name,
            // A re-export at the root is a fault too, since it hides where it leads.
            None => path.first()?,
        };
        Some(format!(
            "{file_name}:{line}: `crate::{name}` is not a module before `{module}`"
        ))
    };
    found.into_iter().filter_map(fault).collect()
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
    for module in order.iter().flatten() {
        let path = root.join(module.replace("::", "/"));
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
    let order = ["low", "middle", "high"].map(|module| vec![module]);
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

#[test]
fn a_part_of_a_module_can_have_a_rank_of_its_own() {
    let order = [vec!["high::low"], vec!["a", "high::b"], vec!["high"]];
    for (file, code, count) in [
        ("a.rs", "use crate::high::{b::B, low::{self, L}};", 0),
        ("a.rs", "use crate::high::{self, low};", 1),
        ("high/b.rs", "use crate::a::A; use super::low::L;", 0),
        ("high/low/mod.rs", "use super::{b, H};", 2),
        ("high/low/part.rs", "use super::L; use crate::a;", 1),
    ] {
        let found = faults(Path::new(file), code, &order);
        assert_eq!(found.len(), count, "{code}: {found:?}");
    }
}
