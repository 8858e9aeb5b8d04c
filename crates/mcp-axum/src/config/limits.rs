//! The limits of an endpoint, and those that a tool overrides.

use std::time::Duration;

use crate::error::BuildError;

const MIB: usize = 1 << 20;

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

__limits! {
    /// The limits of an endpoint. All are on by default.
    ///
    /// An error for passing a limit has its setter's name in `data.limit`.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let limits = mcp_axum::Limits::default().body_size(1 << 20).call_time(Duration::from_secs(30));
    /// ```
    ///
    /// A limit of zero is an error from `build`, except for `drain_time`.
    ///
    /// # What a request costs
    ///
    /// A call is any request but a subscription, so a list counts too. It holds its place until its
    /// handler has ended and its last byte has left.
    ///
    /// | Request | Tokens of `call_rate` |
    /// |---|---|
    /// | A call | 1, and 1 more for each 64 KiB of its body, its result and its notifications |
    /// | Parsing, checking and writing a large one | 1 for each 5 ms |
    /// | A subscription | 1 for each URI and task id, since each is read |
    /// | One that is malformed, too heavy or unauthorized, names nothing, or is a notification | 1, and 1 more for each KiB, up to 500 |
    ///
    /// A principal who has one token is served, and can go into debt. A body of 64 KiB or more is not
    /// parsed while its sender is over a quota, so that 429 has no `id`. A principal gets 200 of its 429s
    /// at once and then 20 a second, or fewer for large requests. Any more come about a second late,
    /// which slows a client that ignores `Retry-After`. Its large requests are parsed and checked on
    /// one thread at a time for each 200 of `call_rate`.
    ///
    /// A principal's bodies of 64 KiB or more take turns, at half of what its rate pays for: by default
    /// 6.25 MiB a second, after a first 16 MiB. One that has waited 5 to 15 s gets a 429, and the wait is
    /// not part of `upload_time`. A body that arrives in one piece takes nothing from `upload_budget`.
    ///
    /// `json_memory` is estimated before any parsing. A number takes 32 bytes and an object at least 670,
    /// so the default holds about 900,000 numbers, or 28,000 rows of six fields. A body under 175 KiB
    /// cannot reach it. JSON that a repair reads out of strings gets an eighth more.
    ///
    /// A call queues 64 KiB for a slow reader. Past that, each progress report replaces the one before,
    /// and a log message waits for room. The last report and the result are never dropped.
    ///
    /// # A share of the store
    ///
    /// A record counts against `stored_bytes` as its size plus about 300 bytes, for up to a sixteenth
    /// longer than it lasts. Anonymous callers have one share together, or the whole store where the
    /// endpoint has no authentication. Each instance merges its count into the store every 10 s, or
    /// within 1 s once that is a 64th of the share. So a share can be passed by this much:
    ///
    /// | Cause | Overshoot |
    /// |---|---|
    /// | Work that was admitted is still recorded | The results of the calls and tasks in flight. On a store of a fixed size they stop at half of it, and then end as on a full store |
    /// | Other instances' writes are seen at a merge | For each instance, a 64th of the share and 1 s of writes |
    /// | An instance is killed before a merge | The same, once |
    pub struct Limits;

    /// The bytes of one request body. 4 MiB.
    body_size: usize = 4 * MIB,
    /// How deeply JSON may nest. 128, which is also the most allowed.
    json_depth: usize = 128,
    /// The memory that one request's JSON may take once it is parsed. 28 MiB. A `body_size` over
    /// 4 MiB raises it in proportion.
    json_memory: usize = 28 * MIB,
    /// The bytes of a progress token, which each report repeats. 1 KiB.
    progress_token_size: usize = 1024,
    /// The time to upload one body. 30 s.
    upload_time: Duration = secs(30),
    /// The bytes of all bodies being read at once. 256 MiB, of which a principal gets a quarter.
    /// That quarter also holds the large bodies of its running calls.
    upload_budget: usize = 256 * MIB,
    /// The bytes of one result. 16 MiB.
    result_size: usize = 16 * MIB,
    /// The notifications on one call's stream. 100,000.
    stream_events: usize = 100_000,
    /// The bytes of notifications on one call's stream. 64 MiB.
    stream_size: usize = 64 * MIB,
    /// The time of one call. 5 min.
    call_time: Duration = secs(300),
    /// The calls in flight on this instance. 10,000.
    calls: usize = 10_000,
    /// The calls in flight for one principal. 128.
    calls_per_principal: usize = 128,
    /// The requests a second for one principal, or `None` for any number. 200.
    call_rate: Option<u32> = Some(200),
    /// The requests that a rested principal can make at once. 1,000.
    call_burst: u32 = 1000,
    /// The subscriptions open on this instance. 50,000.
    subscriptions: usize = 50_000,
    /// The subscriptions open for one principal. 64.
    subscriptions_per_principal: usize = 64,
    /// The URIs and task ids of one subscription. 1,024.
    subscription_uris: usize = 1024,
    /// The bytes of one subscription's URIs and task ids. 256 KiB.
    subscription_size: usize = MIB / 4,
    /// The tasks running on this instance. 10,000.
    tasks: usize = 10_000,
    /// The tasks running on this instance for one principal. 64.
    tasks_per_principal: usize = 64,
    /// The tasks stored for one principal, finished ones too, over all instances. 1,000.
    stored_tasks: usize = 1000,
    /// The bytes stored for one principal, over all instances. 32 GiB, and at most a quarter of a
    /// store of a fixed size. `u64::MAX` lifts both.
    stored_bytes: u64 = 32 << 30,
    /// The records stored for one principal, over all instances. 20,000,000.
    stored_records: u64 = 20_000_000,
    /// The time from a task's start to its end. 1 h.
    task_time: Duration = secs(3600),
    /// The runs in a row that a resumable task gets without saving a new checkpoint. 8.
    task_attempts: u32 = 8,
    /// The bytes of one checkpoint, as JSON. 1 MiB.
    checkpoint_size: usize = MIB,
    /// How long a principal's revocation is remembered. No token should outlast it. 30 days.
    revocation_retention: Duration = secs(30 * 24 * 3600),
    /// How long a task is kept after its time is up. 1 h.
    task_retention: Duration = secs(3600),
    /// How long an idempotency key is remembered. 24 h.
    idempotency_retention: Duration = secs(24 * 3600),
    /// How long a client has to answer an `input_required` result. 15 min.
    input_time: Duration = secs(900),
    /// How long a call waits for its [approval](crate::approval), and then how long that is good for. 1 h.
    approval_time: Duration = secs(3600),
    /// One principal's approvals that wait, are unused or were declined. 32.
    approvals_per_principal: usize = 32,
    /// The steps of one [plan](crate::Tool::plan). 50.
    plan_steps: usize = 50,
    /// The owners whose [toolsets](crate::toolset) this instance keeps compiled. 10,000.
    toolsets: usize = 10_000,
    /// The memory of those toolsets, by an estimate that errs high. 512 MiB.
    toolset_memory: usize = 512 * MIB,
    /// The same for one owner's toolset. 32 MiB, and at most the `toolset_memory`.
    toolset_size: usize = 32 * MIB,
    /// How long a toolset is used if no word of a change arrives. 5 min.
    toolset_age: Duration = secs(300),
    /// The time for the resolver to give one toolset. 4 s.
    resolver_time: Duration = secs(4),
    /// How long a shutdown lets calls and tasks finish. 10 s.
    drain_time: Duration = secs(10),
}

