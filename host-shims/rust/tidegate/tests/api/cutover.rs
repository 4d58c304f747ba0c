use crate::{Config, assert_fails, assert_refuses_nul};
use std::time::Duration;
use tidegate::{
    Cutover, CutoverGate, ErrorKind, Position, Reason, Replica, Result, Role, Ruling, Verdict,
};

const GATES: &str = r#"gates = {
    auto = { kind = "cutover"; allowed_lag = 100; };
    manual = { kind = "cutover"; allowed_lag = 100; approval = "manual"; };
};"#;

fn at(frontier: u64) -> Position {
    Position::At { frontier, as_of: Some(10) }
}

/// The outgoing replica is at 1000.
fn ask(gate: &CutoverGate, cutover: Cutover, positions: &[Position]) -> Result<Verdict> {
    let (age, old) = (Duration::ZERO, [at(1000)]);
    let replicas = [
        Replica { id: "old", role: Role::Outgoing, age, positions: &old },
        Replica { id: "burst", role: Role::Other, age, positions: &[] },
        Replica { id: "new", role: Role::Target, age, positions },
    ];
    gate.decide(&Cutover { collections: &["view"], replicas: &replicas, ..cutover })
}

fn attempt(id: &str) -> Cutover<'_> {
    Cutover { id, ..Cutover::default() }
}

#[test]
fn it_holds_until_the_target_is_close_and_confirms_a_recalled_commit() {
    let config = Config::new(GATES);
    let gate = config.open().cutover_gate("auto").unwrap();
    let ask = |position| ask(&gate, attempt("a"), &[position]).unwrap();
    for position in [Position::Absent, Position::Unknown, at(10)] {
        assert_eq!(ask(position).ruling, Ruling::Hold, "{position:?}");
    }
    let held = ask(at(899));
    assert_eq!((held.reason, held.lag, held.replica), (Reason::Lagging, Some(101), Some(2)));
    assert!(held.why.contains("view") && !held.may_switch(), "{}", held.why);
    assert!(ask(at(900)).may_switch());

    let fallen_behind = ask(at(500));
    assert!(fallen_behind.ruling == Ruling::Commit && !fallen_behind.may_switch());
    assert!(ask(Position::Done).may_switch());
}

#[test]
fn operators_approve_and_abort() {
    let config = Config::new(GATES);
    let gate = config.open().cutover_gate("manual").unwrap();
    for id in ["a", "b"] {
        assert_eq!(ask(&gate, attempt(id), &[at(1000)]).unwrap().reason, Reason::AwaitingApproval);
    }
    gate.approve("a", "fine").unwrap();
    assert!(ask(&gate, attempt("a"), &[at(1000)]).unwrap().may_switch());
    assert_eq!(gate.abort("b", "").unwrap().ruling, Ruling::Rollback);
    assert_fails(gate.approve("b", ""), ErrorKind::Conflict, "b");
    assert_refuses_nul(gate.abort("a", "\0"));
}

#[test]
fn doubtful_readings_open_no_gate() {
    let config = Config::new(GATES);
    let gate = config.open().cutover_gate("auto").unwrap();
    let ready = [at(1000)];
    assert_fails(ask(&gate, attempt("a"), &[]), ErrorKind::BadRequest, "0 positions for 1");
    assert_fails(ask(&gate, attempt("a"), &[at(u64::MAX)]), ErrorKind::BadRequest, "frontier");
    assert_refuses_nul(ask(&gate, attempt("a\0"), &ready));
    assert!(ask(&gate, Cutover { probe: true, ..attempt("a") }, &ready).unwrap().may_switch());
    let forgotten = ask(&gate, Cutover { continues: true, ..attempt("a") }, &ready);
    assert_eq!(forgotten.unwrap_err().kind(), ErrorKind::NotFound);
    let unread = ask(&gate, Cutover { unread: true, ..attempt("a") }, &[]).unwrap();
    assert_eq!((unread.ruling, unread.reason), (Ruling::Hold, Reason::Unknown));
}
