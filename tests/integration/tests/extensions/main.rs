//! Skills, Apps and the server card.

mod apps;
mod card;
mod skill_access;
mod skill_files;
mod skills;
mod support;
