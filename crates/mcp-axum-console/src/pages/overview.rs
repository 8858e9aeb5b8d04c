//! Calls, errors and latency over time, and who and what is busiest.

use std::time::{Duration, SystemTime};

use askama::Template;
use mcp_axum::Error;
use mcp_axum::operations::{Counts, Span, Summary};

use super::html;
use crate::chart::{Chart, Series, Shape};
use crate::params::{Params, page};
use crate::show;
use crate::visit::Visit;

const SPANS: [(&str, &str, Span); 4] = [
    ("hour", "Last hour", Span::Hour),
    ("day", "24 hours", Span::Day),
    ("week", "7 days", Span::Week),
    ("month", "30 days", Span::Month),
];

/// The rows of each table.
const TOP: usize = 8;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    span: &'a str,
    summary: Summary,
    periods: Vec<String>,
    switches_off: usize,
    sees_all_tenants: bool,
}

pub(super) async fn show(visit: &Visit) -> Result<String, Error> {
    let asked = SPANS
        .into_iter()
        .find(|(name, ..)| *name == visit.params.value("span"));
    let (name, _, span) = asked.unwrap_or(SPANS[1]);
    let summary = visit.in_turn(visit.operations.summary(span)).await?;
    let format = match span {
        Span::Hour | Span::Day => "%H:%M",
        _ => "%-d %b",
    };
    let periods =
        (summary.points.iter()).map(|point| show::timestamp(point.at).strftime(format).to_string());
    html(Overview {
        span: name,
        sees_all_tenants: visit.sees_all_tenants(),
        periods: periods.collect(),
        summary,
        switches_off: visit.switches().await?.len(),
    })
}

impl Overview<'_> {
    fn charts(&self) -> [Chart<'_>; 3] {
        let series = |name, class, value: fn(&Counts) -> Option<u64>| Series {
            name,
            class,
            values: self
                .summary
                .points
                .iter()
                .map(|point| value(&point.counts))
                .collect(),
        };
        let chart = |title, shape, series, format| Chart {
            title,
            shape,
            periods: &self.periods,
            series,
            format,
        };
        let count: fn(u64) -> String = show::count;
        let calls = vec![series("Calls", "calls", |it| Some(it.calls))];
        let failures = vec![
            series("Errors", "errors", |it| Some(it.errors)),
            series("Refusals", "refusals", |it| Some(it.refusals)),
        ];
        let latency = vec![
            series("Median", "calls", |it| microseconds(it, 0.5)),
            series("95th percentile", "slow", |it| microseconds(it, 0.95)),
        ];
        [
            chart("Calls", Shape::StackedBars, calls, count),
            chart("Errors and refusals", Shape::StackedBars, failures, count),
            chart("Latency", Shape::Lines, latency, |it| {
                show::duration(Duration::from_micros(it))
            }),
        ]
    }

    /// The log of the whole span.
    fn log(&self) -> Params {
        let start = self.summary.points.first();
        start.map_or_else(
            || page("log"),
            |point| page("log").with("since", field(point.at)),
        )
    }

    fn log_of_period(&self, start: &SystemTime) -> Params {
        page("log")
            .with("since", field(*start))
            .with("until", field(*start + self.summary.step))
    }
}

fn microseconds(counts: &Counts, quantile: f64) -> Option<u64> {
    counts.latency(quantile)?.as_micros().try_into().ok()
}

fn field(at: SystemTime) -> String {
    super::filter::time_field(show::timestamp(at))
}
