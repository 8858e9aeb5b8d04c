use std::time::Duration;

use crate::util::clock::jittered;

const FIRST: Duration = Duration::from_millis(250);

/// The pauses between the attempts at one thing. They double from 250 ms, and each is jittered.
#[derive(Debug)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    /// Stops doubling at `longest`.
    pub fn up_to(longest: Duration) -> Self {
        Self {
            next: FIRST,
            longest,
        }
    }

    /// Sleeps for the next pause.
    pub async fn wait(&mut self) {
        let pause = self.next.min(self.longest);
        self.next = pause.saturating_mul(2);
        tokio::time::sleep(jittered(pause)).await;
    }

    /// Starts again from the first pause, as after a success.
    pub fn reset(&mut self) {
        self.next = FIRST;
    }
}
