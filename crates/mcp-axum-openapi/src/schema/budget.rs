//! A bound on what a document may expand to.

use serde_json::Value;

use crate::error::Fault;
use crate::node::Node;

const BASE: usize = 16 << 20;
const FOR_EACH_OPERATION: usize = 64 << 10;

/// What a value counts as, apart from its text.
pub(super) const NODE: usize = 32;

/// The bytes that the tools' schemas and descriptions may still take.
pub(crate) struct Budget {
    whole: usize,
    left: usize,
}

impl Budget {
    pub(crate) fn for_operations(count: usize) -> Self {
        let whole = BASE + count * FOR_EACH_OPERATION;
        Self { whole, left: whole }
    }

    pub(crate) fn spend_on(&mut self, value: &Value, at: &Node<'_>) -> Result<(), Fault> {
        self.spend(size(value), at)
    }

    pub(crate) fn spend(&mut self, bytes: usize, at: &Node<'_>) -> Result<(), Fault> {
        self.left = self.left.checked_sub(bytes).ok_or_else(|| {
            at.broken(format!(
                "the chosen operations would expand to more than {} MiB of schemas",
                self.whole >> 20
            ))
        })?;
        Ok(())
    }
}

fn size(value: &Value) -> usize {
    NODE + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(members) => size_of_members(members),
        _ => 0,
    }
}

pub(super) fn size_of_members(members: &super::Schema) -> usize {
    let each = members.iter().map(|(key, value)| key.len() + size(value));
    each.sum()
}
