//! Reads arguments as models write them: repairs what has one meaning, and names what has not.

mod alias;
mod extras;
mod repair;
mod sent;
mod unknown_fields;

use alias::Aliases;
pub(crate) use alias::{Trial, trial};
use repair::Repairer;
use sent::Sent;
use serde_json::Value;

use super::Validator;
use super::cost_limit::scans_text;
use super::fault::{Fault, Faults};
use super::outline::{Outline, ROOT};

/// One repair can lead to another, as when a renamed member holds an alias.
const MOST_ROUNDS: usize = 12;

/// Where a schema came from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SchemaSource {
    /// From the handler's type, to which a null is the same as an absent member.
    Derived,
    /// From the user, whose formats mean what its draft says.
    Given,
    /// From the parts of a route, where an unknown argument would have nowhere to go.
    Composed,
}

/// What becomes of an argument that is not written as the schema has it, but has one meaning.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Spelling {
    #[default]
    Repaired,
    Refused,
    /// The schema alone decides, as it should for input that a program wrote.
    Unchecked,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ReadOptions {
    pub(crate) spelling: Spelling,
    pub(crate) ignores_unknown: bool,
}

impl ReadOptions {
    pub(crate) const EXACT: Self = Self {
        spelling: Spelling::Unchecked,
        ignores_unknown: true,
    };
}

pub(crate) struct Reading {
    /// The arguments are no longer as they were sent.
    pub(crate) changed: bool,
    /// More was done than to give an alias its field's name.
    pub(crate) repaired: bool,
    pub(crate) verdict: Result<(), Faults>,
}

#[inline]
fn is_container(value: &Value) -> bool {
    value.is_object() || value.is_array()
}

/// All that is needed to read one entry's arguments.
pub(crate) struct ArgumentReader {
    validator: Validator,
    outline: Outline,
    source: SchemaSource,
    trial: Option<Trial>,
    /// Whether only `null` may stand for an absent argument.
    is_for_writes: bool,
    /// Whether the check of a string can take longer than to copy it.
    pub(crate) scans_text: bool,
}

impl ArgumentReader {
    /// `trial` reads the handler's own type, which may know names that `schema` does not.
    pub(crate) fn new(
        schema: &Value,
        source: SchemaSource,
        trial: Option<Trial>,
    ) -> Result<Self, String> {
        let validator = match source {
            SchemaSource::Derived => Validator::derived(schema),
            SchemaSource::Given | SchemaSource::Composed => Validator::given(schema),
        }?;
        Ok(Self::with(validator, schema, source, trial))
    }

    /// For a `validator` of `schema` that is already made.
    pub(crate) fn with(
        validator: Validator,
        schema: &Value,
        source: SchemaSource,
        trial: Option<Trial>,
    ) -> Self {
        Self {
            validator,
            outline: Outline::of(schema),
            source,
            trial,
            is_for_writes: false,
            scans_text: scans_text(schema),
        }
    }

    /// For a tool that may write. To drop its filter `"none"` would be to write to everything.
    pub(crate) fn for_writes(mut self, is_for_writes: bool) -> Self {
        self.is_for_writes = is_for_writes;
        self
    }

    /// Repairs `arguments`, whose text `json` gives, and checks the result. A repair keeps the
    /// whole within `depth`, and JSON inside strings may take `room` bytes of memory in all.
    pub(crate) fn read<'a>(
        &self,
        arguments: &mut Value,
        json: impl Fn() -> &'a str,
        options: ReadOptions,
        depth: usize,
        room: usize,
    ) -> Reading {
        self.accept(arguments, options)
            .unwrap_or_else(|reading| self.repair(reading, arguments, json, options, depth, room))
    }

    /// The first half of [`read`](Self::read), which is all that sound arguments need.
    pub(crate) fn accept(
        &self,
        arguments: &mut Value,
        options: ReadOptions,
    ) -> Result<Reading, Reading> {
        let had_extras =
            options.spelling != Spelling::Unchecked && self.leave_out_extras(arguments);
        let reading = Reading {
            changed: had_extras,
            repaired: had_extras,
            verdict: Ok(()),
        };
        if self.validator.is_valid(arguments)
            && (self.is_flat_and_closed(arguments) || self.knows_every_name(ROOT, arguments))
        {
            return Ok(reading);
        }
        Err(reading)
    }

    /// The second half, for arguments that [`accept`](Self::accept) did not take.
    pub(crate) fn repair<'a>(
        &self,
        mut reading: Reading,
        arguments: &mut Value,
        json: impl Fn() -> &'a str,
        options: ReadOptions,
        depth: usize,
        room: usize,
    ) -> Reading {
        let json = || serde_json::from_str(json()).unwrap_or_default();
        let (mut aliases, sent) = (Aliases::default(), Sent::new(&json, room));
        for _ in 0..MOST_ROUNDS {
            if self.learn_aliases(arguments, &mut aliases).is_none() {
                break;
            }
            let mut repairer = Repairer::new(
                self,
                &aliases,
                options.spelling == Spelling::Repaired,
                &sent,
            );
            repairer.repair(&self.outline.places[ROOT], arguments, depth);
            reading.repaired |= repairer.repaired;
            if !repairer.repaired && !repairer.resolved_alias {
                reading.verdict = self.check(arguments, &aliases, options);
                return reading;
            }
            reading.changed = true;
        }
        reading.verdict = Err(Faults::plain(
            "too many names differ from the schema's; use its names",
        ));
        reading
    }

    /// Whether the validator alone refuses each name that the schema does not have.
    fn is_flat_and_closed(&self, arguments: &Value) -> bool {
        self.source == SchemaSource::Composed
            && (arguments.as_object()).is_some_and(|members| !members.values().any(is_container))
    }

    fn check(
        &self,
        arguments: &Value,
        aliases: &Aliases,
        options: ReadOptions,
    ) -> Result<(), Faults> {
        let mut faults = self.faults_of_names(arguments, aliases, options);
        if !self.validator.is_valid(arguments) {
            let named = faults.len();
            for fault in self.validator.faults(arguments) {
                let is_told = |told: &Fault| told.field == fault.field;
                if !faults[..named].iter().any(is_told) && !faults.contains(&fault) {
                    faults.push(fault);
                }
            }
            return Err(Faults::new(&faults, &self.outline));
        }
        match faults.is_empty() {
            true => Ok(()),
            false => Err(Faults::new(&faults, &self.outline)),
        }
    }
}
