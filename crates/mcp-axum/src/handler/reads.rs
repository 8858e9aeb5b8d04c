use std::any::type_name;

use axum::extract::State;

use crate::auth::Principal;
use crate::config::Reads;

/// From the names of a handler's extractor types. One that is not known may read anything.
pub(crate) fn reads(extractors: &[fn() -> &'static str]) -> Reads {
    let state = type_name::<State<()>>().trim_end_matches("()>");
    let principal = [type_name::<Principal>(), type_name::<Option<Principal>>()];
    let each = extractors.iter().map(|name| match name() {
        name if name.starts_with(state) => Reads::Nothing,
        name if principal.contains(&name) => Reads::Principal,
        _ => Reads::Anything,
    });
    each.max().unwrap_or_default()
}
