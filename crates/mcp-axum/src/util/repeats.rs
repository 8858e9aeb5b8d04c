//! Logs a warning that keeps coming once a minute, with a count.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use parking_lot::Mutex;
use tracing::Level;

const PERIOD: Duration = Duration::from_mins(1);

/// How often each message has been held back. The log is the process's, so this is too.
static HELD_BACK: Mutex<BTreeMap<&'static str, u64>> = Mutex::new(BTreeMap::new());

/// Logs a warning and its cause. For the next minute the same `message` is only counted, and then
/// logged once more with the field `repeats`.
pub fn warn_repeated(message: &'static str, cause: &dyn Debug) {
    log_repeated(Level::WARN, message, cause);
}

/// `level` is `WARN` or `ERROR`.
pub(crate) fn log_repeated(level: Level, message: &'static str, cause: &dyn Debug) {
    let mut held_back = HELD_BACK.lock();
    if let Some(repeats) = held_back.get_mut(message) {
        *repeats += 1;
        return;
    }
    held_back.insert(message, 0);
    drop(held_back);
    log(level, message, Some(cause), None);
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
        let repeats = HELD_BACK.lock().remove(self.1);
        if repeats > Some(0) {
            log(self.0, self.1, None, repeats);
        }
    }
}

fn log(level: Level, message: &str, cause: Option<&dyn Debug>, repeats: Option<u64>) {
    let cause = cause.map(tracing::field::debug);
    match level {
        Level::ERROR => tracing::error!(target: "mcp_axum", cause, repeats, "{message}"),
        _ => tracing::warn!(target: "mcp_axum", cause, repeats, "{message}"),
    }
}
