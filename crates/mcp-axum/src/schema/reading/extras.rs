//! Leaves out the arguments that some clients add to every call by themselves.

use serde_json::Value;

use super::{Aliases, ArgumentReader};
use crate::schema::outline::ROOT;

/// What a workflow tool such as n8n adds. It always sends the first.
const OF_WORKFLOWS: [&str; 4] = ["toolCallId", "sessionId", "action", "chatInput"];
/// What some editors add for a tool that has no arguments, since their model needs one.
const DUMMY: [&str; 1] = ["random_string"];

impl ArgumentReader {
    /// Says whether any was left out. A name that the tool has, even as an alias, stays.
    pub(super) fn leave_out_extras(&self, arguments: &mut Value) -> bool {
        let Some(sent) = arguments.as_object() else {
            return false;
        };
        let root = &self.outline.places[ROOT];
        let extras: &[&str] = if sent.contains_key(OF_WORKFLOWS[0]) {
            &OF_WORKFLOWS
        } else if self.outline.each(root).all(|shape| shape.has_no_members()) {
            &DUMMY
        } else {
            return false;
        };
        if !extras.iter().any(|name| sent.contains_key(*name)) {
            return false;
        }
        let (shapes, mut aliases) = (self.outline.meant_by(root, sent), Aliases::default());
        if self.learn_aliases(arguments, &mut aliases).is_none() {
            return false;
        }
        let is_own =
            |name: &str| self.declares(root, name) || aliases.find(&shapes, name).is_some();
        let removed = (extras.iter().filter(|name| !is_own(name)))
            .filter_map(|name| arguments.as_object_mut()?.remove(*name));
        removed.count() > 0
    }
}
