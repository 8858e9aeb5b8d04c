//! Logs a warning that keeps coming once a minute, with a count.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use parking_lot::Mutex;
use tracing::Level;

const PERIOD: Duration = Duration::from_mins(1);
/// The different causes of one message that are logged in a period.
const MOST_CAUSES: usize = 3;

/// The log is the process's, so this is too.
static RECENT: Mutex<BTreeMap<&'static str, Recent>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Recent {
    causes: Vec<String>,
    held_back: u64,
}

/// Logs a warning and its cause. For the next minute the same `message` is only counted, but for
/// two other causes, and then it is logged once more with the field `repeats`.
pub fn warn_repeated(message: &'static str, cause: &dyn Debug) {
    log_repeated(Level::WARN, message, cause);
}

/// `level` is `WARN` or `ERROR`.
pub(crate) fn log_repeated(level: Level, message: &'static str, cause: &dyn Debug) {
    let (cause, mut all) = (format!("{cause:?}"), RECENT.lock());
    let recent = all.entry(message).or_default();
    if recent.causes.len() == MOST_CAUSES || recent.causes.contains(&cause) {
        recent.held_back += 1;
        return;
    }
    let starts_period = recent.causes.is_empty();
    recent.causes.push(cause.clone());
    drop(all);
    log(level, message, Some(&cause), None);
    if !starts_period {
        return;
    }
    let period = Period(level, message);
    if let Ok(tokio) = tokio::runtime::Handle::try_current() {
        tokio.spawn(async move {
            tokio::time::sleep(PERIOD).await;
            drop(period);
        });
    }
}

/// Tells the count when it is dropped, so that the end of the process does not lose it.
struct Period(Level, &'static str);

impl Drop for Period {
    fn drop(&mut self) {
        let repeats = RECENT.lock().remove(self.1).map(|it| it.held_back);
        if repeats > Some(0) {
            log(self.0, self.1, None, repeats);
        }
    }
}

fn log(level: Level, message: &str, cause: Option<&str>, repeats: Option<u64>) {
    let cause = cause.map(tracing::field::display);
    match level {
        Level::ERROR => tracing::error!(target: "mcp_axum", cause, repeats, "{message}"),
        _ => tracing::warn!(target: "mcp_axum", cause, repeats, "{message}"),
    }
}
