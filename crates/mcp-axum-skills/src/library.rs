//! The gathered files, checked and arranged as skills.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::file::{File, uri_of};
use crate::tree::{MAIN_FILE, SKILL_BYTES, SKILL_FILES, Tree, within};
use crate::{Error, front_matter};

pub(crate) struct Library {
    /// By URI.
    pub(crate) files: BTreeMap<String, File>,
    /// By the URI of the skill's `SKILL.md`.
    pub(crate) entries: BTreeMap<String, SkillListing>,
    /// The paths of the skills that are not nested in another.
    pub(crate) outermost: BTreeSet<String>,
}

/// What `skills/list` and `skills/get` say of a skill.
pub(crate) struct SkillListing {
    pub(crate) json: Value,
    pub(crate) bytes: usize,
}

impl Library {
    pub(crate) fn new(tree: &Tree) -> Result<Self, Error> {
        let mut library = Self {
            files: BTreeMap::new(),
            entries: BTreeMap::new(),
            outermost: BTreeSet::new(),
        };
        for path in tree.files.keys() {
            library.outermost.insert(outermost(tree, path)?.to_owned());
        }
        for skill in &library.outermost {
            check_size(tree, skill)?;
        }
        for (path, bytes) in &tree.files {
            library.files.insert(uri_of(path), File::new(path, bytes));
        }
        for (path, bytes) in &tree.files {
            let Some((skill, MAIN_FILE)) = path.rsplit_once('/') else {
                continue;
            };
            let name = skill.rsplit('/').next().unwrap_or(skill);
            match front_matter::read(bytes, name) {
                Ok(fields) => library.add_entry(skill, name, fields),
                Err(problem) if library.outermost.contains(skill) => {
                    return Err(Error::at(path, problem));
                }
                // It may well be a template or an example.
                Err(problem) => tracing::warn!(
                    path,
                    problem,
                    "a `SKILL.md` inside a skill is served as a file, and not as a skill"
                ),
            }
        }
        Ok(library)
    }

    fn add_entry(&mut self, skill: &str, name: &str, fields: Value) {
        let folder = uri_of(skill);
        let uri = format!("{folder}/{MAIN_FILE}");
        if let Some(main) = self.files.get_mut(&uri) {
            name.clone_into(&mut main.name);
            main.description = fields["description"].as_str().map(str::to_owned);
        }
        let files = within(&self.files, &folder).map(|(_, file)| file.in_manifest());
        let json = json!({"uri": uri, "frontmatter": fields, "resources": Value::from_iter(files)});
        let bytes = json.to_string().len();
        self.entries.insert(uri, SkillListing { json, bytes });
    }
}

/// The outermost skill that a file is in.
fn outermost<'a>(tree: &Tree, path: &'a str) -> Result<&'a str, Error> {
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    let found = folders.find(|folder| tree.files.contains_key(&format!("{folder}/{MAIN_FILE}")));
    found.ok_or_else(|| {
        let problem = "it is in no skill; a skill is a folder such as `refunds`, with `refunds/SKILL.md` in it";
        Error::at(path, problem)
    })
}

fn check_size(tree: &Tree, skill: &str) -> Result<(), Error> {
    let sizes: Vec<_> = within(&tree.files, skill).map(|(_, it)| it.len()).collect();
    let (files, bytes) = (sizes.len(), sizes.iter().sum::<usize>());
    if files > SKILL_FILES || bytes > SKILL_BYTES {
        let problem = format!(
            "hosts take a skill of up to 512 files and 16 MiB, and it has {files} files and {bytes} bytes"
        );
        return Err(Error::at(skill, problem));
    }
    Ok(())
}
