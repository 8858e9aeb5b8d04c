//! Tool names that every client accepts.
//!
//! A name depends on its own operation alone, so that no later one can take it over. That is why
//! each name that is not the `operationId` itself ends in a hash: `a.b` may one day meet `a_b`.

use sha2::{Digest, Sha256};

const LONGEST: usize = 64;

/// `id_is_shared` says that another operation has the same id, as generators allow.
pub(crate) fn tool_name(id: Option<&str>, id_is_shared: bool, method_and_path: &str) -> String {
    let id = id.unwrap_or_default();
    let is_alone = !id.is_empty() && !id_is_shared;
    if is_alone && id.len() <= LONGEST && id.chars().all(is_allowed) {
        return id.to_owned();
    }
    let mut stem = words(id);
    if stem.is_empty() {
        stem = words(&method_and_path.to_lowercase());
    }
    let hash = Sha256::digest(if is_alone { id } else { method_and_path });
    let mut suffix = hex::encode(&hash[..3]);
    if stem.len() + 1 + suffix.len() > LONGEST {
        // Thousands of names may be cut to one stem.
        suffix = hex::encode(&hash[..6]);
        stem.truncate(LONGEST - 1 - suffix.len());
    }
    format!("{stem}_{suffix}")
}

fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// The allowed runs of `text`, with `_` between them.
pub(crate) fn words(text: &str) -> String {
    let runs = text.split(|c| !is_allowed(c)).filter(|run| !run.is_empty());
    runs.collect::<Vec<_>>().join("_")
}
