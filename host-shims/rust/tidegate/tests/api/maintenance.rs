use crate::{Config, assert_fails, assert_refuses_nul};
use std::panic::{AssertUnwindSafe, catch_unwind};
use tidegate::{Commit, ErrorKind, HostError, Maintainer, MaintenanceGate, Outcome, Page};
use tidegate::{Publication, RunState, Submission, Unit, Work};

/// A resource in memory, whose history is the commit "base" and at most one more.
#[derive(Default)]
struct Table {
    calls: Vec<&'static str>,
    panics_in: &'static str,
    head: Option<Result<String, String>>,
    is_in_doubt: bool,
    is_gone: bool,
    nonce: Option<String>,
}

impl Table {
    fn enter(&mut self, call: &'static str) {
        self.calls.push(call);
        if call == self.panics_in {
            std::panic::panic_any(call);
        }
    }
}

impl Maintainer for Table {
    fn hold(&mut self, given: &Submission) -> Result<String, HostError> {
        assert_eq!(*given, submission(&given.id));
        self.enter("hold");
        Ok(self.head.clone().unwrap_or(Ok("base".into()))?)
    }

    fn release(&mut self) {
        self.enter("release");
    }

    fn work(&mut self, _: &Unit) -> Work {
        self.enter("work");
        Work::Optimized
    }

    fn publish(&mut self, head: &str, nonce: &str) -> Publication {
        assert_eq!(head, "base");
        self.nonce = Some(nonce.into());
        self.enter("publish");
        if self.is_in_doubt { Publication::MaybeCommitted } else { Publication::Committed }
    }

    fn read_history(&mut self, _: &str, _: Option<&str>, page: &mut Page) -> Result<(), HostError> {
        self.enter("read_history");
        if self.is_gone {
            page.set_gone();
        } else if page.add(Commit { id: "top", parent: Some("base"), nonce: self.nonce.as_deref() })
        {
            let _ = page.add(Commit { id: "base", parent: None, nonce: None });
        }
        Ok(())
    }
}

fn open() -> (Config, MaintenanceGate) {
    let config = Config::new(
        r#"state_dir = "state"; gates = { g = { kind = "maintenance"; max_hold = "1h";
            max_hold_ceiling = "1h"; abandon_after = "2h"; max_unit_bytes = 10; max_run_bytes = 20; }; };"#,
    );
    let gate = config.open().maintenance_gate("g").unwrap();
    (config, gate)
}

fn submission(id: &str) -> Submission {
    let units = ["a", "b", "c"].map(|name| Unit { name: name.into(), bytes: 10 }).into();
    let principal = Some("cron".into());
    Submission { id: id.into(), resource: "shop".into(), principal, units, ..Submission::default() }
}

#[test]
fn a_run_keeps_to_its_bounds_and_runs_once() {
    let ((_config, gate), mut table) = (open(), Table::default());
    let run = gate.maintain(&mut table, &submission("1")).unwrap();
    assert_eq!(
        (run.state, run.stopped_at, &run.nonce),
        (RunState::Succeeded, Some(2), &table.nonce)
    );
    assert_eq!(run.outcomes, [Outcome::Optimized, Outcome::Optimized, Outcome::DeferredByRunBytes]);
    assert_eq!(gate.maintain(&mut table, &submission("1")).unwrap(), run);
    assert_eq!(table.calls, ["hold", "work", "work", "publish", "release"]);
    assert_eq!(gate.runs().unwrap(), [run]);
    assert_eq!(gate.cancel("1").unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(gate.lookup("2").unwrap_err().kind(), ErrorKind::NotFound);
    assert_refuses_nul(gate.maintain(&mut table, &submission("\0")));
}

#[test]
fn a_panic_reaches_the_caller_after_the_writers_are_released_and_the_run_is_recorded() {
    let whole = ["hold", "work", "work", "publish", "release", "read_history"];
    for (panics_in, calls, state) in [
        ("hold", &whole[..1], RunState::Cancelled),
        ("work", &["hold", "work", "release"], RunState::Failed),
        ("publish", &whole[..5], RunState::Succeeded),
        ("release", &whole[..5], RunState::Succeeded),
        ("read_history", &whole, RunState::Succeeded),
    ] {
        let (_config, gate) = open();
        let mut table = Table { panics_in, is_in_doubt: true, ..Table::default() };
        let panic = catch_unwind(AssertUnwindSafe(|| gate.maintain(&mut table, &submission("1"))));
        assert_eq!(panic.unwrap_err().downcast_ref(), Some(&panics_in));
        assert_eq!(table.calls, calls);
        table.panics_in = "";
        gate.settle(&mut table).unwrap();
        assert_eq!(gate.lookup("1").unwrap().state, state, "after a panic in {panics_in}");
    }
}

#[test]
fn a_failed_hold_gives_its_cause_and_holds_nothing() {
    let (_config, gate) = open();
    for (id, head, words, calls) in [
        ("1", Err(format!("locked\0{}", "é".repeat(2000))), "locked", &["hold"][..]),
        ("2", Ok("a\0b".into()), "NUL", &["hold", "release"]),
        ("3", Ok("a".repeat(257)), "256 bytes", &["hold", "release"]),
    ] {
        let mut table = Table { head: Some(head), ..Table::default() };
        assert_fails(gate.maintain(&mut table, &submission(id)), ErrorKind::HostFailed, words);
        assert_eq!(table.calls, calls);
    }
}

#[test]
fn a_history_with_a_nul_settles_nothing() {
    let (_config, gate) = open();
    let mut table = Table { panics_in: "publish", ..Table::default() };
    catch_unwind(AssertUnwindSafe(|| gate.maintain(&mut table, &submission("1")))).unwrap_err();
    table.nonce = Some("\0".into());
    assert_fails(gate.settle(&mut table), ErrorKind::HostFailed, "NUL");
    assert!(gate.lookup("1").unwrap().is_unresolved);
    table.is_gone = true;
    gate.settle(&mut table).unwrap();
    assert_eq!(gate.lookup("1").unwrap().state, RunState::Unsettled);
}
