//! Cutting over from outgoing replicas to their targets.

use crate::convert::{Strings, blank, c_enum, milliseconds, optional, signed, unix_milliseconds};
use crate::error::check;
use crate::gate::{self, Gate};
use crate::{Error, Library, Result, sys};
use std::ffi::{c_char, c_int};
use std::ptr;
use std::time::{Duration, SystemTime};

c_enum! {
    /// A replica's part in a cut-over.
    pub enum Role {
        /// It is to be replaced, and sets the bar.
        Outgoing = TIDEGATE_OUTGOING,
        /// It is to take over.
        Target = TIDEGATE_TARGET,
        /// It sets no bar and opens no gate.
        Other = TIDEGATE_OTHER,
    }
}

/// One replica's own output progress on one collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// The replica does not have this collection.
    Absent,
    /// It has, but its frontier could not be read.
    Unknown,
    /// It has come this far.
    At {
        /// In the gate's unit.
        frontier: u64,
        /// The snapshot that a target must pass to be hydrated.
        as_of: Option<u64>,
    },
    /// It has finished, and so is past every number.
    Done,
}

impl Position {
    fn to_c(self) -> Result<sys::tidegate_position> {
        let (mark, frontier, as_of) = match self {
            Self::Absent => (sys::TIDEGATE_UNNAMED, sys::TIDEGATE_NONE, None),
            Self::Unknown => (sys::TIDEGATE_AT, sys::TIDEGATE_NONE, None),
            Self::At { frontier, as_of } => {
                (sys::TIDEGATE_AT, signed("a frontier", frontier)?, as_of)
            }
            Self::Done => (sys::TIDEGATE_DONE, sys::TIDEGATE_NONE, None),
        };
        let (has_as_of, as_of) = (as_of.is_some(), signed("as_of", as_of.unwrap_or(0))?);
        Ok(sys::tidegate_position { mark, has_as_of, frontier, as_of })
    }
}

/// One replica's reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replica<'a> {
    /// The same in each call.
    pub id: &'a str,
    /// Its part in the cut-over.
    pub role: Role,
    /// How old the reading is.
    pub age: Duration,
    /// One for each of the cut-over's `collections`. It may be empty if nothing of it is read.
    pub positions: &'a [Position],
}

/// One call's facts about an attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cutover<'a> {
    /// Names the attempt. A commit or rollback is final for it.
    pub id: &'a str,
    /// The names of the tables, views or logs that the positions are on.
    pub collections: &'a [&'a str],
    /// The outgoing replicas and the targets.
    pub replicas: &'a [Replica<'a>],
    /// When the attempt began, if that was before its first call.
    pub started: Option<SystemTime>,
    /// How many targets must be ready. 0 means 1.
    pub need: u32,
    /// The host is holding the targets back, so the gate gives up on none.
    pub throttled: bool,
    /// The gate answers, but records nothing.
    pub probe: bool,
    /// The host's reading failed, and `replicas` are the last that it knew. This never commits.
    pub unread: bool,
    /// An earlier call may have reached the gate, so one that has forgotten the id fails.
    pub continues: bool,
    /// How often a target reports, for a host that calls more often. Zero has every call judged.
    pub report_interval: Duration,
    /// With `report_interval`, how long the targets' positions have stood still.
    pub unchanged_for: Duration,
}

c_enum! {
    /// What the host is to do.
    pub enum Ruling {
        /// Ask again later.
        Hold = TIDEGATE_CUTOVER_HOLD,
        /// The attempt has succeeded. See [`Verdict::may_switch`].
        Commit = TIDEGATE_CUTOVER_COMMIT,
        /// Drop the attempt.
        Rollback = TIDEGATE_CUTOVER_ROLLBACK,
    }
    else Hold, named by tidegate_ruling_name
}

c_enum! {
    /// The reason for a ruling.
    #[non_exhaustive]
    pub enum Reason {
        /// A position is unknown or too old.
        Unknown = TIDEGATE_CUTOVER_UNKNOWN,
        /// A target has not passed its snapshot.
        Unhydrated = TIDEGATE_CUTOVER_UNHYDRATED,
        /// A target is beyond `allowed_lag`.
        Lagging = TIDEGATE_CUTOVER_LAGGING,
        /// The targets have not been ready for `settle`.
        Settling = TIDEGATE_CUTOVER_SETTLING,
        /// An operator has yet to approve.
        AwaitingApproval = TIDEGATE_CUTOVER_AWAITING_APPROVAL,
        /// Enough targets are ready.
        Ready = TIDEGATE_CUTOVER_READY,
        /// The deadline has passed.
        Timeout = TIDEGATE_CUTOVER_TIMEOUT,
        /// The lag is not coming down.
        NotConverging = TIDEGATE_CUTOVER_NOT_CONVERGING,
        /// An operator ended the attempt.
        Aborted = TIDEGATE_CUTOVER_ABORTED,
        /// A target has bytes that no outgoing replica wrote.
        Diverged = TIDEGATE_CUTOVER_DIVERGED,
    }
    else Unknown, named by tidegate_cutover_reason_name
}

/// The gate's answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// What the host is to do.
    pub ruling: Ruling,
    /// Why.
    pub reason: Reason,
    /// It is a commit at the deadline.
    pub forced: bool,
    /// An earlier call ended the attempt.
    pub recalled: bool,
    /// It is a recalled commit that this call's readings would give too.
    pub confirmed: bool,
    /// The policy did not judge this call, and this is the last hold again.
    pub deferred: bool,
    /// In the gate's unit, once a target is hydrated.
    pub lag: Option<u64>,
    /// How `lag` changes in a second. Negative is catching up.
    pub trend: Option<f64>,
    /// An estimate.
    pub ready_in: Option<Duration>,
    /// The index of the replica that `reason` stands on.
    pub replica: Option<usize>,
    /// Likewise, of the collection.
    pub collection: Option<usize>,
    /// One line for people.
    pub why: String,
}

