//! [Agent Skills](https://agentskills.io) for an `mcp-axum` endpoint, through the MCP Skills
//! extension.
//!
//! A skill is a folder with a `SKILL.md`. Each of its files becomes a resource, which a client of
//! any revision can read, and the extension's methods list them.
//!
//! ```
//! use mcp_axum::Mcp;
//! use mcp_axum_skills::Skills;
//!
//! let refunds = "---
//! name: refunds
//! description: Refund an order by the shop's rules.
//! ---
//! Look the order up first.";
//! let skills = Skills::new().file("refunds/SKILL.md", refunds).build()?;
//! let mcp = Mcp::builder("shop", "1.0.0").build(skills)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Access
//!
//! | Caller | `skills/list` | `skills/get`, a directory or a file | `resources/list` |
//! |---|---|---|---|
//! | Lacks a token or a scope | Left out | 401, or the 403 that lets it step up | Listed, unless `hide_unauthorized` is on |
//! | Fails `visible_if` | Left out | As if it did not exist | Left out |
//!
//! # What `build` checks
//!
//! An endpoint takes one [`Skills`], which can have many folders. An error names the file and the fix.
//!
//! | Subject | Rule |
//! |---|---|
//! | `SKILL.md` | UTF-8 text with no NUL, and up to 64 KiB of YAML between two lines of `---`. CRLF and a byte order mark are fine, and are served unchanged |
//! | `name` | The folder's name: up to 64 characters of `a-z`, `0-9` and single hyphens |
//! | `description` | 1 to 1,024 characters |
//! | A `SKILL.md` inside a skill | A skill of its own if it is valid. Otherwise only a file, with a logged warning |
//! | A folder | Has a skill at any depth, or is one. Names that start with a dot, empty folders and files in no skill are left out |
//! | A symbolic link | Stays inside the folder |
//! | A path | Relative, with no `..`, and up to 512 bytes |
//! | One skill | Up to 512 files and 16 MiB, which is what every host must take |
//! | All skills | Up to 20,000 files and 256 MiB. A folder has up to 100,000 entries, 32 deep |
#![warn(missing_docs)]

mod error;
mod file;
mod folder;
mod front_matter;
mod library;
mod methods;
mod skill;
mod skills;
mod tree;

pub use error::Error;
pub use skill::Skill;
pub use skills::Skills;
