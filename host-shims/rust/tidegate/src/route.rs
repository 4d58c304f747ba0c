//! Routing one request.

use crate::convert::{Strings, array_text, blank, c_enum, optional};
use crate::error::check;
use crate::{Error, Result, Router, sys};
use std::borrow::Cow;
use std::ffi::c_char;
use std::fmt;
use std::ptr::{self, NonNull};

c_enum! {
    /// What to do with a request.
    pub enum Routing {
        /// Refuse it, for the route's `reason`.
        Reject = TIDEGATE_REJECT,
        /// Send it to the route's backend.
        Send = TIDEGATE_SEND,
        /// Hold it until a sweep gives its id back.
        Queue = TIDEGATE_QUEUE,
    }
    else Reject, named by tidegate_routing_name
}

/// What makes a route stateful.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticket<'a> {
    /// The request is queued under this. With `None`, a host that is told to queue waits by itself.
    pub id: Option<&'a str>,
    /// Keeps the backend that it first gets, until it is unpinned or has been idle too long.
    pub pin: Option<&'a str>,
}

impl Ticket<'_> {
    fn to_c(self, router: &Router, strings: &mut Strings) -> Result<sys::tidegate_ticket> {
        Ok(sys::tidegate_ticket {
            now: router.0.now(),
            id: strings.add_optional("the id", self.id)?,
            pin: strings.add_optional("the pin", self.pin)?,
            ..blank!(sized tidegate_ticket)
        })
    }
}

/// A router's answer. It outlasts any reload.
#[derive(Clone)]
#[repr(align(16))] // See `Values`.
pub struct Route(sys::tidegate_route);

impl Route {
    /// What to do with the request.
    #[inline]
    pub fn routing(&self) -> Routing {
        Routing::from_c(self.0.routing)
    }

    /// The backend's place in the list that the [`Caller`] was made with.
    #[inline]
    pub fn backend_index(&self) -> Option<usize> {
        optional(self.0.backend_index.into())
    }

    /// The backend's name, if one was chosen.
    pub fn backend(&self) -> Option<Cow<'_, str>> {
        Some(array_text(&self.0.backend)).filter(|name| !name.is_empty())
    }

    /// For a rejection, the rule's own text, or a name such as `no_route` or `queue_full`.
    pub fn reason(&self) -> Option<Cow<'_, str>> {
        (self.routing() == Routing::Reject).then(|| array_text(&self.0.reason))
    }

    /// The rule that matched, counted from 1. `None` for the default or a pin.
    pub fn rule(&self) -> Option<u32> {
        Some(self.0.rule).filter(|&rule| rule > 0)
    }

    /// The generation of the file that it came from.
    pub fn generation(&self) -> u64 {
        self.0.generation
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = out.debug_tuple("Route");
        out.field(&self.routing()).field(&self.backend()).field(&self.reason()).finish()
    }
}

/// These are written 16 bytes at a time. Unaligned, such a write may straddle two pages, which costs
/// half as much again as the whole route.
#[repr(align(16))]
struct Values<const N: usize>([sys::tidegate_text; N]);

/// A value has a length and no terminator, so it may hold any bytes.
#[inline]
fn value_to_c(value: &impl AsRef<[u8]>) -> sys::tidegate_text {
    let bytes = value.as_ref();
    sys::tidegate_text { bytes: bytes.as_ptr().cast(), length: bytes.len() }
}

impl Router {
    /// Routes by the attributes' names, under the router's lock. A [`Caller`] is faster.
    pub fn route(
        &self,
        attributes: &[(&str, impl AsRef<[u8]>)],
        ticket: Ticket<'_>,
    ) -> Result<Route> {
        let mut strings = Strings::default();
        let (names, values): (Vec<_>, Vec<_>) =
            attributes.iter().map(|(name, value)| (*name, value_to_c(value))).unzip();
        let names = strings.add_list("an attribute's name", &names)?;
        let ticket = ticket.to_c(self, &mut strings)?;
        let (raw, count, mut route) = (self.0.raw(), values.len(), blank!(sized tidegate_route));
        let (names, values) = (names.as_ptr(), values.as_ptr());
        // SAFETY: the handle is open, and both lists have `count` items that outlive the call.
        check(|error| unsafe {
            sys::tidegate_router_route(raw, count, names, values, &ticket, &mut route, error)
        })?;
        Ok(Route(route))
    }

