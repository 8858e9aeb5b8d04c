//! The files of all skills, by their paths, as they are gathered.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use crate::Error;

pub(crate) const MAIN_FILE: &str = "SKILL.md";

/// What every host must accept of one skill, by the specification.
pub(crate) const SKILL_FILES: usize = 512;
pub(crate) const SKILL_BYTES: usize = 16 << 20;

/// All of it stays in memory.
const ALL_FILES: usize = 20_000;
const ALL_BYTES: usize = 256 << 20;
const PATH_BYTES: usize = 512;

#[derive(Default)]
pub(crate) struct Tree {
    pub(crate) files: BTreeMap<String, Vec<u8>>,
    bytes: usize,
}

impl Tree {
    pub(crate) fn add(&mut self, path: &str, contents: Vec<u8>) -> Result<(), Error> {
        let path = normalize_path(path)?;
        self.bytes += contents.len();
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        let problem = if contents.len() > SKILL_BYTES {
            "a skill can have at most 16 MiB, and this file alone has more"
        } else if self.files.len() == ALL_FILES || self.bytes > ALL_BYTES {
            "all skills together can have at most 20,000 files and 256 MiB"
        } else if self.files.contains_key(&path) {
            "it is given twice"
        } else if folders.any(|folder| self.files.contains_key(folder))
            || within(&self.files, &path).next().is_some()
        {
            "a file and a folder have the same path"
        } else {
            self.files.insert(path, contents);
            return Ok(());
        };
        Err(Error::at(path, problem))
    }
}

/// A relative path with `/` between its parts, from one as people and platforms write it.
pub(crate) fn normalize_path(path: &str) -> Result<String, Error> {
    let parts = path.split(['/', '\\']);
    let parts: Vec<_> = parts.filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.is_empty() || parts.contains(&"..") || path.starts_with(['/', '\\']) {
        let problem = "a path must be relative and have no `..`, as in `refunds/SKILL.md`";
        return Err(Error::at(path, problem));
    }
    if path.len() > PATH_BYTES {
        return Err(Error::at(path, "a path can have at most 512 bytes"));
    }
    Ok(parts.join("/"))
}

/// The entries at any depth under `folder`, in a map by path or by URI.
pub(crate) fn within<'a, T>(
    all: &'a BTreeMap<String, T>,
    folder: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
    let prefix = format!("{folder}/");
    let from = all.range::<str, _>((Excluded(prefix.as_str()), Unbounded));
    from.take_while(move |(path, _)| path.starts_with(&prefix))
}
