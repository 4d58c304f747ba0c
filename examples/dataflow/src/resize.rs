//! Replaces the view's replica while the input and the queries go on.

use crate::orders::STEP;
use crate::replica::Replica;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};
use tidegate::{Cutover, CutoverGate, FrontierUnit, Options, Result, Role, Ruling, Verdict};

const OLD_SIZE: u64 = 2000;
/// By then the old replica has long caught up.
pub const BEGINS_AT: u64 = 60_000;
pub const LASTS: u64 = 180_000;
/// Whose total is asked for at each step.
pub const CUSTOMER: u64 = 7;

pub struct Answer {
    pub asked_at: u64,
    /// The time at which `total` was right.
    pub true_at: u64,
    pub total: isize,
}

#[derive(Default)]
pub struct Report {
    pub answers: Vec<Answer>,
    /// These count from the resize's beginning.
    pub moved_after: Option<u64>,
    pub rolled_back_after: Option<u64>,
    pub last_verdict: Option<Verdict>,
}

impl Report {
    pub fn worst_staleness(&self) -> u64 {
        self.answers.iter().map(|answer| answer.asked_at - answer.true_at).max().unwrap_or(0)
    }
}

/// With no gate's file, the queries move as soon as the new replica is hydrated.
pub fn run(new_size: u64, config: Option<&Path>) -> Result<Report> {
    let clock = Arc::new(AtomicU64::new(0));
    let gate = config.map(|config| open_gate(config, clock.clone())).transpose()?;
    let mut serving = Replica::start(OLD_SIZE, 0);
    for now in (0..BEGINS_AT).step_by(STEP as usize) {
        serving.work(now);
    }

    let mut target = Some(Replica::start(new_size, BEGINS_AT));
    let mut report = Report::default();
    for elapsed in (0..=LASTS).step_by(STEP as usize) {
        let now = BEGINS_AT + elapsed;
        clock.store(now, Ordering::Relaxed);
        serving.work(now);
        if let Some(mut new) = target.take() {
            new.work(now);
            let verdict = gate.as_ref().map(|gate| ask(gate, &serving, &new, elapsed > 0));
            report.last_verdict = verdict.transpose()?;
            let (moves, rolls_back) = match &report.last_verdict {
                Some(verdict) => (verdict.may_switch(), verdict.ruling == Ruling::Rollback),
                None => (new.complete_through().is_some(), false),
            };
            if moves {
                (serving, report.moved_after) = (new, Some(elapsed));
            } else if rolls_back {
                report.rolled_back_after = Some(elapsed);
            } else {
                target = Some(new);
            }
        }
        // A forced commit can move the queries to a replica that has nothing to answer with.
        let true_at = serving.complete_through().unwrap_or(0);
        report.answers.push(Answer { asked_at: now, true_at, total: serving.total_of(CUSTOMER) });
    }
    Ok(report)
}

fn open_gate(config: &Path, clock: Arc<AtomicU64>) -> Result<CutoverGate> {
    Options::default()
        .frontier_unit(FrontierUnit::Milliseconds)
        .clock(move || {
            SystemTime::UNIX_EPOCH + Duration::from_millis(clock.load(Ordering::Relaxed))
        })
        .open(config)?
        .cutover_gate("resize")
}

fn ask(gate: &CutoverGate, old: &Replica, new: &Replica, continues: bool) -> Result<Verdict> {
    let replica =
        |id, role, positions| tidegate::Replica { id, role, age: Duration::ZERO, positions };
    let (old, new) = ([old.position()], [new.position()]);
    gate.decide(&Cutover {
        id: "resize-1",
        collections: &["totals"],
        replicas: &[replica("old", Role::Outgoing, &old), replica("new", Role::Target, &new)],
        continues,
        ..Cutover::default()
    })
}
