use std::fmt;
use std::path::Path;
use std::sync::Arc;

use mcp_axum::McpRouter;

use crate::file::uri_of;
use crate::library::Library;
use crate::tree::{self, Tree, within};
use crate::{Error, Skill, folder, methods};

type Setting = Box<dyn Fn(Skill) -> Skill + Send + Sync>;

/// All the skills of an endpoint.
///
/// No setter fails. [`build`](Self::build) reports the first mistake.
#[must_use]
pub struct Skills {
    tree: Result<Tree, Error>,
    /// Each with the path of its skill, unless it is for all.
    settings: Vec<(Option<String>, Setting)>,
}

impl Skills {
    /// No skills yet.
    pub fn new() -> Self {
        Self {
            tree: Ok(Tree::default()),
            settings: Vec::new(),
        }
    }

    /// Reads the skills at any depth in `folder`, now and only once.
    ///
    /// Names that start with a dot, and files that are in no skill, are left out. A symbolic link
    /// that leaves the folder is an error.
    pub fn folder(self, folder: impl AsRef<Path>) -> Self {
        self.gather(|tree| folder::read(folder.as_ref(), tree))
    }

    /// Adds one file at a path such as `refunds/SKILL.md`, as from `include_bytes!`.
    pub fn file(self, path: impl AsRef<str>, contents: impl AsRef<[u8]>) -> Self {
        self.gather(|tree| tree.add(path.as_ref(), contents.as_ref().to_vec()))
    }

    /// Says who may use the skill whose folder is at `path`, such as `billing/refunds`.
    pub fn skill(
        mut self,
        path: impl Into<String>,
        set: impl Fn(Skill) -> Skill + Send + Sync + 'static,
    ) -> Self {
        self.settings.push((Some(path.into()), Box::new(set)));
        self
    }

    /// Says who may use each skill.
    pub fn each(mut self, set: impl Fn(Skill) -> Skill + Send + Sync + 'static) -> Self {
        self.settings.push((None, Box::new(set)));
        self
    }

    /// Checks the skills, and gives a router to merge into the endpoint's.
    pub fn build<S: Clone + Send + Sync + 'static>(self) -> Result<McpRouter<S>, Error> {
        let library = Library::new(&self.tree?)?;
        let mut settings = Vec::new();
        for (path, set) in self.settings {
            settings.push((path.map(|path| find(&library, &path)).transpose()?, set));
        }
        let (mut router, mut extension) = (McpRouter::new(), methods::extension());
        for path in &library.outermost {
            let skill = settings
                .iter()
                .filter(|(only, _)| only.as_ref().is_none_or(|only| only == path))
                .fold(Skill::new(path.clone()), |skill, (_, set)| set(skill));
            for (_, file) in within(&library.files, &uri_of(path)) {
                router = router.resource(skill.guard(file.resource()));
            }
            if skill.is_public {
                extension = extension.public();
            }
        }
        Ok(router.extension(extension).with_state(Arc::new(library)))
    }

    fn gather(mut self, add: impl FnOnce(&mut Tree) -> Result<(), Error>) -> Self {
        self.tree = self.tree.and_then(|mut tree| add(&mut tree).map(|()| tree));
        self
    }
}

/// Resolves a setting's path. A typo is an error, since it would leave the intended skill
/// unprotected.
fn find(library: &Library, path: &str) -> Result<String, Error> {
    let path = tree::normalize_path(path)?;
    if library.outermost.contains(&path) {
        return Ok(path);
    }
    let skills = || library.outermost.iter().map(String::as_str);
    let problem = match skills().find(|outer| path.starts_with(&format!("{outer}/"))) {
        Some(outer) => format!(
            "it is inside the skill `{outer}`, which lists its files; give that one the setting, or move this one out"
        ),
        None => {
            let some: Vec<_> = skills().take(20).collect();
            format!(
                "no skill has this path. Among the paths are: {}",
                some.join(", ")
            )
        }
    };
    Err(Error::at(path, problem))
}

impl Default for Skills {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Skills {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = self.tree.as_ref().map(|tree| tree.files.keys());
        f.debug_struct("Skills")
            .field("files", &files)
            .finish_non_exhaustive()
    }
}
