//! Does all that one side may send still fit what the other accepts?
//!
//! A client sends by the old input schema to the new one. A server sends by the new output schema
//! to a client that expects the old.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::{
    cases::{self, Case, StepBudget, TooComplex},
    keywords::{self, Direction},
};

const MAX_STEPS: usize = 2_000_000;
const MAX_DEPTH: usize = 64;
/// For one place and all under it, since shared definitions repeat a break without end.
const MAX_BREAKS: usize = 100;

/// Each as a path from the schemas compared, and what changed there.
type Breaks = BTreeSet<(String, String)>;

struct Comparison<'a> {
    direction: Direction,
    sent_root: &'a Value,
    accepted_root: &'a Value,
    budget: StepBudget,
    depth: usize,
    /// A pair that is still being compared has no breaks yet, which ends a recursive schema.
    seen: HashMap<[Vec<*const Value>; 2], Breaks>,
}

pub(super) fn breaks(direction: Direction, old: &Value, new: &Value) -> Vec<String> {
    let (root, sent, accepted) = match direction {
        _ if old == new => return Vec::new(),
        Direction::Input => ("arguments", old, new),
        Direction::Output => ("result", new, old),
    };
    let mut comparison = Comparison {
        direction,
        sent_root: sent,
        accepted_root: accepted,
        budget: StepBudget(MAX_STEPS),
        depth: 0,
        seen: HashMap::new(),
    };
    match comparison.schemas(&[sent], &[accepted]) {
        Ok(breaks) => breaks
            .iter()
            .map(|(path, what)| format!("`{root}{path}` {what}"))
            .collect(),
        Err(TooComplex) => vec![format!("`{root}` changed, and is too intricate to compare")],
    }
}

impl<'a> Comparison<'a> {
    /// Each side is all of its schemas together.
    fn schemas(
        &mut self,
        sent: &[&'a Value],
        accepted: &[&'a Value],
    ) -> Result<Breaks, TooComplex> {
        if accepted.is_empty() {
            return Ok(Breaks::new());
        }
        let pair = [(sent, self.sent_root), (accepted, self.accepted_root)].map(|(side, root)| {
            side.iter()
                .map(|it| std::ptr::from_ref(cases::target(it, root)))
                .collect()
        });
        if let Some(known) = self.seen.get(&pair) {
            self.budget.spend(1 + known.len())?;
            return Ok(known.clone());
        }
        self.seen.insert(pair.clone(), Breaks::new());
        self.depth += 1;
        self.budget.spend(if self.depth > MAX_DEPTH {
            usize::MAX
        } else {
            1
        })?;
        let accepted = cases::of(accepted, self.accepted_root, &mut self.budget)?;
        let mut breaks = Breaks::new();
        for case in cases::of(sent, self.sent_root, &mut self.budget)? {
            breaks.extend(self.nearest(&case, &accepted)?);
        }
        let breaks: Breaks = breaks.into_iter().take(MAX_BREAKS).collect();
        self.depth -= 1;
        self.seen.insert(pair, breaks.clone());
        Ok(breaks)
    }

    /// The breaks against the accepted case that fits best.
    fn nearest(&mut self, sent: &Case<'a>, accepted: &[Case<'a>]) -> Result<Breaks, TooComplex> {
        self.budget.spend(accepted.len() / 64)?;
        let of_type = || accepted.iter().filter(|it| sent.is_within(it.kind));
        let mut best: Option<Breaks> = None;
        for candidate in of_type().filter(|it| it.value.is_none() || it.value == sent.value) {
            let breaks = self.case(sent, candidate)?;
            if breaks.is_empty() {
                return Ok(breaks);
            }
            best = best
                .filter(|best| best.len() <= breaks.len())
                .or(Some(breaks));
        }
        Ok(best.unwrap_or_else(|| {
            let what = match sent.value {
                Some(value) => value.to_string(),
                None if accepted.is_empty() => "any value".to_owned(),
                None if of_type().next().is_some() => format!("any {}", sent.kind),
                None => format!("of type {}", sent.kind),
            };
            let what = self.direction.choose_wording(
                format!("can no longer be {what}"),
                format!("can now be {what}"),
            );
            Breaks::from([(String::new(), what)])
        }))
    }

    fn case(&mut self, sent: &Case<'a>, accepted: &Case<'a>) -> Result<Breaks, TooComplex> {
        self.budget
            .spend(1 + sent.parts.len() + accepted.parts.len())?;
        let own =
            keywords::stricter(self.direction, sent, accepted, self.accepted_root).into_iter();
        let mut breaks: Breaks = own.map(|what| (String::new(), what)).collect();
        match sent.kind {
            "object" => self.object(sent, accepted, &mut breaks)?,
            "array" => self.array(sent, accepted, &mut breaks)?,
            _ => {}
        }
        Ok(breaks)
    }

    fn object(
        &mut self,
        sent: &Case<'a>,
        accepted: &Case<'a>,
        breaks: &mut Breaks,
    ) -> Result<(), TooComplex> {
        let (sent_names, accepted_names) = (sent.properties(), accepted.properties());
        let (old, new) = match self.direction {
            Direction::Input => (&sent_names, &accepted_names),
            Direction::Output => (&accepted_names, &sent_names),
        };
        let (promised, needed) = (sent.required(), accepted.required());
        self.budget
            .spend(old.len() + new.len() + promised.len() + needed.len())?;
        for name in old.union(new).chain(needed.difference(&promised)) {
            let path = format!(".{name}");
            if old.contains(name) && !new.contains(name) {
                breaks.insert((path, "was removed".to_owned()));
                continue;
            }
            if needed.contains(name) && !promised.contains(name) {
                breaks.insert((
                    path.clone(),
                    self.direction
                        .choose_wording("is now required", "can now be missing"),
                ));
            }
            if sent_names.contains(name) {
                let inner = self.schemas(&sent.property(name), &accepted.property(name))?;
                breaks.extend(under(&path, inner));
            }
        }
        let others = [sent, accepted].map(|side| side.all("additionalProperties"));
        breaks.extend(under(".*", self.schemas(&others[0], &others[1])?));
        Ok(())
    }

    fn array(
        &mut self,
        sent: &Case<'a>,
        accepted: &Case<'a>,
        breaks: &mut Breaks,
    ) -> Result<(), TooComplex> {
        let fixed = sent.fixed_items().max(accepted.fixed_items());
        let longest = sent
            .all("maxItems")
            .into_iter()
            .filter_map(Value::as_u64)
            .min();
        for at in (0..=fixed).take_while(|at| longest.is_none_or(|longest| (*at as u64) < longest))
        {
            let path = if at < fixed {
                format!("[{at}]")
            } else {
                "[]".to_owned()
            };
            breaks.extend(under(
                &path,
                self.schemas(&sent.item(at), &accepted.item(at))?,
            ));
        }
        Ok(())
    }
}

fn under(step: &str, breaks: Breaks) -> impl Iterator<Item = (String, String)> {
    breaks
        .into_iter()
        .map(move |(path, what)| (format!("{step}{path}"), what))
}
