//! What the repairs of one call need to know beyond its values.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;

use mcp_axum_protocol::portability::holds_large_number;
use serde_json::{Number, Value};

pub(super) struct Sent<'a> {
    /// Reads the arguments again, with their numbers as they were written.
    json: &'a dyn Fn() -> Value,
    /// The memory that JSON inside strings may still take.
    pub(super) room: Cell<usize>,
    /// The integers that `json` has as `2.0` or `2e0`, which parsing made `2`.
    written_as_fractions: OnceCell<HashSet<i64>>,
    /// The same, of JSON inside strings.
    fractions_in_strings: RefCell<HashSet<i64>>,
}

impl<'a> Sent<'a> {
    pub(super) fn new(json: &'a dyn Fn() -> Value, room: usize) -> Self {
        Self {
            json,
            room: Cell::new(room),
            written_as_fractions: OnceCell::new(),
            fractions_in_strings: RefCell::default(),
        }
    }

    /// Takes note of how JSON that was inside a string writes its numbers.
    pub(super) fn add_decoded(&self, json: &str) {
        let written = serde_json::from_str(json).unwrap_or_default();
        whole_fractions(&written, &mut self.fractions_in_strings.borrow_mut());
    }

    /// Whether its digits are surely those that the model wrote. A client may have rounded a large
    /// number, and the version `2.0` is not `"2"`.
    pub(super) fn is_exact_integer(&self, number: &Number) -> bool {
        let fractions = self.written_as_fractions.get_or_init(|| {
            let mut found = HashSet::new();
            whole_fractions(&(self.json)(), &mut found);
            found
        });
        let is_fraction =
            |it| fractions.contains(&it) || self.fractions_in_strings.borrow().contains(&it);
        number
            .as_i64()
            .is_some_and(|it| !is_fraction(it) && !holds_large_number(&it.into()))
    }
}

fn whole_fractions(value: &Value, found: &mut HashSet<i64>) {
    match value {
        Value::Array(items) => items.iter().for_each(|it| whole_fractions(it, found)),
        Value::Object(members) => members.values().for_each(|it| whole_fractions(it, found)),
        _ => found.extend(
            value
                .as_f64()
                .filter(|it| value.is_f64() && it.fract() == 0.0)
                .map(|it| it as i64),
        ),
    }
}
