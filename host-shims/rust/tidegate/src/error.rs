//! The library's failures.

use crate::convert::{array_text, c_enum, text};
use crate::sys;
use std::ffi::c_int;
use std::fmt;
use std::mem::MaybeUninit;

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

c_enum! {
    /// What kind of failure it was.
    #[non_exhaustive]
    pub enum ErrorKind {
        /// An argument is wrong.
        BadRequest = TIDEGATE_BAD_REQUEST,
        /// The file does not define the instance, or the instance does not know the id.
        NotFound = TIDEGATE_NOT_FOUND,
        /// The call contradicts what is on record.
        Conflict = TIDEGATE_CONFLICT,
        /// An argument is past a limit on size.
        TooLarge = TIDEGATE_TOO_LARGE,
        /// The same call may work later.
        Busy = TIDEGATE_BUSY,
        /// The file or one of its policies was refused.
        BadConfig = TIDEGATE_BAD_CONFIG,
        /// Memory ran out.
        NoMemory = TIDEGATE_NO_MEMORY,
        /// The policy failed, or gave an impossible answer.
        PolicyFailed = TIDEGATE_POLICY_FAILED,
        /// The `state_dir` could not be read or written.
        StoreFailed = TIDEGATE_STORE_FAILED,
        /// One of the host's own callbacks failed.
        HostFailed = TIDEGATE_HOST_FAILED,
        /// A kind that is newer than this crate.
        Other = UNKNOWN,
    }
    else Other, named by tidegate_result_name
}

/// A failure. It displays as the library's message: one line that is safe to log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// What kind of failure it was.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause, for people.
    pub fn message(&self) -> &str {
        &self.message
    }

    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message }
    }

    pub(crate) fn bad_request(message: String) -> Self {
        Self::new(ErrorKind::BadRequest, message)
    }

    pub(crate) fn no_memory() -> Self {
        Self::new(ErrorKind::NoMemory, "out of memory".into())
    }

    pub(crate) fn from_c(error: &sys::tidegate_error) -> Option<Self> {
        let kind = (error.code != 0).then(|| ErrorKind::from_c(error.code as u32))?;
        Some(Self::new(kind, array_text(&error.message).into()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Makes a call that takes an error and returns an `enum tidegate_result`.
#[inline]
pub(crate) fn check(call: impl FnOnce(*mut sys::tidegate_error) -> c_int) -> Result<()> {
    // Zeroing the whole kilobyte would cost as much as a route.
    let mut error = MaybeUninit::<sys::tidegate_error>::uninit();
    let error = error.as_mut_ptr();
    // SAFETY: the message starts as an empty string, and the library leaves it a string.
    unsafe {
        (*error).message[0] = 0;
        match call(error) {
            0 => Ok(()),
            code => {
                let message = text((&raw const (*error).message).cast());
                Err(Error::new(ErrorKind::from_c(code as u32), message))
            }
        }
    }
}
