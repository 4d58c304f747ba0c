//! Opening, reloading and closing.

use crate::convert::{self, Strings, array_text, blank, c_enum, signed, take_text};
use crate::error::check;
use crate::{Error, Result, sys};
use std::ffi::{c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::SystemTime;

c_enum! {
    /// How serious a line of the log is.
    pub enum Level {
        /// Something was refused or has failed.
        Error = TIDEGATE_LOG_ERROR,
        /// Something may need an operator.
        Warning = TIDEGATE_LOG_WARNING,
        /// Something has changed as it should.
        Info = TIDEGATE_LOG_INFO,
    }
    else Error
}

c_enum! {
    /// What a cut-over's frontiers and lags are counted in.
    #[non_exhaustive]
    pub enum FrontierUnit {
        /// Milliseconds.
        Milliseconds = TIDEGATE_MS,
        /// Bytes of a log.
        Bytes = TIDEGATE_BYTES,
        /// Records of a log.
        Offsets = TIDEGATE_OFFSETS,
    }
}

/// What a process does with the file's `state_dir`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Store {
    /// Locks it and keeps records there. Only one process can.
    #[default]
    Own,
    /// Reads it as it stands at open. A call that must write it fails.
    Peek,
    /// Leaves it alone, so nothing is durable.
    Ignore,
}

type Log = Box<dyn Fn(Level, &str) + Send + Sync>;
type Clock = Box<dyn Fn() -> SystemTime + Send + Sync>;

/// How to open a [`Library`].
#[derive(Default)]
#[must_use]
pub struct Options {
    policy_dir: Option<PathBuf>,
    default_limit: u64,
    store: Store,
    frontier_unit: Option<FrontierUnit>,
    starts_if_refused: bool,
    log: Option<Log>,
    clock: Option<Clock>,
}

impl Options {
    /// Where bare policy names are found, in place of the shipped policies' folder.
    pub fn policy_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { policy_dir: Some(folder.into()), ..self }
    }

    /// The host's own default for a monitor's `limit`.
    pub fn default_limit(self, default_limit: u64) -> Self {
        Self { default_limit, ..self }
    }

    /// What to do with the file's `state_dir`.
    pub fn store(self, store: Store) -> Self {
        Self { store, ..self }
    }

    /// Refuses a file that has a cut-over gate in any other unit.
    pub fn frontier_unit(self, unit: FrontierUnit) -> Self {
        Self { frontier_unit: Some(unit), ..self }
    }

    /// Lets a daemon start on a broken file. The library then has no instances until a reload
    /// succeeds, and [`Status::last_reload`] says why.
    pub fn start_if_refused(self) -> Self {
        Self { starts_if_refused: true, ..self }
    }

    /// Gets each line of the library's log, on any thread. It must not call the library, which may
    /// hold a lock. If it panics, only that line is lost.
    pub fn log(self, log: impl Fn(Level, &str) + Send + Sync + 'static) -> Self {
        Self { log: Some(Box::new(log)), ..self }
    }

    /// Gives the time of each tick, cut-over call and ticket, for a host that keeps its own, such
    /// as a replay. Meters, pacers and the maintenance runner do not ask it.
    pub fn clock(self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Some(Box::new(clock)), ..self }
    }

    /// Loads the file and its policies.
    pub fn open(self, config_path: impl AsRef<Path>) -> Result<Library> {
        let policy_dir = self.policy_dir;
        #[cfg(bundled)]
        let policies = policy_dir.is_none().then(crate::policies::unpack).transpose()?;
        #[cfg(bundled)]
        let policy_dir = policy_dir.or(policies.as_ref().map(|folder| folder.path.clone()));

        let log = self.log.map(Arc::new);
        let mut strings = Strings::default();
        let mut add_path = |what, path: &Path| strings.add(what, path.as_os_str().as_bytes());
        let options = sys::tidegate_options {
            config_path: add_path("the configuration's path", config_path.as_ref())?,
            policy_dir: policy_dir.map_or(Ok(ptr::null()), |path| add_path("policy_dir", &path))?,
            default_limit: signed("default_limit", self.default_limit)?,
            log: log.is_some().then_some(write_log),
            context: log.as_ref().map_or(ptr::null(), Arc::as_ptr).cast_mut().cast(),
            ignore_state_dir: self.store == Store::Ignore,
            peek_state_dir: self.store == Store::Peek,
            uses_library_clock: self.clock.is_none(),
            frontier_unit: self.frontier_unit.map_or(0, |unit| unit as u32),
            ..blank!(sized tidegate_options)
        };
        let mut error = blank!(tidegate_error);
        // SAFETY: the strings are copied, and `Open` keeps the log until the library has closed.
        let raw = NonNull::new(unsafe { sys::tidegate_open(&options, &mut error) });
        let library = raw.map(|raw| {
            Library(Arc::new(Open {
                raw,
                clock: self.clock,
                _log: log,
                #[cfg(bundled)]
                _policies: policies,
            }))
        });
        match (library, Error::from_c(&error)) {
            (Some(library), refusal) if refusal.is_none() || self.starts_if_refused => Ok(library),
            (_, refusal) => Err(refusal.unwrap_or_else(Error::no_memory)),
        }
    }
}

