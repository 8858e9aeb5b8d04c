//! Quotas in one round trip, by the script `quotas.lua`.

use std::sync::Arc;
use std::time::Duration;

use mcp_axum::store::{Admission, Demand, StoreError};
use redis::{Script, ScriptInvocation};
use tokio::time::{Instant, sleep_until};

use crate::connection::CommandConnection;
use crate::slots::{CountReport, Slots};

/// How long after its instance dies a slot is freed.
const LIFETIME: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(5);
/// The server does nothing else while a script runs.
const REPORTS_AT_ONCE: usize = 200;

pub(crate) struct RedisQuotas {
    link: Arc<CommandConnection>,
    prefix: String,
    instance: u64,
    slots: Arc<Slots>,
    script: Script,
}

impl RedisQuotas {
    pub(crate) fn new(link: Arc<CommandConnection>, prefix: String) -> Result<Self, StoreError> {
        Ok(Self {
            link,
            prefix,
            instance: getrandom::u64().map_err(|error| StoreError::new(error.to_string()))?,
            slots: Arc::default(),
            script: Script::new(include_str!("quotas.lua")),
        })
    }

    /// Work that starts while the server is down holds a slot too, which is reported later.
    pub(crate) async fn admit(&self, demand: &Demand) -> Admission {
        let key = |quota: &str| format!("{}:{}:{quota}", self.prefix, demand.principal);
        let mut call = self.call("admit");
        let rate = demand
            .rate
            .map(|rate| (rate.per_second, rate.burst, rate.cost));
        call.key(key("rate")).arg(rate.unwrap_or_default());
        let slot = demand.place.map(|wanted| {
            let (slot, report) = self.slots.take(key(wanted.limit).into());
            add_report(call.arg(wanted.most), &report);
            slot
        });
        match self.run(call).await {
            Ok(0) | Err(_) => Admission::Granted(Box::new(slot)),
            Ok(..0) => Admission::Full,
            Ok(micros) => Admission::TooFast(Duration::from_micros(micros.unsigned_abs())),
        }
    }

    /// Reports each freed slot at once and renews the rest, and connects again after an error.
    pub(crate) async fn keep_reporting(self: Arc<Self>) {
        let mut renewal = Instant::now();
        loop {
            let renews = self.link.reconnect().await || Instant::now() >= renewal;
            if renews {
                renewal = Instant::now() + RENEWAL;
            }
            let reports = self.slots.reports(renews);
            // An empty renewal finds a dead connection before a call does.
            let empty = (renews && reports.is_empty()).then_some(&reports[..]);
            for batch in reports.chunks(REPORTS_AT_ONCE).chain(empty) {
                let mut call = self.call("report");
                batch
                    .iter()
                    .for_each(|report| add_report(&mut call, report));
                if self.run(call).await.is_err() {
                    break;
                }
            }
            tokio::select! {
                () = self.slots.freed.notified() => {}
                () = self.link.broken.notified() => {}
                () = sleep_until(renewal) => {}
            }
        }
    }

    fn call(&self, action: &str) -> ScriptInvocation<'_> {
        let mut call = self.script.prepare_invoke();
        call.arg((action, self.instance, LIFETIME.as_secs()));
        call
    }

    async fn run(&self, call: ScriptInvocation<'_>) -> Result<i64, StoreError> {
        self.link
            .run(|mut connection| async move { call.invoke_async(&mut connection).await })
            .await
    }
}

fn add_report(call: &mut ScriptInvocation<'_>, report: &CountReport) {
    call.key(&*report.key).arg((report.count, report.serial));
}
