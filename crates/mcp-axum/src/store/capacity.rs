use std::time::Duration;

/// What a [`Store`](super::Store) can take, so that the endpoint can share it out between
/// callers. The default sets no bounds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Capacity {
    pub(crate) transactions: Option<(usize, Duration)>,
    pub(crate) per_caller: Option<usize>,
    pub(crate) bytes: Option<u64>,
}

impl Capacity {
    /// It runs `at_once` transactions, and a call may wait up to `wait` for its turn. Leave
    /// connections beside them for plain reads and writes.
    #[must_use]
    pub fn transactions(mut self, at_once: usize, wait: Duration) -> Self {
        self.transactions = Some((at_once.max(1), wait));
        self
    }

    /// One caller has at most this many of those transactions.
    #[must_use]
    pub fn transactions_per_caller(mut self, most: usize) -> Self {
        self.per_caller = Some(most.max(1));
        self
    }

    /// It is full at this size. A principal then gets at most a quarter.
    #[must_use]
    pub fn bytes(mut self, bytes: u64) -> Self {
        self.bytes = Some(bytes);
        self
    }
}
