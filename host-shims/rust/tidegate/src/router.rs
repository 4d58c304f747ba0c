//! A router's backends, with the requests that wait for them and the pins that keep to them.

use crate::convert::{Strings, Visited, array_text, c_enum, collect, context, text};
use crate::error::check;
use crate::library::Handle;
use crate::{Library, Result, sys};
use std::ffi::{c_char, c_int, c_void};
use std::sync::Arc;

c_enum! {
    /// What the host knows of a backend.
    pub enum BackendState {
        /// Requests are sent.
        Ready = TIDEGATE_BACKEND_READY,
        /// Requests queue until it has started.
        Uninitialized = TIDEGATE_BACKEND_UNINITIALIZED,
        /// Requests queue until it is connected.
        Connecting = TIDEGATE_BACKEND_CONNECTING,
        /// Requests are rejected, since it is down.
        Failed = TIDEGATE_BACKEND_FAILED,
        /// Requests are rejected while it shuts down.
        Closing = TIDEGATE_BACKEND_CLOSING,
        /// Requests are rejected, since it has shut down.
        Closed = TIDEGATE_BACKEND_CLOSED,
    }
    else Closed, named by tidegate_backend_state_name
}

c_enum! {
    /// How a request left the queue.
    pub enum Release {
        /// Send it to its backend now.
        Send = TIDEGATE_RELEASED,
        /// Its backend rejects requests, or is gone.
        Failed = TIDEGATE_RELEASE_FAILED,
        /// It has waited for `queue_timeout`.
        Expired = TIDEGATE_RELEASE_EXPIRED,
    }
    else Failed, named by tidegate_release_name
}

/// A request that has left the queue. Each comes back exactly once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Released {
    /// Its ticket's id.
    pub id: String,
    /// What it was waiting for.
    pub backend: String,
    /// What to do with it.
    pub release: Release,
}

/// Where a backend stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backend {
    /// As the file spells it.
    pub name: String,
    /// The last that it was given.
    pub state: BackendState,
    /// The requests that wait for it.
    pub queue_depth: u64,
    /// The pins that keep to it.
    pub pins: u64,
    /// The requests that were sent to it without waiting.
    pub sent: u64,
}

impl Visited for Backend {
    type Raw = sys::tidegate_backend_status;

    unsafe fn copy(raw: &Self::Raw) -> Self {
        let (name, state) = (array_text(&raw.name).into(), BackendState::from_c(raw.state));
        Self { name, state, queue_depth: raw.queue_depth, pins: raw.pins, sent: raw.sent }
    }
}

/// Sends each request to one of several backends, holds it, or rejects it.
#[derive(Clone)]
pub struct Router(pub(crate) Arc<Handle<sys::tidegate_router>>);

impl Library {
    /// The router of that name, whether or not the file defines it yet.
    pub fn router(&self, name: &str) -> Result<Router> {
        Handle::open(self, name, sys::tidegate_router_open, sys::tidegate_router_close).map(Router)
    }
}

impl Router {
    /// Gives back each request that has expired or need wait no longer, in arrival order. Call it
    /// every so often, and after a reload. Requests may come back even with an error, as when a
    /// reload has dropped the router.
    pub fn sweep(&self, each: impl FnMut(Released)) -> Result<()> {
        // SAFETY: the handle is open, and the context is the list that `push_released` expects.
        give_back(each, |list, error| unsafe {
            sys::tidegate_router_sweep(self.0.raw(), self.0.now(), Some(push_released), list, error)
        })
    }

    /// Sets a backend's state, and [sweeps](Self::sweep) in the same step.
    pub fn set_backend(
        &self,
        backend: &str,
        state: BackendState,
        each: impl FnMut(Released),
    ) -> Result<()> {
        let mut strings = Strings::default();
        let name = strings.add("the backend", backend)?;
        let (raw, now, state) = (self.0.raw(), self.0.now(), state as u32);
        // SAFETY: as in `sweep`, and the name outlives the call.
        give_back(each, |list, error| unsafe {
            sys::tidegate_router_set_backend(
                raw,
                now,
                name,
                state,
                Some(push_released),
                list,
                error,
            )
        })
    }

    /// Takes a request whose client has left out of the queue, and says whether it was there.
    pub fn withdraw(&self, id: &str) -> Result<bool> {
        let mut strings = Strings::default();
        let id = strings.add("the id", id)?;
        // SAFETY: the handle is open, and the id outlives the call.
        Ok(unsafe { sys::tidegate_router_withdraw(self.0.raw(), id) })
    }

    /// Ends a pin, and says whether there was one.
    pub fn unpin(&self, pin: &str) -> Result<bool> {
        let mut strings = Strings::default();
        let (pin, mut existed) = (strings.add("the pin", pin)?, false);
        // SAFETY: the handle is open, and the pin outlives the call.
        check(|error| unsafe {
            sys::tidegate_router_unpin(self.0.raw(), pin, &mut existed, error)
        })?;
        Ok(existed)
    }

    /// Where each backend stands.
    pub fn backends(&self) -> Result<Vec<Backend>> {
        let mut backends = Vec::<Backend>::new();
        let list = context(&mut backends);
        // SAFETY: the handle is open, and the context is the list that `collect` expects.
        check(|error| unsafe {
            sys::tidegate_router_each_backend(self.0.raw(), Some(collect::<Backend>), list, error)
        })?;
        Ok(backends)
    }
}

/// The host's code runs only once the library has returned, so it may panic or call it again.
fn give_back(
    each: impl FnMut(Released),
    call: impl FnOnce(*mut c_void, *mut sys::tidegate_error) -> c_int,
) -> Result<()> {
    let mut released = Vec::<Released>::new();
    let result = check(|error| call(context(&mut released), error));
    released.into_iter().for_each(each);
    result
}

unsafe extern "C" fn push_released(
    list: *mut c_void,
    id: *const c_char,
    backend: *const c_char,
    release: u32,
) {
    let release = Release::from_c(release);
    // SAFETY: the context is `give_back`'s list, and the strings are valid during the call.
    unsafe {
        (*list.cast::<Vec<Released>>()).push(Released {
            id: text(id),
            backend: text(backend),
            release,
        })
    }
}
