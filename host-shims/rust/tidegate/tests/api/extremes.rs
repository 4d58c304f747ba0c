//! The safe API takes any number, so each must reach C as one that it can compute with.

use crate::Config;
use std::time::{Duration, Instant, SystemTime};
use tidegate::{Cutover, Hint, Meter, Options, Pacer, Position, Readings, Replica, Role, Routing};
use tidegate::{Ruling, Signal, Ticker, Ticket, Turn};

const DURATIONS: [Duration; 3] = [Duration::ZERO, Duration::from_nanos(1), Duration::MAX];
const REALS: [f64; 6] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, -1.0, 0.0];
const AMOUNTS: [u64; 3] = [0, i64::MAX as u64, u64::MAX];
const FILE: &str = r#"
    monitors = { job = { enabled = true; busy = 10; min_limit = 5; max_limit = 500; limit = 100;
                         signals = { lag = { busy = 10; }; }; }; };
    gates = { g = { kind = "cutover"; allowed_lag = 100; }; };
    routers = { web = { backends = { late = { initial = "connecting"; }; }; default = "late"; }; };"#;

fn times() -> [SystemTime; 3] {
    let (epoch, long) = (SystemTime::UNIX_EPOCH, Duration::from_secs(1 << 62));
    [epoch - long, SystemTime::now(), epoch + long]
}

#[test]
fn a_meter_gives_only_possible_readings() {
    let meter = Meter::new();
    let mut connection = meter.connection();
    for (requests, wait) in AMOUNTS.into_iter().flat_map(|it| DURATIONS.map(|wait| (it, wait))) {
        for quantile in REALS {
            meter.add_totals(requests, wait, Duration::MAX - wait);
            let _early = connection.begin_at(Instant::now() + Duration::from_secs(1 << 40));
            let taken = meter.take(quantile);
            for value in [taken.signal, taken.demand].into_iter().flatten() {
                assert!(value.is_finite() && value >= 0.0, "{taken:?}");
            }
        }
    }
}

#[test]
fn a_pacer_gives_no_empty_batch_and_none_while_paused() {
    for (time, limit) in DURATIONS.into_iter().flat_map(|it| AMOUNTS.map(|limit| (it, limit))) {
        assert!(Ticker::new(time).ask() <= time.max(Duration::from_micros(1)));
        for most in AMOUNTS {
            let pacer = Pacer::new(time, Some(most));
            pacer.set_limit(limit);
            for done in REALS {
                pacer.report(done, Some(done));
                let turn = pacer.ask();
                assert_eq!(turn == Turn::Paused, limit == 0, "{turn:?}");
                assert!(!matches!(turn, Turn::Batch(units) if units == 0 || units > most.max(1)));
            }
        }
    }
}

#[test]
fn a_monitor_keeps_to_its_bounds() {
    let config = Config::new(FILE);
    for (now, age) in times().into_iter().flat_map(|it| DURATIONS.map(|age| (it, age))) {
        let monitor = config.open_with(Options::default().clock(move || now)).monitor("job");
        let (monitor, hint) = (monitor.unwrap(), Hint { age: Some(age), is_backlog: true });
        for value in REALS.map(Some) {
            let pace = monitor.tick(&Readings {
                signal: value,
                hint,
                override_signal: value,
                used: value,
                demand: value,
                remaining: value,
                quota_use: value,
                signals: vec![Signal { name: "lag".into(), value, hint }],
            });
            assert!((5..=500).contains(&pace.unwrap().limit));
            monitor.status().unwrap();
        }
        match monitor.set_limit(0, Some(age), "") {
            Ok(()) => assert_eq!(monitor.limit(), Ok(0), "for {age:?} at {now:?}"),
            Err(refusal) => assert_eq!(age, Duration::MAX, "{refusal}"),
        }
    }
}

#[test]
fn a_gate_commits_no_target_that_is_far_behind() {
    let config = Config::new(FILE);
    let at = |frontier| [Position::At { frontier, as_of: Some(0) }];
    let (old, new) = (at(i64::MAX as u64), at(1));
    for (now, age) in times().into_iter().flat_map(|it| DURATIONS.map(|age| (it, age))) {
        let gate = config.open_with(Options::default().clock(move || now)).cutover_gate("g");
        let gate = gate.unwrap();
        let replicas = [
            Replica { id: "old", role: Role::Outgoing, age, positions: &old },
            Replica { id: "new", role: Role::Target, age, positions: &new },
        ];
        for (id, started) in ["a", "b", "c"].into_iter().zip(times().map(Some)) {
            for need in [0, u32::MAX] {
                let verdict = gate.decide(&Cutover {
                    id,
                    collections: &["view"],
                    replicas: &replicas,
                    started,
                    need,
                    report_interval: age,
                    unchanged_for: age,
                    ..Cutover::default()
                });
                assert_ne!(verdict.unwrap().ruling, Ruling::Commit);
            }
        }
        let replicas = replicas.map(|it| Replica { positions: &[], ..it });
        for replicas in [&replicas[..], &[]] {
            let verdict = gate.decide(&Cutover { id: "empty", replicas, ..Cutover::default() });
            assert_eq!(verdict.unwrap().ruling, Ruling::Hold);
        }
    }
}

#[test]
fn a_request_does_not_expire_while_the_clock_stands_still() {
    let config = Config::new(FILE);
    for now in times() {
        let router = config.open_with(Options::default().clock(move || now)).router("web").unwrap();
        let route = router.route(&[("", "")], Ticket { id: Some("a"), pin: Some("a") });
        assert_eq!(route.unwrap().routing(), Routing::Queue);
        router.sweep(|it| panic!("{it:?} at {now:?}")).unwrap();
    }
}
