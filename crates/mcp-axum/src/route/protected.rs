//! The parameters that no argument may set.

use super::App;
use super::parameter::{Parameter, Place};
use crate::auth::secret_names::{is_credential, is_query_credential, is_reserved};

/// Whether a caller may choose its value.
pub(super) fn is_offered(parameter: &Parameter, app: &App) -> bool {
    // Some servers read `_` in a header's name as `-`.
    let name = parameter.name.to_ascii_lowercase().replace('_', "-");
    match parameter.place {
        _ if parameter.hidden => false,
        Place::Path => true,
        Place::Query => !is_query_credential(&name),
        Place::Header => {
            !(is_credential(&name)
                || is_reserved(&name)
                || app.passes(&name)
                || app.passes(&parameter.name))
        }
    }
}

/// For a parameter that is not offered: says so if it is required, and nothing would send it.
pub(super) fn warn_if_unsent(parameter: &Parameter, path: &str, app: &App) {
    let name = parameter.name.as_str();
    let is_ours = ["accept", "content-type", "content-length", "host"]
        .iter()
        .any(|ours| name.eq_ignore_ascii_case(ours));
    if parameter.required && !is_ours && !app.passes(name) && !app.acts_as_caller() {
        tracing::warn!(
            path,
            parameter = name,
            "a required parameter cannot be an argument; send it with `pass_header`, `fix` or `act_as`"
        );
    }
}