impl Limits {
    /// Lifts the limits on rate, on concurrent calls, subscriptions and tasks, and on what a
    /// principal stores, for load tests.
    #[must_use]
    pub fn without_quotas(self) -> Self {
        const ANY: usize = usize::MAX;
        self.call_rate(None)
            .calls(ANY)
            .calls_per_principal(ANY)
            .subscriptions(ANY)
            .subscriptions_per_principal(ANY)
            .tasks(ANY)
            .tasks_per_principal(ANY)
            .stored_tasks(ANY)
            .stored_bytes(u64::MAX)
            .stored_records(u64::MAX)
    }

    pub(crate) fn most_json_memory(&self) -> usize {
        let raised = (self.json_memory / 4).saturating_mul(self.body_size.div_ceil(MIB));
        raised.max(self.json_memory)
    }

    pub(crate) fn json(&self) -> JsonLimits {
        JsonLimits {
            depth: self.json_depth,
            memory: self.most_json_memory(),
        }
    }

    pub(crate) fn check(&self) -> Result<(), BuildError> {
        // No rate, and no wait at shutdown, are real choices.
        let checked = self
            .clone()
            .call_rate(self.call_rate.or(Some(1)))
            .drain_time(Duration::MAX);
        if let Some(name) = checked
            .first_zero()
            .or((self.call_rate == Some(0)).then_some("call_rate"))
        {
            return Err(BuildError::setting(
                name,
                "a limit of zero would refuse everything",
            ));
        }
        if self.json_depth > 128 {
            return Err(BuildError::setting(
                "json_depth",
                "the JSON parser goes no deeper than 128",
            ));
        }
        if self.upload_budget < self.body_size {
            return Err(BuildError::setting(
                "upload_budget",
                "it must be at least `body_size`",
            ));
        }
        Ok(())
    }
}

/// What a request's JSON is held to before it is parsed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct JsonLimits {
    pub(crate) depth: usize,
    pub(crate) memory: usize,
}

/// The limits of one call that a tool sets for itself.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Overrides {
    pub(crate) call_time: Option<Duration>,
    pub(crate) task_time: Option<Duration>,
    pub(crate) result_size: Option<usize>,
    pub(crate) stream_events: Option<usize>,
    pub(crate) stream_size: Option<usize>,
}

/// The limits that hold for one call.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CallLimits {
    pub(crate) call_time: Duration,
    pub(crate) task_time: Duration,
    pub(crate) result_size: usize,
    pub(crate) stream_events: usize,
    pub(crate) stream_size: usize,
}

impl Overrides {
    pub(crate) fn or(self, limits: &Limits) -> CallLimits {
        CallLimits {
            call_time: self.call_time.unwrap_or(limits.call_time),
            task_time: self.task_time.unwrap_or(limits.task_time),
            result_size: self.result_size.unwrap_or(limits.result_size),
            stream_events: self.stream_events.unwrap_or(limits.stream_events),
            stream_size: self.stream_size.unwrap_or(limits.stream_size),
        }
    }
}

/// The kinds of work that have limits of their own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Work {
    Call,
    Subscription,
    Task,
}

impl Work {
    /// The name and value of the instance's limit, and then of a principal's.
    pub(crate) fn limits(self, limits: &Limits) -> [(&'static str, usize); 2] {
        match self {
            Self::Call => [
                ("calls", limits.calls),
                ("calls_per_principal", limits.calls_per_principal),
            ],
            Self::Subscription => [
                ("subscriptions", limits.subscriptions),
                (
                    "subscriptions_per_principal",
                    limits.subscriptions_per_principal,
                ),
            ],
            Self::Task => [
                ("tasks", limits.tasks),
                ("tasks_per_principal", limits.tasks_per_principal),
            ],
        }
    }
}
