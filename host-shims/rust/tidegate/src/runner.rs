//! The maintenance runner, which calls back into the host.

use crate::convert::{Strings, Visited, blank, c_enum, context, fill_array, optional_text, text};
use crate::error::check;
use crate::maintenance::receive_run;
use crate::{Error, MaintenanceGate, Result, Run, Submission, Unit, sys};
use std::any::Any;
use std::ffi::{c_char, c_void};
use std::marker::PhantomData;
use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// A failure of the host's own. Its text becomes part of the library's message.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

c_enum! {
    /// How the work on a unit went.
    pub enum Work {
        /// There is a change to publish.
        Optimized = TIDEGATE_UNIT_OPTIMIZED,
        /// There was nothing to do.
        Unchanged = TIDEGATE_UNIT_UNCHANGED,
        /// It failed.
        Failed = TIDEGATE_UNIT_FAILED,
    }
}

c_enum! {
    /// How a commit went.
    pub enum Publication {
        /// There is any doubt. The resource's history will settle it.
        MaybeCommitted = TIDEGATE_MAYBE_COMMITTED,
        /// It was made.
        Committed = TIDEGATE_COMMITTED,
        /// It was not made, and never will be.
        NotCommitted = TIDEGATE_NOT_COMMITTED,
    }
}

/// How far [`Maintainer::prepare`] got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Draft {
    /// The commit can be made on this head, of at most 256 bytes.
    Ready(String),
    /// A writer has changed these optimized units, by rising index, and their work is dropped.
    Conflicts(Vec<usize>),
    /// A writer came first.
    Lost,
}

/// One commit of a resource's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Commit<'a> {
    /// At most 256 bytes.
    pub id: &'a str,
    /// Its first parent, if it has one.
    pub parent: Option<&'a str>,
    /// The nonce that it carries, if any.
    pub nonce: Option<&'a str>,
}

/// Takes one page of a resource's history.
pub struct Page<'a> {
    raw: *mut sys::tidegate_page,
    refusal: Option<Error>,
    /// Keeps a page from being swapped with that of a nested call, which ends sooner.
    _call: PhantomData<&'a mut ()>,
}

impl Page<'_> {
    /// Copies a commit, and says whether more are wanted. Text with a NUL fails the whole page.
    #[must_use]
    pub fn add(&mut self, commit: Commit<'_>) -> bool {
        self.refusal.is_none()
            && self.try_add(commit).unwrap_or_else(|refusal| {
                self.refusal = Some(refusal);
                false
            })
    }

    /// The run's head. A host that can find its child directly need add only that. An older
    /// library gives `None`.
    pub fn head(&self) -> Option<String> {
        // SAFETY: as in `set_gone`, and the size shows that the page has the member.
        unsafe {
            let has_head = (*self.raw).size as usize > offset_of!(sys::tidegate_page, head);
            if has_head { optional_text((*self.raw).head) } else { None }
        }
    }

    /// Says that the resource's history was deleted. Call it only if that is certain.
    pub fn set_gone(&mut self) {
        // SAFETY: a page is lent only during `read_history`, when the pointer is valid.
        unsafe { (*self.raw).gone = true }
    }

    fn try_add(&mut self, commit: Commit<'_>) -> Result<bool> {
        let mut strings = Strings::default();
        let commit = sys::tidegate_commit {
            id: strings.add("a commit's id", commit.id)?,
            parent: strings.add_optional("a commit's parent", commit.parent)?,
            nonce: strings.add_optional("a commit's nonce", commit.nonce)?,
        };
        // SAFETY: as in `set_gone`, and the commit is copied.
        Ok(unsafe { (*self.raw).add.is_some_and(|add| add(self.raw, &commit)) })
    }
}

/// One kind of maintenance: the host's facts and effects. Each method runs on the thread that
/// called the gate.
///
/// After a panic in one of them, only [`release`](Self::release) is still called. Nothing more is
/// published, the gate records the run's end or its doubt, and then the panic goes on.
pub trait Maintainer {
    /// Holds the resource's writers out, and gives its head, of at most 256 bytes. After an error
    /// it holds nothing.
    fn hold(&mut self, submission: &Submission) -> Result<String, HostError>;

