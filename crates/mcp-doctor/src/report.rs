//! What was found. This is also the shape of the JSON output.

use serde::Serialize;

use crate::{cause::Cause, redact::Redactor, timeline::Timeline};

#[derive(Serialize)]
pub(crate) struct Report {
    pub(crate) url: String,
    pub(crate) verdict: Verdict,
    pub(crate) revisions: Vec<String>,
    pub(crate) checks: Vec<Check>,
    pub(crate) timeline: Option<Timeline>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Healthy,
    Faulty,
    Inconclusive,
}

#[derive(Serialize)]
pub(crate) struct Check {
    pub(crate) name: &'static str,
    #[serde(flatten)]
    pub(crate) finding: Finding,
}

#[derive(Serialize)]
pub(crate) struct Finding {
    pub(crate) status: Status,
    /// May hold the server's text, which goes last because a long summary is cut.
    pub(crate) summary: String,
    /// Likeliest first. More than one means that the evidence cannot tell them apart.
    pub(crate) causes: Vec<Cause>,
    /// What would give the missing evidence.
    pub(crate) next_step: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Ok,
    Warning,
    Failed,
    Unknown,
}

impl Finding {
    pub(crate) fn new(status: Status, summary: impl Into<String>, causes: &[Cause]) -> Self {
        Self {
            status,
            summary: summary.into(),
            causes: causes.to_vec(),
            next_step: None,
        }
    }

    pub(crate) fn ok(summary: impl Into<String>) -> Self {
        Self::new(Status::Ok, summary, &[])
    }

    pub(crate) fn warning(summary: impl Into<String>, causes: &[Cause]) -> Self {
        Self::new(Status::Warning, summary, causes)
    }

    pub(crate) fn failed(summary: impl Into<String>, causes: &[Cause]) -> Self {
        Self::new(Status::Failed, summary, causes)
    }

    pub(crate) fn unknown(summary: impl Into<String>, next_step: &'static str) -> Self {
        Self::new(Status::Unknown, summary, &[]).next(next_step)
    }

    pub(crate) fn next(mut self, step: &'static str) -> Self {
        self.next_step = Some(step);
        self
    }
}

impl Report {
    pub(crate) fn new(url: String) -> Self {
        Self {
            url,
            verdict: Verdict::Healthy,
            revisions: Vec::new(),
            checks: Vec::new(),
            timeline: None,
        }
    }

    /// Returns `None` if later checks cannot build on this one.
    pub(crate) fn require(&mut self, name: &'static str, finding: Finding) -> Option<()> {
        let passed = matches!(finding.status, Status::Ok | Status::Warning);
        self.add(name, finding);
        passed.then_some(())
    }

    pub(crate) fn add(&mut self, name: &'static str, finding: Finding) {
        self.verdict = match (self.verdict, finding.status) {
            (_, Status::Failed) => Verdict::Faulty,
            (Verdict::Healthy, Status::Unknown) => Verdict::Inconclusive,
            (verdict, _) => verdict,
        };
        self.checks.push(Check { name, finding });
    }

    /// Cleans every string that the server or the user had a hand in.
    pub(crate) fn redacted(mut self, redactor: &Redactor) -> Self {
        let summaries = self
            .checks
            .iter_mut()
            .map(|check| &mut check.finding.summary);
        for text in summaries.chain(&mut self.revisions).chain([&mut self.url]) {
            *text = redactor.clean(text);
        }
        self
    }
}

impl Verdict {
    pub(crate) fn exit_code(self) -> u8 {
        match self {
            Self::Healthy => 0,
            Self::Faulty => 1,
            Self::Inconclusive => 3,
        }
    }
}
