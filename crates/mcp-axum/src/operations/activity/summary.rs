//! The sums of a span of time, for charts.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::counts::{Sums, commonest};
use super::filing::id_at;
use super::sums::{DAY_MS, HOUR_MS, MINUTE_MS, SUMS, series};
use super::{Counts, Due, Recorder};
use crate::error::Error;
use crate::operations::tenant_scope::TenantScope;
use crate::store::Table;
use crate::util::{clock, digest};

const MOST_LISTED: usize = 50;
const MOST_RECORDS: usize = 1000;

/// The time that a [`Summary`] covers. Its last step is the one that is under way, in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Span {
    /// 60 minutes.
    Hour,
    /// 24 hours.
    Day,
    /// 7 days.
    Week,
    /// 30 days.
    Month,
}

/// The calls of a [`Span`]. A kill can leave an instance's last seconds out of it.
///
/// Each list has the 50 commonest, in order. A step keeps only its 200 commonest, so the counts of
/// rare ones can be too low.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Summary {
    /// The time that each point covers.
    pub step: Duration,
    /// One for each step, the oldest first.
    pub points: Vec<Point>,
    /// The sum of the points.
    pub total: Counts,
    /// The busiest tools.
    pub tools: Vec<ToolCounts>,
    /// The busiest callers.
    pub callers: Vec<CallerCount>,
    /// What models most often get wrong, which shows the description to mend.
    pub argument_errors: Vec<ArgumentError>,
}

/// The calls of one step.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Point {
    /// When the step begins.
    pub at: SystemTime,
    /// Its calls.
    pub counts: Counts,
}

/// The calls of one tool.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ToolCounts {
    /// Its name.
    pub tool: String,
    /// Its calls.
    pub counts: Counts,
}

/// The calls of one principal through one client.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CallerCount {
    /// The principal's subject.
    pub subject: String,
    /// Its tenant.
    pub tenant: Option<String>,
    /// The OAuth client.
    pub client: Option<String>,
    /// How many.
    pub calls: u64,
}

/// One fault in the arguments of one tool.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ArgumentError {
    /// The tool's name.
    pub tool: String,
    /// What the model was told, with `*` for each key that the schema does not name.
    pub message: String,
    /// How many calls had it.
    pub count: u64,
}

pub(crate) async fn summary(
    recorder: &Arc<Recorder>,
    span: Span,
    scope: Option<&TenantScope>,
) -> Result<Summary, Error> {
    let (step, steps) = match span {
        Span::Hour => (MINUTE_MS, 60),
        Span::Day => (HOUR_MS, 24),
        Span::Week => (DAY_MS, 7),
        Span::Month => (DAY_MS, 30),
    };
    let series = series(scope.map(|scope| &*scope.name), step);
    recorder.catch_up(Due::Series(series.clone())).await;
    let prefix = [SUMS, &series].concat();
    let table = Table::<Sums>::new(&*recorder.store, &prefix);
    let records = table.rows("", MOST_RECORDS).await?;

    let issuers: Option<Vec<_>> = scope
        .and_then(|scope| scope.issuers.as_ref())
        .map(|issuers| {
            issuers
                .iter()
                .map(|it| digest::short(&[it.as_bytes()]))
                .collect()
        });
    let is_in_scope =
        |id: &str| (issuers.as_ref()).is_none_or(|all| all.iter().any(|it| id.ends_with(it)));
    let (last, mut all) = (clock::now_ms() / step, Sums::default());
    let point = |number: u64| {
        let (start, mut counts) = (id_at(number * step), Counts::default());
        for (_, row) in records
            .iter()
            .filter(|(id, _)| id.starts_with(&start) && is_in_scope(id))
        {
            counts.add(&row.value.total);
            all.add(&row.value);
        }
        let at = UNIX_EPOCH + Duration::from_millis(number * step);
        Point { at, counts }
    };
    let points = (last + 1 - steps..=last).map(point).collect();

    let caller = |(key, calls): (String, u64)| {
        let (subject, tenant, client) = serde_json::from_str(&key).ok()?;
        Some(CallerCount {
            subject,
            tenant,
            client,
            calls,
        })
    };
    let fault = |(key, count): (String, u64)| {
        let (tool, message) = serde_json::from_str(&key).ok()?;
        Some(ArgumentError {
            tool,
            message,
            count,
        })
    };
    let tools = commonest(all.tools, MOST_LISTED, |counts| counts.calls);
    let by_count = |all| commonest(all, MOST_LISTED, |count| *count);
    Ok(Summary {
        step: Duration::from_millis(step),
        points,
        total: all.total,
        tools: tools
            .map(|(tool, counts)| ToolCounts { tool, counts })
            .collect(),
        callers: by_count(all.callers).filter_map(caller).collect(),
        argument_errors: by_count(all.argument_errors).filter_map(fault).collect(),
    })
}