    /// Lets the writers in, and drops any work that was not published. It follows each `hold` that
    /// worked, exactly once.
    fn release(&mut self);

    /// Works on one unit without publishing it.
    fn work(&mut self, unit: &Unit) -> Work;

    /// False if `hold` cannot keep the writers out. Its head is then not used, and the run calls
    /// [`prepare`](Self::prepare) before each commit, and retries when a writer comes first.
    fn holds_writers(&self) -> bool {
        true
    }

    /// Readies the commit, beside writers that are not held. An error cancels the run.
    fn prepare(&mut self) -> Result<Draft, HostError> {
        Err("a maintainer that holds no writers must implement prepare".into())
    }

    /// Makes one commit that carries `nonce`, only if the resource is still at `head`.
    fn publish(&mut self, head: &str, nonce: &str) -> Publication;

    /// Adds first-parent history, newest first, starting with `from` or else with the head. It may
    /// be asked about any resource that the gate has run on.
    fn read_history(
        &mut self,
        resource: &str,
        from: Option<&str>,
        page: &mut Page<'_>,
    ) -> Result<(), HostError>;
}

impl MaintenanceGate {
    /// Settles, submits, and takes the run as far as it can go. `Ok` means that there is a record,
    /// whatever its state. An id that has already started runs nothing and gives its record. After
    /// [`Busy`](crate::ErrorKind::Busy), try the same id later or cancel it.
    pub fn maintain(&self, host: &mut dyn Maintainer, submission: &Submission) -> Result<Run> {
        submission.with_c(|submission| {
            with_callbacks(host, |host| {
                // SAFETY: the handle is open, and both arguments outlive the call.
                receive_run(|run, error| unsafe {
                    sys::tidegate_maintain(self.0.raw(), host, submission, run, error)
                })
            })
        })
    }

    /// Settles each run in doubt that its resource's history can settle. Call it when the host
    /// starts. It tries them all, and returns the first failure.
    pub fn settle(&self, host: &mut dyn Maintainer) -> Result<()> {
        with_callbacks(host, |host| {
            // SAFETY: the handle is open, and the callbacks outlive the call.
            check(|error| unsafe { sys::tidegate_settle(self.0.raw(), host, error) })
        })
    }
}

/// The callbacks' context. It keeps a panic until the library has returned.
struct Guard<'a> {
    host: &'a mut dyn Maintainer,
    panic: Option<Box<dyn Any + Send>>,
    /// Of the latest draft, which the library reads after `prepare` has returned.
    conflicts: Vec<i64>,
}

impl Guard<'_> {
    /// `None` if this call panics, or an earlier one has.
    fn call<T>(&mut self, call: impl FnOnce(&mut dyn Maintainer) -> T) -> Option<T> {
        if self.panic.is_some() {
            return None;
        }
        let result = catch_unwind(AssertUnwindSafe(|| call(self.host)));
        result.map_err(|panic| self.panic = Some(panic)).ok()
    }

    /// The same for a call that gives the library a cause. A host's `Display` may panic too.
    fn call_with_cause(
        &mut self,
        error: &mut sys::tidegate_error,
        call: impl FnOnce(&mut dyn Maintainer) -> Result<(), HostError>,
    ) -> bool {
        let result = self.call(|host| call(host).map_err(|cause| cause.to_string()));
        let Err(cause) = result.unwrap_or_else(|| Err("the host panicked".into())) else {
            return true;
        };
        fill_array(&mut error.message, &cause.replace('\0', "\\0"));
        false
    }
}

fn with_callbacks<T>(
    host: &mut dyn Maintainer,
    call: impl FnOnce(&sys::tidegate_maintainer) -> T,
) -> T {
    let holds_writers = host.holds_writers();
    let mut guard = Guard { host, panic: None, conflicts: Vec::new() };
    let result = call(&sys::tidegate_maintainer {
        context: context(&mut guard),
        hold: Some(hold),
        release: Some(release),
        work: Some(work),
        publish: Some(publish),
        read_history: Some(read_history),
        prepare: (!holds_writers).then_some(prepare),
        ..blank!(sized tidegate_maintainer)
    });
    guard.panic.map_or(result, |panic| resume_unwind(panic))
}

