//! A safe API over libtidegate: monitors that pace background work, gates that say when a change
//! may go ahead, and routers. The rules live in the library and its policies, and none lives here.
//!
//! ```no_run
//! use std::time::Duration;
//! use tidegate::{Library, Readings};
//!
//! let library = Library::open("daemon.conf")?;
//! let monitor = library.monitor("backfill")?;
//! loop {
//!     let pace = monitor.tick(&Readings { signal: Some(4.2), ..Readings::default() })?;
//!     println!("do up to {} units a second", pace.limit);
//!     if let Err(refusal) = library.refresh() {
//!         eprintln!("the old settings stay: {refusal}");
//!     }
//!     std::thread::sleep(Duration::from_millis(250));
//! }
//! # Ok::<(), tidegate::Error>(())
//! ```
//!
//! Each handle keeps its library open, and the last one to be dropped closes it. A handle stands
//! for a name, so it stays valid through reloads. Its calls fail with [`ErrorKind::NotFound`] while
//! the file does not define that name.
//!
//! Every type is `Send`. A type is `Sync` unless the C headers tag its calls `[one-thread]`.

mod convert;
mod cutover;
mod error;
mod gate;
mod library;
mod maintenance;
mod meter;
mod monitor;
mod pacer;
#[cfg(bundled)]
mod policies;
mod reassign;
mod requests;
mod route;
mod router;
mod runner;
mod sys;

pub use cutover::{Cutover, CutoverGate, Position, Reason, Replica, Role, Ruling, Verdict};
pub use error::{Error, ErrorKind, Result};
pub use library::{FrontierUnit, Level, Library, Options, Status, Store};
pub use maintenance::{MaintenanceGate, Outcome, Run, RunState, Submission, Unit};
pub use meter::{Connection, Meter, QuotaMeter, Request};
pub use monitor::{Action, Hint, Monitor, MonitorStatus, Pace, Readings, Signal};
pub use pacer::{Pacer, Ticker, Turn};
pub use reassign::{Partition, ReassignGate, Reassignment, Storage};
pub use requests::{Dispatcher, Response};
pub use route::{Caller, Route, Routing, Ticket};
pub use router::{Backend, BackendState, Release, Released, Router};
pub use runner::{Commit, Draft, HostError, Maintainer, Page, Publication, Work};
