//! A maintenance gate, and the records of its runs.

use crate::convert::{Strings, Visited, blank, c_enum, collect, context, items, milliseconds};
use crate::convert::{optional, optional_text, signed, system_time, text, unsigned};
use crate::error::check;
use crate::gate::{self, Gate};
use crate::{Library, Result, sys};
use std::ffi::c_int;
use std::ptr;
use std::time::{Duration, SystemTime};

/// A part of a resource that is worked on as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unit {
    /// No other unit of the submission has it.
    pub name: String,
    /// What the gate's bounds count.
    pub bytes: u64,
}

impl Visited for Unit {
    type Raw = sys::tidegate_work_unit;

    unsafe fn copy(raw: &Self::Raw) -> Self {
        // SAFETY: the caller's promise.
        Self { name: unsafe { text(raw.name) }, bytes: unsigned(raw.bytes) }
    }
}

/// A request for a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Submission {
    /// The same id and submission again gives the same run, so a retry is safe.
    pub id: String,
    /// What is maintained.
    pub resource: String,
    /// Who asked.
    pub principal: Option<String>,
    /// The kind of maintenance.
    pub work: Option<String>,
    /// How long the writers may be held. With `None`, the gate's bound applies.
    pub max_hold: Option<Duration>,
    /// The work, in order.
    pub units: Vec<Unit>,
}

impl Submission {
    /// Lends its C form to `call`.
    pub(crate) fn with_c<T>(
        &self,
        call: impl FnOnce(&sys::tidegate_submission) -> Result<T>,
    ) -> Result<T> {
        let mut strings = Strings::default();
        let mut units = Vec::with_capacity(self.units.len());
        for unit in &self.units {
            units.push(sys::tidegate_work_unit {
                name: strings.add("a unit's name", &unit.name)?,
                bytes: signed("a unit's size", unit.bytes)?,
            });
        }
        call(&sys::tidegate_submission {
            id: strings.add("the id", &self.id)?,
            resource: strings.add("the resource", &self.resource)?,
            principal: strings.add_optional("the principal", self.principal.as_deref())?,
            work: strings.add_optional("the kind of work", self.work.as_deref())?,
            has_max_hold: self.max_hold.is_some(),
            max_hold: self.max_hold.map_or(0, milliseconds),
            unit_count: units.len(),
            units: units.as_ptr(),
            ..blank!(sized tidegate_submission)
        })
    }
}

impl Visited for Submission {
    type Raw = sys::tidegate_submission;

    unsafe fn copy(raw: &Self::Raw) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                id: text(raw.id),
                resource: text(raw.resource),
                principal: optional_text(raw.principal),
                work: optional_text(raw.work),
                max_hold: raw.has_max_hold.then(|| Duration::from_millis(unsigned(raw.max_hold))),
                units: items(raw.units, raw.unit_count).iter().map(|raw| Unit::copy(raw)).collect(),
            }
        }
    }
}

c_enum! {
    /// Where a run stands.
    pub enum RunState {
        /// It has not started.
        Accepted = TIDEGATE_RUN_ACCEPTED,
        /// The host is working on its units.
        Running = TIDEGATE_RUN_RUNNING,
        /// Its commit may or may not have been made.
        Publishing = TIDEGATE_RUN_PUBLISHING,
        /// Its commit was made, or none was needed.
        Succeeded = TIDEGATE_RUN_SUCCEEDED,
        /// It ended with no commit.
        Failed = TIDEGATE_RUN_FAILED,
        /// It was cancelled before it published.
        Cancelled = TIDEGATE_RUN_CANCELLED,
        /// Its host went away before it published.
        Interrupted = TIDEGATE_RUN_INTERRUPTED,
        /// The history that could settle it was deleted.
        Unsettled = TIDEGATE_RUN_UNSETTLED,
    }
    else Unsettled, named by tidegate_run_state_name
}

c_enum! {
    /// What became of a unit.
    #[non_exhaustive]
    pub enum Outcome {
        /// Nothing yet.
        Pending = TIDEGATE_UNIT_PENDING,
        /// The host changed it.
        Optimized = TIDEGATE_UNIT_OPTIMIZED,
        /// The host found nothing to do.
        Unchanged = TIDEGATE_UNIT_UNCHANGED,
        /// The host's work failed.
        Failed = TIDEGATE_UNIT_FAILED,
        /// The run was out of time.
        DeferredByHold = TIDEGATE_DEFERRED_HOLD,
        /// The run was out of bytes.
        DeferredByRunBytes = TIDEGATE_DEFERRED_RUN_BYTES,
        /// The unit is too large for any run.
        DeferredByUnitBytes = TIDEGATE_DEFERRED_UNIT_BYTES,
        /// A writer changed the unit before its work was published.
        DeferredByConflict = TIDEGATE_DEFERRED_CONFLICT,
        /// An outcome that is newer than this crate.
        Other = UNKNOWN,
    }
    else Other, named by tidegate_outcome_name
}