fn give_head(room: &mut [c_char], head: &str) -> Result<(), HostError> {
    if head.len() >= room.len() || head.contains('\0') {
        return Err(format!("the head has a NUL byte, or over {} bytes", room.len() - 1).into());
    }
    fill_array(room, head);
    Ok(())
}

unsafe extern "C" fn hold(
    guard: *mut c_void,
    submission: *const sys::tidegate_submission,
    head: *mut sys::tidegate_commit_id,
    error: *mut sys::tidegate_error,
) -> bool {
    // SAFETY: the context is the `Guard`, and the library's arguments are valid during the call.
    let (guard, submission, head, error) = unsafe {
        (
            &mut *guard.cast::<Guard>(),
            Submission::copy(&*submission),
            &mut (*head).text,
            &mut *error,
        )
    };
    guard.call_with_cause(error, |host| {
        let given = host.hold(&submission)?;
        give_head(head, &given).inspect_err(|_| host.release())
    })
}

unsafe extern "C" fn release(guard: *mut c_void) {
    // SAFETY: as in `hold`.
    let guard = unsafe { &mut *guard.cast::<Guard>() };
    let earlier = guard.panic.take();
    guard.call(|host| host.release());
    guard.panic = earlier.or(guard.panic.take());
}

unsafe extern "C" fn work(guard: *mut c_void, unit: *const sys::tidegate_work_unit) -> u32 {
    // SAFETY: as in `hold`.
    let (guard, unit) = unsafe { (&mut *guard.cast::<Guard>(), Unit::copy(&*unit)) };
    guard.call(|host| host.work(&unit)).unwrap_or(Work::Failed) as u32
}

unsafe extern "C" fn prepare(
    guard: *mut c_void,
    draft: *mut sys::tidegate_draft,
    error: *mut sys::tidegate_error,
) -> bool {
    // SAFETY: as in `hold`.
    let (guard, draft, error) = unsafe { (&mut *guard.cast::<Guard>(), &mut *draft, &mut *error) };
    let mut conflicts = Vec::new();
    let is_prepared = guard.call_with_cause(error, |host| {
        match host.prepare()? {
            Draft::Ready(head) => give_head(&mut draft.head.text, &head)?,
            Draft::Conflicts(units) => conflicts.extend(units.into_iter().map(|unit| unit as i64)),
            Draft::Lost => {}
        }
        Ok(())
    });
    guard.conflicts = conflicts;
    (draft.conflicts, draft.conflict_count) = (guard.conflicts.as_ptr(), guard.conflicts.len());
    is_prepared
}

unsafe extern "C" fn publish(guard: *mut c_void, head: *const c_char, nonce: *const c_char) -> u32 {
    // SAFETY: as in `hold`.
    let (guard, head, nonce) = unsafe { (&mut *guard.cast::<Guard>(), text(head), text(nonce)) };
    if guard.panic.is_some() {
        return Publication::NotCommitted as u32;
    }
    guard.call(|host| host.publish(&head, &nonce)).unwrap_or(Publication::MaybeCommitted) as u32
}

unsafe extern "C" fn read_history(
    guard: *mut c_void,
    resource: *const c_char,
    from: *const c_char,
    page: *mut sys::tidegate_page,
    error: *mut sys::tidegate_error,
) -> bool {
    // SAFETY: as in `hold`.
    let (guard, resource, from, error) =
        unsafe { (&mut *guard.cast::<Guard>(), text(resource), optional_text(from), &mut *error) };
    guard.call_with_cause(error, |host| {
        let mut page = Page { raw: page, refusal: None, _call: PhantomData };
        host.read_history(&resource, from.as_deref(), &mut page)?;
        page.refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
    })
}
