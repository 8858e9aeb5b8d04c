//! The path that an operation's request goes to.

use crate::error::Fault;
use crate::node::Node;
use crate::operation::Operation;

/// `base` replaces the path of the operation's first server. A server's host is never used.
pub(crate) fn full_path(
    root: &Node<'_>,
    operation: &Operation<'_>,
    base: Option<&str>,
) -> Result<String, Fault> {
    let base = match base {
        Some(base) => base.to_owned(),
        None => base_path(root, operation)?,
    };
    // A fragment is how documents give one path and method two operations.
    let path = operation.path().split('#').next().unwrap_or_default();
    let slash = if path.starts_with('/') { "" } else { "/" };
    Ok(match base.trim_matches('/') {
        "" => format!("{slash}{path}"),
        base if path.is_empty() => format!("/{base}"),
        base => format!("/{base}{slash}{path}"),
    })
}

fn base_path(root: &Node<'_>, operation: &Operation<'_>) -> Result<String, Fault> {
    let first = [&operation.node, &operation.item, root]
        .into_iter()
        .find_map(|level| level.at(&format!("{}/servers/0", level.place)));
    let Some(server) = first else {
        return Ok(String::new());
    };
    let url = with_defaults(&server)?;
    let after_host = |rest: &str| rest.split_once('/').unwrap_or_default().1.to_owned();
    Ok(match url.split_once("//") {
        Some((scheme, rest)) if scheme.is_empty() || scheme.ends_with(':') => after_host(rest),
        _ if url == "." => String::new(),
        _ => url.trim_start_matches("./").to_owned(),
    })
}

/// A variable with no default stays, and in the path it becomes an argument.
fn with_defaults(server: &Node<'_>) -> Result<String, Fault> {
    let mut url = String::new();
    for piece in server.required_text("url")?.split_inclusive('}') {
        let variable = piece.strip_suffix('}').and_then(|it| it.split_once('{'));
        let filled = variable.and_then(|(before, name)| {
            Some([before, server.value["variables"][name]["default"].as_str()?])
        });
        url.extend(filled.unwrap_or([piece, ""]));
    }
    Ok(url)
}
