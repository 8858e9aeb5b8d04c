//! Shaping that applies to every chosen operation.

use std::sync::Arc;

use mcp_axum::route::Route;
use serde_json::Value;

use crate::assemble::ChangeRoute;
use crate::choice::nearest;
use crate::media::is_json;
use crate::{Error, Operation, Routes};

/// The routes in which a missing path's nearest is looked for.
const MOST_SEARCHED: usize = 100;

/// What a path names.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target {
    Field,
    Argument,
    Fixed,
}

#[derive(Default)]
pub(crate) struct Shaping {
    changes: Vec<ChangeRoute>,
    pub(crate) paths: Vec<(String, Target)>,
}

impl Shaping {
    pub(crate) fn apply(&self, route: Route) -> Route {
        route.where_present(|route| {
            self.changes
                .iter()
                .fold(route, |route, change| change(route))
        })
    }

    /// A misspelt path would leave the real field as it is.
    pub(crate) fn check(&self, routes: impl Iterator<Item = Route>) -> Result<(), Error> {
        if self.paths.is_empty() {
            return Ok(());
        }
        let routes: Vec<_> = routes.collect();
        for (path, target) in &self.paths {
            let has = match target {
                Target::Field => Route::has_field,
                Target::Argument => Route::has_argument,
                Target::Fixed => Route::takes,
            };
            if routes.iter().any(|route| has(route, path)) {
                continue;
            }
            let (noun, find): (_, fn(&Route, &str) -> Option<String>) = match target {
                Target::Field => ("reply field", Route::nearest_field),
                Target::Argument | Target::Fixed => ("argument", Route::nearest_argument),
            };
            let near: Vec<_> = routes
                .iter()
                .filter_map(|route| find(route, path))
                .take(MOST_SEARCHED)
                .collect();
            // A document that describes no reply cannot say that a field is missing.
            if !(near.is_empty() && *target == Target::Field) {
                let hint = nearest(path, near.iter().map(String::as_str));
                return Err(Error::choice(format!(
                    "no chosen operation has the {noun} `{path}`{hint}"
                )));
            }
        }
        Ok(())
    }
}

/// The JSON schemas of an operation's successes, as the document has them.
pub(crate) fn with_replies(
    route: Route,
    document: &Arc<Value>,
    operation: &Operation<'_>,
) -> Route {
    let responses = operation.node.members("responses").unwrap_or_default();
    let successes = responses
        .iter()
        .filter(|(status, _)| status.starts_with('2'));
    let contents =
        successes.filter_map(|(_, it)| it.resolved().and_then(|it| it.members("content")).ok());
    let json = contents
        .flatten()
        .filter(|(media_type, _)| is_json(media_type) || *media_type == "*/*");
    let schemas = json.filter_map(|(_, media)| media.value.get("schema").cloned());
    route.reply_schemas(document.clone(), schemas.collect())
}

/// Each of these applies to the chosen operations that have the path, and it is an error if none
/// does. To shape one operation, use [`route`](Self::route).
impl Routes {
    /// [`Route::pick`], for the operations whose documented reply has any of these fields.
    pub fn pick(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.shape_replies(paths, |route, paths| route.pick(paths))
    }

    /// [`Route::omit`]. It also covers replies in which the document does not show the field.
    pub fn omit(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.shape_replies(paths, |route, paths| route.omit(paths))
    }

    /// [`Route::map_reply`], for every chosen operation. None then has an output schema.
    pub fn map_reply(mut self, change: impl Fn(Value) -> Value + Send + Sync + 'static) -> Self {
        let change = Arc::new(change);
        self.assembler.shaping.changes.push(Box::new(move |route| {
            let change = change.clone();
            route.map_reply(move |reply| change(reply))
        }));
        self
    }

    /// [`Route::hide`]. An operation that requires the argument, and has no default for it, cannot
    /// be a tool.
    pub fn hide(self, path: impl Into<String>) -> Self {
        self.shape_arguments(path.into(), |route, path| route.hide(path))
    }

    /// [`Route::default`].
    pub fn default(self, path: impl Into<String>, value: impl Into<Value>) -> Self {
        let value = value.into();
        self.shape_arguments(path.into(), move |route, path| {
            route.default(path, value.clone())
        })
    }

    /// [`Route::rename`].
    pub fn rename(self, path: impl Into<String>, name: impl Into<String>) -> Self {
        let name = name.into();
        self.shape_arguments(path.into(), move |route, path| route.rename(path, &name))
    }

    /// [`Route::describe`].
    pub fn describe(self, path: impl Into<String>, description: impl Into<String>) -> Self {
        let text = description.into();
        self.shape_arguments(path.into(), move |route, path| route.describe(path, &text))
    }

    fn shape_replies(
        mut self,
        paths: impl IntoIterator<Item = impl Into<String>>,
        change: fn(Route, &[String]) -> Route,
    ) -> Self {
        let (paths, shaping): (Vec<_>, _) = (
            paths.into_iter().map(Into::into).collect(),
            &mut self.assembler.shaping,
        );
        shaping
            .paths
            .extend(paths.iter().map(|path| (path.clone(), Target::Field)));
        shaping
            .changes
            .push(Box::new(move |route| change(route, &paths)));
        self
    }

    fn shape_arguments(
        mut self,
        path: String,
        change: impl Fn(Route, &str) -> Route + Send + Sync + 'static,
    ) -> Self {
        let shaping = &mut self.assembler.shaping;
        shaping.paths.push((path.clone(), Target::Argument));
        shaping
            .changes
            .push(Box::new(move |route| change(route, &path)));
        self
    }
}