unsafe extern "C" fn write_log(log: *mut c_void, level: u32, message: *const c_char) {
    // SAFETY: the context is the `Log` that `Open` keeps, and the message is a C string.
    let (log, message) = unsafe { (&*log.cast::<Log>(), convert::text(message)) };
    // The panic hook has reported it, and the call that logged must still give its own result.
    let _ = catch_unwind(AssertUnwindSafe(|| log(Level::from_c(level), &message)));
}

struct Open {
    raw: NonNull<sys::tidegate>,
    clock: Option<Clock>,
    _log: Option<Arc<Log>>,
    #[cfg(bundled)]
    _policies: Option<crate::policies::Folder>,
}

// SAFETY: every call on a library is [thread-safe] but for closing, which only the last owner does.
unsafe impl Send for Open {}
// SAFETY: as above.
unsafe impl Sync for Open {}

impl Drop for Open {
    fn drop(&mut self) {
        // SAFETY: each handle owns a share of this, so none is left and no call is in flight.
        unsafe { sys::tidegate_close(self.raw.as_ptr()) }
    }
}

/// An open configuration file with its policies. Clones share it, and so does every handle.
#[derive(Clone)]
pub struct Library(Arc<Open>);

/// Which file and policy are in force.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Counts the accepted files, so it is 0 until there has been one.
    pub generation: u64,
    /// Counts the refused ones.
    pub failed_reloads: u64,
    /// The top-level policy's own name.
    pub plugin: String,
    /// That policy's version.
    pub version: String,
    /// Why the latest reload was refused, if it was.
    pub last_reload: Option<Error>,
}

impl Library {
    /// Opens the file with the default [`Options`].
    pub fn open(config_path: impl AsRef<Path>) -> Result<Self> {
        Options::default().open(config_path)
    }

    /// Reads the file and its policies again, and puts all of it in force or none of it.
    pub fn reload(&self) -> Result<()> {
        // SAFETY: the library is open.
        check(|error| unsafe { sys::tidegate_reload(self.raw(), error) })
    }

    /// The same from text that stands in for the file.
    pub fn reload_from(&self, config: &str) -> Result<()> {
        let (bytes, length) = (config.as_ptr().cast(), config.len());
        // SAFETY: the library is open, and reads the bytes only during the call.
        check(|error| unsafe { sys::tidegate_reload_bytes(self.raw(), bytes, length, error) })
    }

    /// Retries a refused file or a failed write, and ends idle pins. Call it a few times a second,
    /// from a thread that may wait for the disk. It says whether it put a file in force.
    pub fn upkeep(&self) -> bool {
        // SAFETY: the library is open.
        unsafe { sys::tidegate_upkeep(self.raw()) }
    }

    /// Does the [upkeep](Self::upkeep), and reloads once the file has changed and then stood still.
    pub fn refresh(&self) -> Result<()> {
        // SAFETY: the library is open.
        check(|error| unsafe { sys::tidegate_refresh(self.raw(), error) })
    }

    /// Which file and policy are in force.
    pub fn status(&self) -> Status {
        let mut status = blank!(sized tidegate_status);
        // SAFETY: the library is open. The call fails only on a wrong `size`.
        unsafe { sys::tidegate_status(self.raw(), &mut status) };
        Status {
            generation: status.generation,
            failed_reloads: status.failed_reloads,
            plugin: array_text(&status.plugin).into(),
            version: array_text(&status.version).into(),
            last_reload: Error::from_c(&status.last_reload),
        }
    }

    /// The settings in effect, as a configuration file. `None` until a file has been accepted.
    pub fn describe(&self) -> Option<String> {
        // SAFETY: the library is open, and the text is ours to free.
        unsafe { take_text(sys::tidegate_describe(self.raw())) }
    }

    /// The metrics of the library and its policies, in the Prometheus text format.
    pub fn metrics(&self) -> Result<String> {
        // SAFETY: the library is open, and the text is ours to free.
        unsafe { take_text(sys::tidegate_metrics_text(self.raw())) }.ok_or_else(Error::no_memory)
    }

    pub(crate) fn raw(&self) -> *mut sys::tidegate {
        self.0.raw.as_ptr()
    }

    pub(crate) fn now(&self) -> i64 {
        let clock = self.0.clock.as_ref();
        clock.map_or(sys::TIDEGATE_NOW, |clock| convert::unix_milliseconds(clock()))
    }
}

/// A monitor, gate or router, which is closed before its library is.
pub(crate) struct Handle<T> {
    raw: NonNull<T>,
    close: unsafe extern "C" fn(*mut T),
    pub library: Library,
}

// SAFETY: the headers let threads share each of the three, and only the last owner closes one.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    pub fn open(
        library: &Library,
        name: &str,
        open: unsafe extern "C" fn(*mut sys::tidegate, *const c_char) -> *mut T,
        close: unsafe extern "C" fn(*mut T),
    ) -> Result<Arc<Self>> {
        let mut strings = Strings::default();
        let name = strings.add("the name", name)?;
        // SAFETY: the library is open, and copies the name.
        let raw =
            NonNull::new(unsafe { open(library.raw(), name) }).ok_or_else(Error::no_memory)?;
        Ok(Arc::new(Self { raw, close, library: library.clone() }))
    }

    pub fn raw(&self) -> *mut T {
        self.raw.as_ptr()
    }

    pub fn now(&self) -> i64 {
        self.library.now()
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: nothing else uses the handle, and its library is still open.
        unsafe { (self.close)(self.raw()) }
    }
}