    /// One thread's fast way in. It gives a value for each of `attributes`, and learns each chosen
    /// backend's place in `backends`.
    pub fn caller<const N: usize>(
        &self,
        attributes: [&str; N],
        backends: &[&str],
    ) -> Result<Caller<N>> {
        let mut strings = Strings::default();
        let attributes = strings.add_list("an attribute's name", &attributes)?;
        let backends = strings.add_list("a backend's name", backends)?;
        // SAFETY: the handle is open, and the caller keeps both lists and their strings.
        let raw = unsafe {
            sys::tidegate_caller_open(self.0.raw(), attributes.as_ptr(), backends.as_ptr())
        };
        Ok(Caller {
            raw: NonNull::new(raw).ok_or_else(Error::no_memory)?,
            route: Route(blank!(sized tidegate_route)),
            router: self.clone(),
            _names: (strings, attributes, backends),
        })
    }
}

/// Routes requests that have `N` attributes, and follows reloads. It can move to another thread:
///
/// ```
/// fn send<T: Send>() {}
/// send::<tidegate::Caller<1>>();
/// ```
///
/// But it cannot be shared:
///
/// ```compile_fail,E0277
/// fn share<T: Sync>() {}
/// share::<tidegate::Caller<1>>();
/// ```
///
/// And each answer lasts only until the next, unless it is cloned:
///
/// ```compile_fail,E0499
/// fn route_twice(caller: &mut tidegate::Caller<1>) -> tidegate::Result<bool> {
///     let (first, second) = (caller.route(["a"])?, caller.route(["b"])?);
///     Ok(first.backend() == second.backend())
/// }
/// ```
pub struct Caller<const N: usize> {
    raw: NonNull<sys::tidegate_caller>,
    route: Route,
    router: Router,
    _names: (Strings, Vec<*const c_char>, Vec<*const c_char>),
}

// SAFETY: its calls are [one-thread], which allows any one thread at a time.
unsafe impl<const N: usize> Send for Caller<N> {}

impl<const N: usize> Caller<N> {
    /// Takes no lock and allocates nothing. An empty value is an absent one.
    #[inline]
    pub fn route(&mut self, values: [impl AsRef<[u8]>; N]) -> Result<&Route> {
        let values = &Values(values.each_ref().map(value_to_c)).0;
        // SAFETY: the caller is ours alone, and there is a value for each attribute.
        if unsafe { sys::tidegate_route(self.raw.as_ptr(), values.as_ptr(), &mut self.route.0) }
            != 0
        {
            self.route_for_message(values)?;
        }
        Ok(&self.route)
    }

    /// The same for a request that has a pin or may be held.
    pub fn route_ticket(
        &mut self,
        values: [impl AsRef<[u8]>; N],
        ticket: Ticket<'_>,
    ) -> Result<&Route> {
        let mut strings = Strings::default();
        let ticket = ticket.to_c(&self.router, &mut strings)?;
        self.route_checked(&values.each_ref().map(value_to_c), Some(&ticket))?;
        Ok(&self.route)
    }

    /// The fast call gives only a code.
    #[cold]
    #[inline(never)]
    fn route_for_message(&mut self, values: &[sys::tidegate_text; N]) -> Result<()> {
        self.route_checked(values, None)
    }

    fn route_checked(
        &mut self,
        values: &[sys::tidegate_text; N],
        ticket: Option<&sys::tidegate_ticket>,
    ) -> Result<()> {
        let (raw, ticket) = (self.raw.as_ptr(), ticket.map_or(ptr::null(), ptr::from_ref));
        // SAFETY: as in `route`, and the ticket's strings outlive the call.
        check(|error| unsafe {
            sys::tidegate_route_ticket(raw, values.as_ptr(), ticket, &mut self.route.0, error)
        })
    }
}

impl<const N: usize> Drop for Caller<N> {
    fn drop(&mut self) {
        // SAFETY: the caller is ours alone, and its router keeps the library open.
        unsafe { sys::tidegate_caller_close(self.raw.as_ptr()) }
    }
}
