//! Reads the skills of a folder, and nothing outside it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::tree::{MAIN_FILE, SKILL_BYTES, Tree};

/// Symbolic links can make a small folder look endless.
const MOST_ENTRIES: usize = 100_000;
const MOST_DEPTH: usize = 32;

struct FolderWalk<'a> {
    root: PathBuf,
    tree: &'a mut Tree,
    /// The real paths of the folders being read, outermost first.
    open: Vec<PathBuf>,
    entries: usize,
    skills: usize,
}

pub(crate) fn read(folder: &Path, tree: &mut Tree) -> Result<(), Error> {
    let root = folder.canonicalize().map_err(failed(folder))?;
    // A folder that is itself a skill is served under its own name.
    let name = folder.file_name().or(root.file_name());
    let path = match name.filter(|_| root.join(MAIN_FILE).exists()) {
        Some(name) => format!("{}/", name.display()),
        None => String::new(),
    };
    let mut walk = FolderWalk {
        root: root.clone(),
        tree,
        open: Vec::new(),
        entries: 0,
        skills: 0,
    };
    walk.folder(root, &path, false)?;
    match walk.skills {
        0 => Err(Error::at(
            folder.display(),
            "no folder in it has a `SKILL.md`",
        )),
        _ => Ok(()),
    }
}

fn failed(place: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::at(place.display(), error)
}

impl FolderWalk<'_> {
    /// `path` is where its files are served: empty, or with a `/` at its end.
    fn folder(&mut self, folder: PathBuf, path: &str, in_skill: bool) -> Result<(), Error> {
        if self.open.contains(&folder) || self.open.len() == MOST_DEPTH {
            let problem = "its folders are more than 32 deep, or a link leads in a circle";
            return Err(Error::at(path, problem));
        }
        let names = self.names(&folder)?;
        let is_skill = names.iter().any(|name| name == MAIN_FILE);
        self.skills += usize::from(is_skill);
        let in_skill = in_skill || is_skill;
        self.open.push(folder.clone());
        for name in names {
            let entry = folder.join(&name);
            let refuse = |problem| Err(Error::at(entry.display(), problem));
            let real = entry.canonicalize().map_err(failed(&entry))?;
            if !real.starts_with(&self.root) {
                return refuse("this link leaves the folder; copy what it leads to");
            }
            if real.is_dir() {
                self.folder(real, &format!("{path}{name}/"), in_skill)?;
            } else if in_skill && real.is_file() {
                let contents = contents(&real).map_err(failed(&entry))?;
                self.tree.add(&format!("{path}{name}"), contents)?;
            } else if in_skill {
                return refuse("it is not an ordinary file");
            } else if name.eq_ignore_ascii_case(MAIN_FILE) {
                return refuse("hosts know it only as `SKILL.md`; rename it");
            }
        }
        self.open.pop();
        Ok(())
    }

    /// Leaves out what is hidden, such as `.git` and `.env`.
    fn names(&mut self, folder: &Path) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        for entry in fs::read_dir(folder).map_err(failed(folder))? {
            let entry = entry.map_err(failed(folder))?;
            self.entries += 1;
            if self.entries > MOST_ENTRIES {
                return Err(Error::at(
                    self.root.display(),
                    "it has over 100,000 entries",
                ));
            }
            match entry.file_name().into_string() {
                Ok(name) if name.starts_with('.') => {}
                Ok(name) => names.push(name),
                Err(_) => return Err(Error::at(entry.path().display(), "its name is not UTF-8")),
            }
        }
        names.sort_unstable();
        Ok(names)
    }
}

/// Stops one byte past the limit, which is enough to have the file refused.
fn contents(file: &Path) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    let mut bounded = File::open(file)?.take(SKILL_BYTES as u64 + 1);
    bounded.read_to_end(&mut contents)?;
    Ok(contents)
}
