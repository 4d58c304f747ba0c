//! The request API, for a host to offer to operators.

use crate::convert::{Strings, blank, items};
use crate::error::check;
use crate::{Error, Library, Result, sys};
use std::ptr::NonNull;

/// Carries out the JSON requests that `tidegate pipe` takes. Serve them as `POST /v1/OP` on a Unix
/// socket, and the `tidegate` command works against the host. A request cannot set the time, and
/// leaves held requests to the host's own sweep.
///
/// It can move to another thread, but cannot be shared:
///
/// ```compile_fail,E0277
/// fn share<T: Sync>() {}
/// share::<tidegate::Dispatcher>();
/// ```
pub struct Dispatcher {
    raw: NonNull<sys::tidegate_dispatcher>,
    _library: Library,
}

// SAFETY: its calls are [one-thread], which allows any one thread at a time.
unsafe impl Send for Dispatcher {}

/// The answer to a request, to pass on whether or not the request worked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Response {
    /// One object on one line.
    pub json: String,
    /// The status to send it with.
    pub http_status: u16,
    /// Whether the request worked.
    pub result: Result<()>,
}

impl Library {
    /// A library may have any number of dispatchers.
    pub fn dispatcher(&self) -> Result<Dispatcher> {
        let options = sys::tidegate_dispatcher_options {
            keeps_time: true,
            keeps_queues: true,
            ..blank!(sized tidegate_dispatcher_options)
        };
        let mut error = blank!(tidegate_error);
        // SAFETY: the library is open, and copies the options.
        let raw = unsafe { sys::tidegate_dispatcher_open(self.raw(), &options, &mut error) };
        let refusal = || Error::from_c(&error).unwrap_or_else(Error::no_memory);
        Ok(Dispatcher { raw: NonNull::new(raw).ok_or_else(refusal)?, _library: self.clone() })
    }
}

impl Dispatcher {
    /// `op` is `None` if the request names its own. It may wait for the disk.
    pub fn dispatch(&mut self, op: Option<&str>, json: impl AsRef<[u8]>) -> Response {
        let (raw, json) = (self.raw.as_ptr(), json.as_ref());
        // No op has such a name, so the library refuses it in its usual form.
        let op = op.map(|op| op.replace('\0', "\\0"));
        let mut strings = Strings::default();
        let result = strings.add_optional("the op", op.as_deref()).and_then(|op| {
            // SAFETY: the dispatcher is ours alone, and the request outlives the call.
            check(|error| unsafe {
                sys::tidegate_dispatch_json(raw, op, json.as_ptr().cast(), json.len(), error)
            })
        });
        // SAFETY: the answer lasts until the dispatcher's next call.
        unsafe {
            let answer = sys::tidegate_answer_json(raw);
            Response {
                json: String::from_utf8_lossy(items(answer.text.cast(), answer.length)).into(),
                http_status: sys::tidegate_http_status(answer.code) as u16,
                result: result.and((answer.code == 0).then_some(()).ok_or_else(Error::no_memory)),
            }
        }
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        // SAFETY: the dispatcher is ours alone.
        unsafe { sys::tidegate_dispatcher_close(self.raw.as_ptr()) }
    }
}
