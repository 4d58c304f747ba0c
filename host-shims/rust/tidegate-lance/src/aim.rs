//! Choosing the version to commit on, beside a writer that does not wait.
//!
//! A commit wins only if no writer commits between the reading of its head and the writing of its
//! manifest. Beside a busy writer the latest version is a poor head: part of the writer's gap has
//! passed, and the gate has yet to sync the head to disk. So after a loss the next try names a
//! version that is still to come, and starts the moment that it appears.

use std::time::{Duration, Instant};

use lance::{Dataset, Result};

use crate::store::Store;

const POLL_INTERVAL: Duration = Duration::from_micros(200);

pub struct Aim {
    /// How many versions the head is past the latest.
    lead: u64,
    /// How long to wait for each of those.
    patience: Duration,
    chosen_at: Instant,
    waited: Duration,
}

impl Aim {
    pub fn new() -> Self {
        Self {
            lead: 0,
            patience: Duration::ZERO,
            chosen_at: Instant::now(),
            waited: Duration::ZERO,
        }
    }

    pub fn choose(&mut self, latest: &Dataset) -> u64 {
        self.chosen_at = Instant::now();
        self.waited = Duration::ZERO;
        latest.version_id() + self.lead
    }

    /// Gives the chosen version, unless it does not come or already has a child. This sleeps, since
    /// tokio's timer is too coarse, so it must run under `block_on`.
    pub async fn reach(
        &mut self,
        store: &Store,
        latest: &Dataset,
        head: u64,
    ) -> Result<Option<Dataset>> {
        if store.has_version(latest, head + 1).await? {
            self.lost();
            return Ok(None);
        }
        for version in latest.version_id() + 1..=head {
            let began = Instant::now();
            let waited_before = self.waited;
            while !store.has_version(latest, version).await? {
                if began.elapsed() > self.patience {
                    self.lead = 0;
                    return Ok(None);
                }
                std::thread::sleep(POLL_INTERVAL);
                self.waited = waited_before + began.elapsed();
            }
        }
        latest.checkout_version(head).await.map(Some)
    }

    /// A writer has committed within this try, so it is likely to within twice that time.
    pub fn lost(&mut self) {
        self.patience = 2 * self.chosen_at.elapsed().saturating_sub(self.waited);
        if self.waited.is_zero() {
            self.lead += 1;
        }
    }
}
