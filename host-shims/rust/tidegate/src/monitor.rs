//! Pacing background work.

use crate::convert::{Strings, array_text, blank, c_enum, milliseconds, optional, signed};
use crate::convert::{system_time, unsigned};
use crate::error::check;
use crate::library::Handle;
use crate::{Error, Library, Result, sys};
use std::ffi::c_char;
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// What a host knows of a signal besides its value. Pacing is safe without it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hint {
    /// How long ago the value was measured.
    pub age: Option<Duration>,
    /// It accumulates while the work outruns something, as a replica's lag does.
    pub is_backlog: bool,
}

impl Hint {
    fn to_c(self, name: *const c_char) -> Option<sys::tidegate_hint> {
        (self != Self::default()).then(|| sys::tidegate_hint {
            name,
            age: self.age.map_or(0, milliseconds),
            is_timed: self.age.is_some(),
            is_backlog: self.is_backlog,
        })
    }
}

/// A reading of one of the monitor's further `signals`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signal {
    /// One that the file does not name is passed over.
    pub name: String,
    /// `None` if it could not be measured.
    pub value: Option<f64>,
    /// What else is known of it.
    pub hint: Hint,
}

/// One tick's readings. `None` means that it could not be measured: an idle host reports 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Readings {
    /// What should stay under `busy`, such as a latency.
    pub signal: Option<f64>,
    /// What else is known of `signal`.
    pub hint: Hint,
    /// A second signal, which is compared with `force_min_at`.
    pub override_signal: Option<f64>,
    /// How much of the limit the work took.
    pub used: Option<f64>,
    /// The foreground's request rate.
    pub demand: Option<f64>,
    /// The work that is left, for the forecast.
    pub remaining: Option<f64>,
    /// The share of its CPU quota that the server uses, where 1 is all of it.
    pub quota_use: Option<f64>,
    /// Further signals.
    pub signals: Vec<Signal>,
}

c_enum! {
    /// The rule that fired, even when a bound kept the limit from moving.
    #[non_exhaustive]
    pub enum Action {
        /// The policy kept the limit.
        Hold = TIDEGATE_HOLD,
        /// The policy raised it.
        Up = TIDEGATE_UP,
        /// The policy lowered it.
        Down = TIDEGATE_DOWN,
        /// The override signal reached `force_min_at`.
        ForceMin = TIDEGATE_FORCE_MIN,
        /// The signal is missing, or the policy failed.
        Unavailable = TIDEGATE_UNAVAILABLE,
        /// The monitor is off.
        Off = TIDEGATE_OFF,
        /// The monitor only observes.
        Observe = TIDEGATE_OBSERVE,
        /// An operator set the limit.
        Manual = TIDEGATE_MANUAL,
        /// A signal is at its `stop_at`, or has one and is unread.
        Stop = TIDEGATE_STOP,
        /// An action that is newer than this crate.
        Other = UNKNOWN,
    }
    else Other, named by tidegate_action_name
}

/// A tick's answer.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pace {
    /// What the limit stands on.
    pub action: Action,
    /// What the host applies. 0 means do no work.
    pub limit: u64,
    /// Pacing's own limit, which differs when it is not the one in force.
    pub would: u64,
    /// Of the signal that governs.
    pub smoothed: Option<f64>,
    /// What the shadow policy would answer.
    pub shadow: Option<u64>,
}

/// Where a monitor stands. The `status` request of a [`Dispatcher`](crate::Dispatcher) says more.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MonitorStatus {
    /// The limit in force, and what it stands on.
    pub pace: Pace,
    /// The file's floor.
    pub min_limit: u64,
    /// The file's ceiling.
    pub max_limit: u64,
    /// The signal that governs has not come for `stale_after`.
    pub is_stale: bool,
    /// When the work is forecast to end.
    pub finish: Option<SystemTime>,
    /// Why a restart may find another limit, if it may.
    pub store_doubt: Option<Error>,
    /// One line for people.
    pub why: String,
}

/// Turns readings into a limit on background work.
#[derive(Clone)]
pub struct Monitor(Arc<Handle<sys::tidegate_monitor>>);

