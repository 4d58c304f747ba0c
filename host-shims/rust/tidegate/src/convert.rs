//! Values on their way to C and back.

use crate::{Error, Result, sys};
use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

/// A C struct as the headers want it to start: zeros, and `size` if the struct is marked `sized`.
macro_rules! blank {
    (sized $name:ident) => {
        $crate::sys::$name {
            size: size_of::<$crate::sys::$name>() as u32,
            ..$crate::convert::blank!($name)
        }
    };
    ($name:ident) => {
        // SAFETY: `sys` has only numbers, raw pointers and optional functions, so zeros are valid.
        unsafe { std::mem::zeroed::<$crate::sys::$name>() }
    };
}

/// The number of a variant that stands for any value from a later library.
pub const UNKNOWN: u32 = i32::MAX as u32;

/// Declares the Rust side of a C enum. `else` is the variant for a value from a later library, and
/// `named by` is the C function that gives its `Display`.
macro_rules! c_enum {
    (
        $(#[$attribute:meta])*
        pub enum $name:ident { $($(#[$variant_attribute:meta])* $variant:ident = $value:ident,)* }
        $(else $fallback:ident)? $(, named by $namer:ident)?
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u32)]
        pub enum $name {
            $($(#[$variant_attribute])* $variant = { #[allow(unused_imports)] use $crate::{convert::UNKNOWN, sys::*}; $value },)*
        }
        $crate::convert::c_enum!(@from $name [$($variant)*] $($fallback)?);
        $(impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                // SAFETY: it takes any number, and gives a constant string or NULL.
                out.pad(&unsafe { $crate::convert::text($crate::sys::$namer(*self as _)) })
            }
        })?
    };
    (@from $name:ident [$($variant:ident)*]) => {};
    (@from $name:ident [$($variant:ident)*] $fallback:ident) => {
        impl $name {
            #[inline]
            pub(crate) fn from_c(value: u32) -> Self {
                match value {
                    $(value if value == Self::$variant as u32 => Self::$variant,)*
                    _ => Self::$fallback,
                }
            }
        }
    };
}

pub(crate) use {blank, c_enum};

/// Owns the C strings of one call. Their pointers last as long as it does.
#[derive(Default)]
pub struct Strings(Vec<CString>);

impl Strings {
    /// `what` names the text in an error, which never quotes it.
    pub fn add(&mut self, what: &str, text: impl AsRef<[u8]>) -> Result<*const c_char> {
        let text = CString::new(text.as_ref())
            .map_err(|_| Error::bad_request(format!("{what} contains a NUL byte")))?;
        self.0.push(text);
        Ok(self.0[self.0.len() - 1].as_ptr())
    }

    pub fn add_optional(&mut self, what: &str, text: Option<&str>) -> Result<*const c_char> {
        text.map_or(Ok(ptr::null()), |text| self.add(what, text))
    }

    /// The list ends with NULL.
    pub fn add_list(&mut self, what: &str, texts: &[&str]) -> Result<Vec<*const c_char>> {
        let pointers = texts.iter().map(|text| self.add(what, text));
        pointers.chain([Ok(ptr::null())]).collect()
    }
}

/// # Safety
/// `pointer` is NULL or a C string.
pub unsafe fn optional_text(pointer: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into())
}

/// # Safety
/// `pointer` is a C string, or NULL for an empty one.
pub unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { optional_text(pointer) }.unwrap_or_default()
}

/// # Safety
/// `pointer` is NULL, or a C string from malloc that nothing else will use.
pub unsafe fn take_text(pointer: *mut c_char) -> Option<String> {
    unsafe extern "C" {
        fn free(memory: *mut c_void);
    }
    // SAFETY: the caller's promise.
    unsafe {
        let text = optional_text(pointer);
        free(pointer.cast());
        text
    }
}

pub fn array_text(array: &[c_char]) -> Cow<'_, str> {
    // SAFETY: a `c_char` is a byte.
    let bytes: &[u8] = unsafe { items(array.as_ptr().cast(), array.len()) };
    String::from_utf8_lossy(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes))
}

/// Copies as many whole characters as fit before the NUL.
pub fn fill_array(array: &mut [c_char], text: &str) {
    let mut length = text.len().min(array.len() - 1);
    while !text.is_char_boundary(length) {
        length -= 1;
    }
    for (slot, byte) in array.iter_mut().zip(text[..length].bytes().chain([0])) {
        *slot = byte as c_char;
    }
}

/// # Safety
/// `first` points to `count` items that last for `'a`. It may be NULL if there are none.
pub unsafe fn items<'a, T>(first: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(first, count) }
}

/// What a Rust value is copied from during a visit.
pub trait Visited {
    type Raw;
    /// # Safety
    /// The pointers in `raw` are valid.
    unsafe fn copy(raw: &Self::Raw) -> Self;
}

/// A `visit` callback whose context is a `Vec<T>`. It runs none of the host's code.
pub unsafe extern "C" fn collect<T: Visited>(list: *mut c_void, raw: *const T::Raw) {
    // SAFETY: the library passes the context back, with an item that is valid during the visit.
    unsafe { (*list.cast::<Vec<T>>()).push(T::copy(&*raw)) }
}

pub fn context<T>(value: &mut T) -> *mut c_void {
    ptr::from_mut(value).cast()
}

impl From<Option<f64>> for sys::tidegate_reading {
    fn from(value: Option<f64>) -> Self {
        Self { known: value.is_some(), value: value.unwrap_or_default() }
    }
}

impl sys::tidegate_reading {
    pub fn get(self) -> Option<f64> {
        self.known.then_some(self.value)
    }
}

/// Clamping would make two different amounts look equal, so one that C cannot hold is refused.
pub fn signed(what: &str, amount: u64) -> Result<i64> {
    i64::try_from(amount).map_err(|_| Error::bad_request(format!("{what} is above {}", i64::MAX)))
}

/// `None` for `TIDEGATE_NONE`.
#[inline]
pub fn optional<T: TryFrom<i64>>(amount: i64) -> Option<T> {
    T::try_from(amount).ok()
}

pub fn unsigned(amount: i64) -> u64 {
    optional(amount).unwrap_or(0)
}

/// Rounds up, since 0 often means "no bound".
pub fn milliseconds(duration: Duration) -> i64 {
    duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i64::MAX)
}

pub fn microseconds(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

pub fn unix_milliseconds(time: SystemTime) -> i64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_millis().try_into().unwrap_or(i64::MAX)
}

pub fn system_time(unix_milliseconds: i64) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(optional(unix_milliseconds)?))
}

/// The clock of meters, tickers and pacers, which must be above 0.
pub fn monotonic_microseconds() -> i64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    microseconds(START.elapsed()) + 1
}

/// No code that can panic runs under these locks, so poison says nothing about the data.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
