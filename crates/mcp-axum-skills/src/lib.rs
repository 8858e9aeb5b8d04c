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
