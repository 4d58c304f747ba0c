use crate::resize::{self, CUSTOMER, Report};
use crate::{CONFIG, LARGE, TOO_SMALL, orders};
use tidegate::Reason;

const ALLOWED_LAG: u64 = 500;
const GIVE_UP_AFTER: u64 = 30_000;

fn true_total(time: u64) -> isize {
    orders::snapshot(time).filter(|order| order.0 == CUSTOMER).map(|order| order.1).sum()
}

/// Also checks that the frontiers tell the truth about the answers.
fn run(size: u64, is_gated: bool) -> Report {
    let report = resize::run(size, is_gated.then_some(CONFIG.as_ref())).unwrap();
    for answer in report.answers.iter().step_by(10) {
        assert_eq!(answer.total, true_total(answer.true_at), "at {}", answer.asked_at);
    }
    report
}

#[test]
fn the_gate_keeps_staleness_within_the_allowed_lag() {
    let report = run(LARGE, true);
    assert!(report.worst_staleness() <= ALLOWED_LAG);
    // It loads for 10 s, and then gains 2 s a second.
    assert!((14_500..=15_000).contains(&report.moved_after.unwrap()));
    assert_eq!(report.last_verdict.unwrap().reason, Reason::Ready);
}

#[test]
fn hydration_alone_gives_answers_as_old_as_the_snapshot() {
    let report = run(LARGE, false);
    assert_eq!((report.moved_after, report.worst_staleness()), (Some(9900), 9900));
    let stalest = report.answers.iter().max_by_key(|it| it.asked_at - it.true_at).unwrap();
    assert_ne!(stalest.total, true_total(stalest.asked_at));
}

#[test]
fn a_replica_that_is_too_small_is_rolled_back_early() {
    let report = run(TOO_SMALL, true);
    assert_eq!((report.moved_after, report.worst_staleness()), (None, 0));
    let lagged_for = report.rolled_back_after.unwrap() - 33_300;
    assert!((GIVE_UP_AFTER..2 * GIVE_UP_AFTER).contains(&lagged_for), "{lagged_for}");
    assert_eq!(report.last_verdict.unwrap().reason, Reason::NotConverging);
}

#[test]
fn with_no_gate_that_replica_serves_and_falls_ever_further_behind() {
    let report = run(TOO_SMALL, false);
    assert_eq!(report.moved_after, Some(33_300));
    assert!(report.worst_staleness() > 45_000);
}
