//! The arguments of a tool that the activity log keeps.

use serde_json::Value;

use super::Tool;
use crate::config::Spec;
use crate::schema;
use crate::util::selection::clean_path;

impl<S: Clone + Send + Sync + 'static> Tool<S> {
    /// Keeps these arguments in the [activity log](crate::McpBuilder::activity), which otherwise has
    /// none. A name can be a dotted path through objects, such as `order.id`, of which `build` checks the
    /// first part. A value is cut at 256 bytes.
    pub fn log_arguments(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let paths = names.into_iter().map(|name| clean_path(name.as_ref()));
        self.0.spec.logged_arguments.extend(paths);
        self
    }
}

pub(super) fn check(spec: &Spec, input_schema: &Value) -> Result<(), String> {
    let names = || schema::properties(input_schema).map(|(name, _)| name.as_str());
    let starts = |path: &str, name| {
        path.strip_prefix(name)
            .is_some_and(|rest: &str| rest.is_empty() || rest.starts_with('.'))
    };
    match (spec.logged_arguments.iter()).find(|path| !names().any(|name| starts(path, name))) {
        Some(path) => Err(format!(
            "`log_arguments` names `{path}`, which is none of its arguments: {}",
            names().collect::<Vec<_>>().join(", ")
        )),
        None => Ok(()),
    }
}