impl Verdict {
    /// Whether this is a commit to act on: a new one, or a recalled one that is confirmed.
    pub fn may_switch(&self) -> bool {
        self.ruling == Ruling::Commit && (!self.recalled || self.confirmed)
    }

    fn from_c(raw: &sys::tidegate_verdict, asked: Option<&sys::tidegate_cutover>) -> Self {
        let asked = asked.map_or(ptr::null(), ptr::from_ref);
        Self {
            ruling: Ruling::from_c(raw.ruling),
            reason: Reason::from_c(raw.reason),
            forced: raw.forced,
            recalled: raw.recalled,
            confirmed: raw.confirmed,
            deferred: raw.deferred,
            lag: optional(raw.lag),
            trend: raw.has_trend.then_some(raw.trend),
            ready_in: optional(raw.ready_in).map(Duration::from_millis),
            replica: optional(raw.replica),
            collection: optional(raw.collection),
            // SAFETY: `asked` is NULL, or the request that `raw` answers.
            why: gate::explanation(|out| unsafe { sys::tidegate_cutover_explain(asked, raw, out) }),
        }
    }
}

/// Says when new replicas have caught up. With a `state_dir`, its calls may wait for the disk.
#[derive(Clone)]
pub struct CutoverGate(Gate);

impl Library {
    /// The cut-over gate of that name, whether or not the file defines it yet.
    pub fn cutover_gate(&self, name: &str) -> Result<CutoverGate> {
        gate::open(self, name).map(CutoverGate)
    }
}

type OperatorAction = unsafe extern "C" fn(
    *mut sys::tidegate_gate,
    i64,
    *const c_char,
    *const c_char,
    *mut sys::tidegate_verdict,
    *mut sys::tidegate_error,
) -> c_int;

impl CutoverGate {
    /// Judges one set of readings. Treat an error as a hold.
    pub fn decide(&self, cutover: &Cutover<'_>) -> Result<Verdict> {
        let mut strings = Strings::default();
        let positions = cutover.replicas.iter().map(|replica| positions_of(replica, cutover));
        let positions = positions.collect::<Result<Vec<_>>>()?;
        let mut replicas = Vec::new();
        for (replica, positions) in cutover.replicas.iter().zip(&positions) {
            replicas.push(sys::tidegate_replica {
                id: strings.add("a replica's id", replica.id)?,
                role: replica.role as u32,
                age: milliseconds(replica.age),
                positions: positions.as_ptr(),
            });
        }
        let names = strings.add_list("a collection's name", cutover.collections)?;
        let asked = sys::tidegate_cutover {
            id: strings.add("the id", cutover.id)?,
            has_started: cutover.started.is_some(),
            started: cutover.started.map_or(0, unix_milliseconds),
            need: cutover.need.into(),
            throttled: cutover.throttled,
            probe: cutover.probe,
            unread: cutover.unread,
            replica_count: replicas.len(),
            replicas: replicas.as_ptr(),
            collection_count: cutover.collections.len(),
            collection_names: names.as_ptr(),
            continues: cutover.continues,
            report_interval: milliseconds(cutover.report_interval),
            unchanged_for: milliseconds(cutover.unchanged_for),
            ..blank!(sized tidegate_cutover)
        };
        let mut verdict = blank!(sized tidegate_verdict);
        // SAFETY: the handle is open, and each replica has a position for each collection.
        check(|error| unsafe {
            sys::tidegate_cutover_decide(self.0.raw(), self.0.now(), &asked, &mut verdict, error)
        })?;
        Ok(Verdict::from_c(&verdict, Some(&asked)))
    }

    /// Lets an attempt commit at the next call that finds it ready. `note` goes into the audit.
    pub fn approve(&self, id: &str, note: &str) -> Result<Verdict> {
        self.act(sys::tidegate_cutover_approve, id, note)
    }

    /// Rolls an attempt back. `note` goes into the audit.
    pub fn abort(&self, id: &str, note: &str) -> Result<Verdict> {
        self.act(sys::tidegate_cutover_abort, id, note)
    }

    fn act(&self, action: OperatorAction, id: &str, note: &str) -> Result<Verdict> {
        let mut strings = Strings::default();
        let (id, note) = (strings.add("the id", id)?, strings.add("the note", note)?);
        let mut verdict = blank!(sized tidegate_verdict);
        // SAFETY: the handle is open, and the strings outlive the call.
        check(|error| unsafe {
            action(self.0.raw(), self.0.now(), id, note, &mut verdict, error)
        })?;
        Ok(Verdict::from_c(&verdict, None))
    }
}

fn positions_of(replica: &Replica, cutover: &Cutover) -> Result<Vec<sys::tidegate_position>> {
    let (given, wanted) = (replica.positions.len(), cutover.collections.len());
    if cutover.unread || replica.role == Role::Other {
        return Ok(vec![Position::Unknown.to_c()?; wanted]);
    }
    if given != wanted {
        let message = format!("a replica has {given} positions for {wanted} collections");
        return Err(Error::bad_request(message));
    }
    replica.positions.iter().map(|position| position.to_c()).collect()
}
