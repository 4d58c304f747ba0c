//! Making readings.

use crate::convert::{blank, lock, microseconds, monotonic_microseconds};
use crate::{Readings, sys};
use std::cell::{Cell, UnsafeCell};
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Turns the foreground's requests into `signal` and `demand`. It counts the requests that a stall
/// kept from being sent, and those that have not ended, so a stuck server does not look idle.
/// Clones share one meter.
///
/// ```
/// let meter = tidegate::Meter::new();
/// let mut connection = meter.connection();
/// let request = connection.begin();
/// // Serve it.
/// drop(request);
/// assert!(meter.take(0.99).signal.is_some());
/// ```
#[derive(Clone)]
pub struct Meter(Arc<Shared>);

struct Shared {
    raw: UnsafeCell<sys::tidegate_meter>,
    /// By address. Whoever holds this lock is the meter's one taker.
    connections: Mutex<HashMap<usize, Arc<Mutex<ConnectionState>>>>,
}

// SAFETY: any number of threads may add to a meter while one takes.
unsafe impl Sync for Shared {}

struct ConnectionState {
    raw: sys::tidegate_connection,
    began: Option<Instant>,
    is_blocked: bool,
}

impl Default for Meter {
    fn default() -> Self {
        Self::new()
    }
}

impl Meter {
    /// An empty meter. It needs no library.
    pub fn new() -> Self {
        let raw = UnsafeCell::new(blank!(tidegate_meter));
        Self(Arc::new(Shared { raw, connections: Mutex::default() }))
    }

    /// A source of requests that come one at a time. Keep it, since the meter learns its rate.
    pub fn connection(&self) -> Connection {
        let raw = blank!(tidegate_connection);
        let state = Arc::new(Mutex::new(ConnectionState { raw, began: None, is_blocked: false }));
        lock(&self.0.connections).insert(Arc::as_ptr(&state).addr(), state.clone());
        Connection { meter: self.clone(), state, _one_thread: PhantomData }
    }

    /// For a host that has only totals: so many requests ended, with waits that were spread evenly
    /// between these two. For a mean, pass it as both.
    pub fn add_totals(&self, requests: u64, shortest: Duration, longest: Duration) {
        let (shortest, longest) = (microseconds(shortest), microseconds(longest));
        // SAFETY: both calls are [thread-safe].
        unsafe {
            sys::tidegate_meter_count(self.0.raw.get(), requests);
            sys::tidegate_meter_add_waits(self.0.raw.get(), requests as f64, shortest, longest);
        }
    }

    /// The readings since the last take. `signal` is that quantile of the waits, in milliseconds.
    pub fn take(&self, quantile: f64) -> Readings {
        let connections = lock(&self.0.connections);
        let (meter, now) = (self.0.raw.get(), monotonic_microseconds());
        for state in connections.values() {
            let state = lock(state);
            let Some(began) = state.began else { continue };
            let waited = microseconds(began.elapsed());
            // SAFETY: this is the one taker, and it has the connection's lock.
            unsafe {
                sys::tidegate_meter_add_unfinished(meter, &state.raw, now, waited, state.is_blocked)
            }
        }
        let mut taken = blank!(sized tidegate_readings);
        // SAFETY: this is the one taker.
        unsafe { sys::tidegate_meter_take(meter, now, quantile, &mut taken) };
        Readings { signal: taken.signal.get(), demand: taken.demand.get(), ..Readings::default() }
    }
}

/// One source of a [`Meter`]'s requests. It can move to another thread, but cannot be shared:
///
/// ```compile_fail,E0277
/// fn share(_: &impl Sync) {}
/// share(&tidegate::Meter::new().connection());
/// ```
pub struct Connection {
    meter: Meter,
    state: Arc<Mutex<ConnectionState>>,
    _one_thread: PhantomData<Cell<()>>,
}

impl Connection {
    /// A request begins now.
    pub fn begin(&mut self) -> Request<'_> {
        self.begin_at(Instant::now())
    }

    /// A request has been waiting since `arrived`, as in a queue.
    pub fn begin_at(&mut self, arrived: Instant) -> Request<'_> {
        let mut state = lock(&self.state);
        (state.began, state.is_blocked) = (Some(arrived), false);
        drop(state);
        Request(self)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        lock(&self.meter.0.connections).remove(&Arc::as_ptr(&self.state).addr());
    }
}

/// A request that is being timed. It ends when it is dropped.
#[must_use = "the request ends when this is dropped"]
pub struct Request<'a>(&'a mut Connection);

impl Request<'_> {
    /// Says whether it is holding other requests up, as when it waits for a lock.
    pub fn set_blocked(&mut self, is_blocked: bool) {
        lock(&self.0.state).is_blocked = is_blocked;
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        let waited = state.began.take().map_or(0, |began| microseconds(began.elapsed()));
        let meter = self.0.meter.0.raw.get();
        // SAFETY: threads may share the meter, and this one has the connection's lock.
        unsafe { sys::tidegate_meter_add(meter, &mut state.raw, monotonic_microseconds(), waited) }
    }
}

/// Measures [`Readings::quota_use`] for this process's cgroup. It cannot be shared:
///
/// ```compile_fail,E0277
/// fn share(_: &impl Sync) {}
/// share(&tidegate::QuotaMeter::default());
/// ```
pub struct QuotaMeter(sys::tidegate_quota_meter, PhantomData<Cell<()>>);

impl Default for QuotaMeter {
    fn default() -> Self {
        Self(blank!(tidegate_quota_meter), PhantomData)
    }
}

impl QuotaMeter {
    /// The use since the last take. `None` at the first, and if there is no quota.
    pub fn take(&mut self) -> Option<f64> {
        // SAFETY: the meter is ours alone.
        unsafe { sys::tidegate_quota_meter_take(&mut self.0, monotonic_microseconds()) }.get()
    }
}
