use crate::{Config, OTHER, assert_fails, assert_refuses_nul};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};
use tidegate::{Action, ErrorKind, Hint, Meter, Options, Pacer, QuotaMeter, Readings, Signal};
use tidegate::{Ticker, Turn};

const JOB: &str = "monitors = { job = { enabled = true; busy = 10; limit = 1000; }; };";
const HOUR: Duration = Duration::from_secs(3600);

fn signal(value: f64) -> Readings {
    Readings { signal: Some(value), ..Readings::default() }
}

#[test]
fn the_limit_follows_the_signal_and_an_operator_on_the_hosts_clock() {
    let (config, seconds) = (Config::new(JOB), Arc::new(AtomicU64::new(0)));
    let clock = seconds.clone();
    let now = move || SystemTime::UNIX_EPOCH + Duration::from_secs(clock.load(Ordering::Relaxed));
    let monitor = config.open_with(Options::default().clock(now)).monitor("job").unwrap();
    let settle = |value| {
        for _ in 0..60 {
            seconds.fetch_add(1, Ordering::Relaxed);
            let used = Some(monitor.limit().unwrap() as f64);
            monitor.tick(&Readings { used, ..signal(value) }).unwrap();
        }
        monitor.status().unwrap()
    };
    let calm = settle(1.0);
    assert_eq!(calm.pace.limit, calm.max_limit);
    assert_eq!(settle(100.0).pace.limit, calm.min_limit);

    monitor.set_limit(0, Some(Duration::from_secs(90)), "backup").unwrap();
    let paused = settle(1.0);
    assert_eq!((paused.pace.limit, paused.pace.action.to_string()), (0, "manual".into()));
    assert!(paused.why.contains("backup"), "{}", paused.why);
    assert!(settle(1.0).pace.limit > 0);

    monitor.set_limit(5, Some(Duration::ZERO), "").unwrap();
    assert_ne!(settle(1.0).pace.action, Action::Manual, "no time is not for ever");
    monitor.set_limit(5, None, "").unwrap();
    assert_eq!(settle(1.0).pace.limit, 5);
    monitor.resume("done").unwrap();
    assert!(settle(1.0).pace.limit > 5);
    assert_refuses_nul(monitor.set_limit(1, None, "a\0"));
    assert_refuses_nul(monitor.resume("a\0"));
    assert_fails(monitor.set_limit(u64::MAX, None, ""), ErrorKind::BadRequest, "the limit");
}

#[test]
fn further_signals_and_their_ages_count() {
    let config = Config::new(
        "monitors = { job = { enabled = true; busy = 10; signals = { lag = { stop_at = 50; }; }; }; };",
    );
    let tick = |name: &str, value, age| {
        let lag =
            Signal { name: name.into(), value: Some(value), hint: Hint { age, is_backlog: false } };
        config.open().monitor("job")?.tick(&Readings { signals: vec![lag], ..signal(1.0) })
    };
    assert!(tick("lag", 1.0, None).unwrap().limit > 0);
    assert_eq!(tick("lag", 60.0, None).unwrap().action, Action::Stop);
    assert_eq!(tick("lag", 1.0, Some(HOUR)).unwrap().action, Action::Stop);
    assert_refuses_nul(tick("lag\0", 1.0, None));
}

#[test]
fn a_pacer_follows_ticks_and_wakes_its_workers() {
    let config = Config::new(JOB);
    let library = config.open();
    let (monitor, pacer) = (library.monitor("job").unwrap(), Pacer::new(HOUR, Some(20)));
    assert_eq!((pacer.ask(), pacer.wait(Duration::from_millis(1))), (Turn::Paused, None));
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| pacer.wait(Duration::MAX));
        monitor.set_limit(100, None, "").unwrap();
        assert_eq!(pacer.tick(&monitor, signal(1.0)).unwrap().limit, 100);
        assert_eq!(worker.join().unwrap(), Some(20));
    });
    pacer.report(1e6, Some(5.0));
    assert!(matches!(pacer.ask(), Turn::Wait(wait) if wait > HOUR));

    monitor.set_limit(0, None, "").unwrap();
    pacer.tick(&monitor, signal(1.0)).unwrap();
    library.reload_from(OTHER).unwrap();
    assert_fails(pacer.tick(&monitor, signal(1.0)), ErrorKind::NotFound, "job");
    assert_eq!(pacer.ask(), Turn::Paused);
}

#[test]
fn a_meter_tells_stuck_from_idle() {
    let meter = Meter::new();
    assert_eq!(meter.take(0.99).signal, Some(0.0));
    let mut connection = meter.connection();
    let mut request = connection.begin_at(Instant::now() - Duration::from_secs(2));
    assert!(meter.take(0.99).signal.unwrap() > 1800.0);
    request.set_blocked(true);
    assert!(meter.take(0.99).signal.unwrap() > 1800.0);
    drop(request);
    assert!(meter.take(0.99).signal.unwrap() > 1800.0);
    meter.take(0.99);
    assert_eq!(meter.take(0.99).signal, Some(0.0));

    meter.add_totals(10_000, Duration::from_millis(10), Duration::from_millis(30));
    assert!((18.0..22.0).contains(&meter.take(0.5).signal.unwrap()));
    assert_eq!(QuotaMeter::default().take(), None);
}

#[test]
fn a_ticker_is_never_early() {
    assert_eq!(Ticker::new(HOUR).ask(), HOUR);
    let began = Instant::now();
    Ticker::new(Duration::from_millis(5)).wait();
    assert!(began.elapsed() >= Duration::from_millis(4));
}