impl Library {
    /// The monitor of that name, whether or not the file defines it yet.
    pub fn monitor(&self, name: &str) -> Result<Monitor> {
        Handle::open(self, name, sys::tidegate_monitor_open, sys::tidegate_monitor_close)
            .map(Monitor)
    }
}

impl Monitor {
    /// Takes one set of readings and gives the limit to apply until the next. After an error, keep
    /// the last limit, or do no work if there has been none.
    pub fn tick(&self, readings: &Readings) -> Result<Pace> {
        let mut strings = Strings::default();
        let mut signals = Vec::new();
        let mut hints = Vec::from_iter(readings.hint.to_c(ptr::null()));
        for signal in &readings.signals {
            let name = strings.add("a signal's name", &signal.name)?;
            signals.push(sys::tidegate_signal { name, reading: signal.value.into() });
            hints.extend(signal.hint.to_c(name));
        }
        let readings = sys::tidegate_readings {
            signal: readings.signal.into(),
            r#override: readings.override_signal.into(),
            used: readings.used.into(),
            demand: readings.demand.into(),
            remaining: readings.remaining.into(),
            quota_use: readings.quota_use.into(),
            signal_count: signals.len(),
            signals: signals.as_ptr(),
            hint_count: hints.len(),
            hints: hints.as_ptr(),
            ..blank!(sized tidegate_readings)
        };
        let mut pace = blank!(sized tidegate_pace);
        // SAFETY: the handle is open, and all that the readings point to outlives the call.
        check(|error| unsafe {
            sys::tidegate_monitor_tick(self.0.raw(), self.0.now(), &readings, &mut pace, error)
        })?;
        Ok(Pace {
            action: Action::from_c(pace.action),
            limit: unsigned(pace.limit),
            would: unsigned(pace.would),
            smoothed: pace.smoothed.get(),
            shadow: optional(pace.shadow),
        })
    }

    /// The limit in force, with no tick. It is cheap enough to ask before each batch.
    pub fn limit(&self) -> Result<u64> {
        let mut limit = 0;
        // SAFETY: the handle is open.
        check(|error| unsafe {
            sys::tidegate_monitor_limit(self.0.raw(), self.0.now(), &mut limit, error)
        })?;
        Ok(unsigned(limit))
    }

    /// Fixes the limit above every rule, for `duration` or until a resume. 0 pauses the work.
    pub fn set_limit(&self, limit: u64, duration: Option<Duration>, reason: &str) -> Result<()> {
        let mut strings = Strings::default();
        let manual = sys::tidegate_manual_limit {
            limit: signed("the limit", limit)?,
            // To the library, 0 means for ever.
            duration: duration.map_or(0, |duration| milliseconds(duration).max(1)),
            reason: strings.add("the reason", reason)?,
            ..blank!(sized tidegate_manual_limit)
        };
        // SAFETY: the handle is open, and the reason is copied.
        check(|error| unsafe {
            sys::tidegate_monitor_set_limit(self.0.raw(), self.0.now(), &manual, error)
        })
    }

    /// Ends a manual limit, if there is one. Pacing goes on from it.
    pub fn resume(&self, reason: &str) -> Result<()> {
        let mut strings = Strings::default();
        let reason = strings.add("the reason", reason)?;
        // SAFETY: the handle is open, and the reason is copied.
        check(|error| unsafe {
            sys::tidegate_monitor_resume(self.0.raw(), self.0.now(), reason, error)
        })
    }

    /// Where it stands, and why.
    pub fn status(&self) -> Result<MonitorStatus> {
        let mut status = blank!(sized tidegate_monitor_status);
        // SAFETY: the handle is open.
        check(|error| unsafe {
            sys::tidegate_monitor_status(self.0.raw(), self.0.now(), &mut status, error)
        })?;
        Ok(MonitorStatus {
            pace: Pace {
                action: Action::from_c(status.action),
                limit: unsigned(status.limit),
                would: unsigned(status.would),
                smoothed: status.smoothed.get(),
                shadow: optional(status.shadow),
            },
            min_limit: unsigned(status.min_limit),
            max_limit: unsigned(status.max_limit),
            is_stale: status.stale,
            finish: system_time(status.finish),
            store_doubt: Error::from_c(&status.store_doubt),
            why: array_text(&status.why).into(),
        })
    }
}
