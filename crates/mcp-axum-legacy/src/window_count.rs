use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Counts by key, and forgets everything after each period.
pub(crate) struct WindowCount {
    period: Duration,
    window: Mutex<(Instant, HashMap<String, u32>)>,
}

impl WindowCount {
    pub(crate) fn new(period: Duration) -> Self {
        let window = Mutex::new((Instant::now(), HashMap::new()));
        Self { period, window }
    }

    /// Counts one more, and gives the key's count in this period.
    pub(crate) fn add(&self, key: &str) -> u32 {
        let mut window = self.window.lock();
        if window.0.elapsed() >= self.period {
            *window = (Instant::now(), HashMap::new());
        }
        let count = window.1.entry(key.to_owned()).or_default();
        *count = count.saturating_add(1);
        *count
    }

    pub(crate) fn period(&self) -> Duration {
        self.period
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.period.saturating_sub(self.window.lock().0.elapsed())
    }
}
