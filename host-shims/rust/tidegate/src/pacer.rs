//! When to tick, and how much a job may do now.

use crate::convert::{blank, lock, microseconds, monotonic_microseconds, unsigned};
use crate::{Monitor, Pace, Readings, Result, sys};
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Says when to tick. It cannot be shared:
///
/// ```compile_fail,E0277
/// fn share(_: &impl Sync) {}
/// share(&tidegate::Ticker::new(std::time::Duration::from_millis(100)));
/// ```
pub struct Ticker {
    raw: sys::tidegate_ticker,
    interval: i64,
    _one_thread: PhantomData<Cell<()>>,
}

impl Ticker {
    /// The first tick is an `interval` after the first call. Missed ticks are not made up.
    pub fn new(interval: Duration) -> Self {
        let (raw, interval) = (blank!(tidegate_ticker), microseconds(interval));
        Self { raw, interval, _one_thread: PhantomData }
    }

    /// How long until the next tick. It answers zero once for each.
    pub fn ask(&mut self) -> Duration {
        let now = monotonic_microseconds();
        // SAFETY: the ticker is ours alone.
        let wait = unsafe { sys::tidegate_ticker_wait(&mut self.raw, now, self.interval) };
        Duration::from_micros(unsigned(wait))
    }

    /// Sleeps until the next tick.
    pub fn wait(&mut self) {
        while let wait = self.ask()
            && !wait.is_zero()
        {
            std::thread::sleep(wait);
        }
    }
}

/// What a worker does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Does up to so many units, and reports them.
    Batch(u64),
    /// Waits this long, or until the next tick if that is sooner, and asks again.
    Wait(Duration),
    /// Waits for the next tick, since the limit is 0.
    Paused,
}

/// Keeps one job to a limit in units a second, and sizes its batches. Any number of workers may
/// share one. It is paused until its first tick.
pub struct Pacer {
    raw: Mutex<sys::tidegate_pacer>,
    limit_set: Condvar,
}

impl Default for Pacer {
    fn default() -> Self {
        Self::new(Duration::ZERO, None)
    }
}

impl Pacer {
    /// A batch is `batch_time`'s worth of the limit, and at most `max_batch`. Zero means 10 ms.
    pub fn new(batch_time: Duration, max_batch: Option<u64>) -> Self {
        let raw = sys::tidegate_pacer {
            batch_time: microseconds(batch_time),
            max_batch: max_batch.map_or(0, |most| most.max(1).try_into().unwrap_or(i64::MAX)),
            ..blank!(tidegate_pacer)
        };
        Self { raw: Mutex::new(raw), limit_set: Condvar::new() }
    }

    /// Answers at once, so an async task may call it.
    pub fn ask(&self) -> Turn {
        next_turn(&mut lock(&self.raw))
    }

    /// Blocks until there is a batch to do, or gives `None` after `timeout`.
    pub fn wait(&self, timeout: Duration) -> Option<u64> {
        let began = Instant::now();
        let mut raw = lock(&self.raw);
        loop {
            let wait = match next_turn(&mut raw) {
                Turn::Batch(units) => return Some(units),
                Turn::Wait(wait) => wait,
                Turn::Paused => Duration::MAX,
            };
            let left = timeout.checked_sub(began.elapsed())?;
            let woken = self.limit_set.wait_timeout(raw, wait.min(left));
            raw = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Charges work that has been done. With no `remaining`, the last one stands.
    pub fn report(&self, done: f64, remaining: Option<f64>) {
        let mut raw = lock(&self.raw);
        // SAFETY: this thread has the pacer's lock.
        unsafe {
            sys::tidegate_pacer_report(&mut *raw, monotonic_microseconds(), done, remaining.into())
        }
    }

    /// Adds `used` and `remaining` to the readings, ticks the monitor and applies its limit. After
    /// an error the last limit stays.
    pub fn tick(&self, monitor: &Monitor, mut readings: Readings) -> Result<Pace> {
        let mut taken = blank!(sized tidegate_readings);
        // SAFETY: this thread has the pacer's lock, until the end of the statement.
        unsafe {
            sys::tidegate_pacer_take(&mut *lock(&self.raw), monotonic_microseconds(), &mut taken)
        };
        readings.used = taken.used.get();
        readings.remaining = taken.remaining.get().or(readings.remaining);
        monitor.tick(&readings).inspect(|pace| self.set_limit(pace.limit))
    }

    /// Applies a limit at once, as after a pause or a reload.
    pub fn set_limit(&self, limit: u64) {
        let limit = limit.try_into().unwrap_or(i64::MAX);
        let mut raw = lock(&self.raw);
        // SAFETY: this thread has the pacer's lock.
        unsafe { sys::tidegate_pacer_set_limit(&mut *raw, monotonic_microseconds(), limit) };
        self.limit_set.notify_all();
    }
}

fn next_turn(pacer: &mut sys::tidegate_pacer) -> Turn {
    // SAFETY: the pacer is ours alone.
    let turn = unsafe { sys::tidegate_pacer_ask(pacer, monotonic_microseconds()) };
    match turn.wait {
        0 => Turn::Batch(unsigned(turn.batch)),
        i64::MAX => Turn::Paused,
        wait => Turn::Wait(Duration::from_micros(unsigned(wait))),
    }
}