/// A run's record at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// The submission's id.
    pub id: String,
    /// Where it stands.
    pub state: RunState,
    /// It is publishing, and only the resource's history can say how that went.
    pub is_unresolved: bool,
    /// `None` for an old run, of which only the id and the state are kept.
    pub submission: Option<Submission>,
    /// One for each of the submission's units.
    pub outcomes: Vec<Outcome>,
    /// The unit at which a bound stopped it, and at which the next run starts.
    pub stopped_at: Option<usize>,
    /// The bound on `held`.
    pub max_hold: Duration,
    /// From its start to its latest call.
    pub held: Duration,
    /// The parent of its commit, once it is publishing.
    pub head: Option<String>,
    /// What its commit carries, once it is publishing.
    pub nonce: Option<String>,
    /// When it was submitted.
    pub submitted: Option<SystemTime>,
    /// When it last changed.
    pub updated: Option<SystemTime>,
    /// One line for people.
    pub why: String,
}

impl Visited for Run {
    type Raw = sys::tidegate_run;

    unsafe fn copy(raw: &Self::Raw) -> Self {
        // SAFETY: the caller's promise. A record has an outcome for each unit.
        unsafe {
            let progress = &*raw.progress;
            let submission = raw.submission.as_ref().map(|raw| Submission::copy(raw));
            let outcomes = items(raw.outcomes, submission.as_ref().map_or(0, |it| it.units.len()));
            Self {
                id: text(raw.id),
                state: RunState::from_c(progress.state),
                is_unresolved: progress.unresolved,
                outcomes: outcomes.iter().map(|&raw| Outcome::from_c(raw.into())).collect(),
                stopped_at: submission.as_ref().and(optional(progress.stopped_at)),
                max_hold: Duration::from_millis(unsigned(progress.max_hold)),
                held: Duration::from_millis(unsigned(progress.held)),
                head: optional_text(raw.head).filter(|head| !head.is_empty()),
                nonce: optional_text(raw.nonce).filter(|nonce| !nonce.is_empty()),
                submitted: submission.as_ref().and(system_time(raw.submitted)),
                updated: submission.as_ref().and(system_time(raw.updated)),
                why: gate::explanation(|out| sys::tidegate_run_explain(raw, out)),
                submission,
            }
        }
    }
}

/// Makes a call that gives a record, and copies and releases that.
pub(crate) fn receive_run(
    call: impl FnOnce(*mut *const sys::tidegate_run, *mut sys::tidegate_error) -> c_int,
) -> Result<Run> {
    let mut raw = ptr::null();
    check(|error| call(&mut raw, error))?;
    // SAFETY: a call that succeeds gives a record, which is ours to release.
    unsafe {
        let run = Run::copy(&*raw);
        sys::tidegate_run_release(raw);
        Ok(run)
    }
}

/// Bounds how long maintenance holds a resource's writers out, and remembers how each run ended.
/// Its calls may wait for the disk.
#[derive(Clone)]
pub struct MaintenanceGate(pub(crate) Gate);

impl Library {
    /// The maintenance gate of that name, whether or not the file defines it yet.
    pub fn maintenance_gate(&self, name: &str) -> Result<MaintenanceGate> {
        gate::open(self, name).map(MaintenanceGate)
    }
}

impl MaintenanceGate {
    /// The record of one run.
    pub fn lookup(&self, id: &str) -> Result<Run> {
        let mut strings = Strings::default();
        let id = strings.add("the id", id)?;
        // SAFETY: the handle is open, and the id outlives the call.
        receive_run(|run, error| unsafe { sys::tidegate_run_lookup(self.0.raw(), id, run, error) })
    }

    /// The records that are kept whole, least recently changed first.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let mut runs = Vec::<Run>::new();
        // SAFETY: the handle is open, and the context is the list that `collect` expects.
        check(|error| unsafe {
            sys::tidegate_run_each(self.0.raw(), Some(collect::<Run>), context(&mut runs), error)
        })?;
        Ok(runs)
    }

    /// Cancels a run that has not begun to publish.
    pub fn cancel(&self, id: &str) -> Result<Run> {
        let mut strings = Strings::default();
        let event = sys::tidegate_run_event {
            op: sys::TIDEGATE_RUN_CANCEL,
            id: strings.add("the id", id)?,
            ..blank!(sized tidegate_run_event)
        };
        // SAFETY: the handle is open, and the id outlives the call. The clock is the runner's.
        receive_run(|run, error| unsafe {
            sys::tidegate_run_step(self.0.raw(), sys::TIDEGATE_NOW, &event, run, error)
        })
    }
}
