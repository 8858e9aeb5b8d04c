//! Hidden, fixed, defaulted, renamed and described arguments, at any depth.
//!
//! They change the schema that the tool offers. Each call's arguments are then changed back into
//! those that the route takes.

mod call;
mod offer;

pub(super) use call::ArgumentEdits;
use serde_json::{Map, Value, json};

use super::Route;
use super::arguments::key_for;
use super::field_paths::Fields;
use super::fixed::FromCaller;
use crate::util::selection::clean_path;

/// In the order in which they change the schema.
#[derive(Clone)]
enum Change {
    Describe(String),
    Default(Value),
    Fix(FromCaller),
    Hide,
    Rename(String),
}

#[derive(Clone)]
pub(super) struct Edit {
    path: String,
    change: Change,
    must_exist: bool,
}

impl Edit {
    pub(super) fn gives_name(&self, name: &str) -> bool {
        matches!(&self.change, Change::Rename(new) if new == name)
    }
}

impl Route {
    /// Takes an argument away from the model, and refuses a call that gives it. A dotted path such
    /// as `user.password` reaches into objects, and passes through lists. It has the route's own
    /// names, whatever is renamed. A path that the route lacks is a `build` error.
    ///
    /// A required argument also needs a [`default`](Self::default), which is then always sent.
    pub fn hide(self, path: impl AsRef<str>) -> Self {
        self.edit(path.as_ref(), Change::Hide)
    }

    /// Makes an argument optional, and sends `value` where the call has none. Paths are as in
    /// [`hide`](Self::hide).
    ///
    /// An object around it that the call leaves out is sent too, unless that needs other fields or
    /// the method is `PUT` or `PATCH`.
    pub fn default(self, path: impl AsRef<str>, value: impl Into<Value>) -> Self {
        self.edit(path.as_ref(), Change::Default(value.into()))
    }

    /// Shows the model an argument under another name. Paths are as in [`hide`](Self::hide), and
    /// `name` replaces the last part.
    pub fn rename(self, path: impl AsRef<str>, name: impl Into<String>) -> Self {
        self.edit(path.as_ref(), Change::Rename(name.into()))
    }

    /// Replaces an argument's description. Paths are as in [`hide`](Self::hide).
    pub fn describe(self, path: impl AsRef<str>, description: impl Into<String>) -> Self {
        self.edit(path.as_ref(), Change::Describe(description.into()))
    }

    /// Applies shaping that is meant for many routes, so that a path which this one lacks is no
    /// mistake. A [`pick`](Self::pick) applies if the reply has any of its paths.
    pub fn where_present(mut self, shape: impl FnOnce(Self) -> Self) -> Self {
        let was_lenient = std::mem::replace(&mut self.is_lenient, true);
        let mut route = shape(self);
        route.is_lenient = was_lenient;
        route
    }

    /// Whether a parameter or the body has this path.
    pub fn has_argument(&self, path: &str) -> bool {
        self.with_arguments(|all| all.has_path(&clean_path(path)))
    }

    /// The path in the parameters or the body that is most like `path`.
    pub fn nearest_argument(&self, path: &str) -> Option<String> {
        self.with_arguments(|all| all.nearest(&clean_path(path)))
    }

    fn with_arguments<T>(&self, look: impl FnOnce(Fields<'_>) -> T) -> T {
        let parameters = self.parameters.iter().flat_map(|it| {
            [it.name.clone(), key_for(&it.name)].map(|name| (name, it.schema.clone()))
        });
        let body = self.body.as_ref().map(|body| &body.schema);
        let properties: Map<_, _> = parameters
            .chain(body.map(|it| ("body".to_owned(), it.clone())))
            .collect();
        let root = json!({"properties": properties, "$defs": self.definitions});
        look(Fields::of(&root, [&root].into_iter().chain(body).collect()))
    }

    fn edit(mut self, path: &str, change: Change) -> Self {
        let (path, kind) = (clean_path(path), std::mem::discriminant(&change));
        self.edits
            .retain(|other| other.path != path || std::mem::discriminant(&other.change) != kind);
        self.edits.push(Edit {
            path,
            change,
            must_exist: !self.is_lenient,
        });
        self
    }

    /// With those of [`fix`](Self::fix) that have a path. It has checked that they exist.
    pub(super) fn all_edits(&self) -> Vec<Edit> {
        let fixed = self
            .fixed
            .iter()
            .filter(|it| it.name.contains('.'))
            .map(|it| Edit {
                path: clean_path(&it.name),
                change: Change::Fix(it.value.clone()),
                must_exist: false,
            });
        self.edits.iter().cloned().chain(fixed).collect()
    }
}
