//! What a command prints, and its exit code.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use serde::Serialize;
use serde_json::json;

use crate::{
    redact::escape_controls,
    render,
    report::{Report, Verdict},
};

const USAGE_ERROR: u8 = 2;

pub(crate) struct Output {
    text: String,
    json: String,
    verdict: Verdict,
}

pub(crate) enum CommandError {
    /// The command line is wrong, or a file that it names.
    Usage(String),
    /// The server gave no answer to judge.
    NoAnswer(String),
}

impl Output {
    pub(crate) fn new(text: String, json: &impl Serialize, is_faulty: bool) -> Self {
        Self {
            text,
            json: pretty(json),
            verdict: if is_faulty {
                Verdict::Faulty
            } else {
                Verdict::Healthy
            },
        }
    }
}

impl From<Report> for Output {
    fn from(report: Report) -> Self {
        Self {
            text: render::text(&report),
            json: pretty(&report),
            verdict: report.verdict,
        }
    }
}

pub(crate) fn pretty(json: &impl Serialize) -> String {
    serde_json::to_string_pretty(json).expect("it has only string keys") + "\n"
}

pub(crate) fn print(outcome: Result<Output, CommandError>, json: bool) -> ExitCode {
    let no_answer = Verdict::Inconclusive.exit_code();
    let (out, error, code) = match outcome {
        Ok(output) if json => (output.json, None, output.verdict.exit_code()),
        Ok(output) => (output.text, None, output.verdict.exit_code()),
        Err(CommandError::NoAnswer(why)) if json => {
            (pretty(&json!({"error": why})), None, no_answer)
        }
        Err(CommandError::NoAnswer(why)) => (String::new(), Some(why), no_answer),
        Err(CommandError::Usage(why)) => (String::new(), Some(why), USAGE_ERROR),
    };
    if let Some(error) = error {
        eprintln!("error: {}", escape_controls(&error));
    }
    // A closed pipe, as after `| head`, does not change the verdict.
    _ = io::stdout().write_all(escape_controls(&out).as_bytes());
    ExitCode::from(code)
}
