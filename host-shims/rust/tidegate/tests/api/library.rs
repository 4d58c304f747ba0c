use crate::{Config, OTHER, assert_fails, assert_refuses_nul};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use tidegate::{ErrorKind, FrontierUnit, Level, Library, Options, Readings, Store};

const MONITOR: &str = "monitors = { job = { busy = 10; limit = 100; }; };";

#[test]
fn a_broken_file_fails_the_open_unless_the_host_starts_anyway() {
    let config = Config::new("monitors = { job = { bussy = 10; }; };");
    assert_fails(Library::open(config.path()), ErrorKind::BadConfig, "bussy");

    let library = config.open_with(Options::default().start_if_refused());
    let monitor = library.monitor("job").unwrap();
    assert_eq!((library.status().generation, library.describe()), (0, None));
    assert!(library.status().last_reload.unwrap().message().contains("bussy"));
    assert_fails(monitor.tick(&Readings::default()), ErrorKind::NotFound, "job");

    config.write(MONITOR);
    library.reload().unwrap();
    assert_eq!((library.status().generation, library.status().last_reload), (1, None));
    assert!(library.describe().unwrap().contains("job"));
    assert!(monitor.limit().is_ok());
}

#[test]
fn refresh_picks_up_an_edit() {
    let config = Config::new(OTHER);
    let library = config.open();
    assert!(!library.upkeep());
    config.write(MONITOR);
    let began = Instant::now();
    while library.status().generation < 2 {
        assert!(began.elapsed() < Duration::from_secs(60), "the edit was never picked up");
        library.refresh().unwrap();
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(library.metrics().unwrap().contains("monitor=\"job\""));
}

#[test]
fn a_log_that_panics_loses_only_its_line() {
    let (lines, logged) = mpsc::channel();
    let config = Config::new(MONITOR);
    let library = config.open_with(Options::default().log(move |level, line| {
        lines.send((level, line.to_owned())).unwrap();
        panic!("a broken logger");
    }));
    assert_fails(library.reload_from("nonsense = 1;"), ErrorKind::BadConfig, "nonsense");
    assert!(
        logged.try_iter().any(|(level, line)| level == Level::Error && line.contains("nonsense"))
    );
    library.reload().unwrap();
}

#[test]
fn the_last_handle_closes_the_library() {
    let config = Config::new(&format!("state_dir = \"state\"; {MONITOR}"));
    let monitor = config.open().monitor("job").unwrap();
    monitor.set_limit(7, None, "kept").unwrap();
    assert!(Library::open(config.path()).is_err(), "the store should still be locked");
    let limit_under =
        |store| config.open_with(Options::default().store(store)).monitor("job")?.limit();
    assert_eq!(limit_under(Store::Peek), Ok(7));
    assert_ne!(limit_under(Store::Ignore).unwrap(), 7);
    drop(monitor);
    assert_eq!(limit_under(Store::Own), Ok(7));
}

#[test]
fn options_reach_the_library() {
    let config = Config::new(
        "monitors = { job = { busy = 10; }; }; gates = { g = { kind = \"cutover\"; }; };",
    );
    let open = |options: Options| options.open(config.path());
    assert_fails(open(Options::default().policy_dir("/nowhere")), ErrorKind::BadConfig, "/nowhere");
    assert_fails(
        open(Options::default().frontier_unit(FrontierUnit::Bytes)),
        ErrorKind::BadConfig,
        "bytes",
    );
    assert!(
        open(Options::default().default_limit(4321)).unwrap().describe().unwrap().contains("4321")
    );
    assert_refuses_nul(open(Options::default().policy_dir("a\0b")));
    assert_refuses_nul(Library::open("a\0b"));
    assert_refuses_nul(config.open().router("a\0b"));
}

#[test]
fn a_dispatcher_answers_operators() {
    let config = Config::new(MONITOR);
    let library = config.open();
    let mut dispatcher = library.dispatcher().unwrap();
    let done = dispatcher.dispatch(Some("set_limit"), r#"{"name":"job","limit":3}"#);
    assert_eq!((done.http_status, done.result), (200, Ok(())));
    assert_eq!(library.monitor("job").unwrap().limit(), Ok(3));
    drop(library);
    assert!(dispatcher.dispatch(None, r#"{"op":"status"}"#).json.contains(r#""limit":3"#));

    let missing = dispatcher.dispatch(Some("resume"), r#"{"name":"other"}"#);
    assert_eq!(missing.http_status, 404);
    assert_fails(missing.result, ErrorKind::NotFound, "other");
    let timed = br#"{"name":"job","now":5}"#.as_slice();
    for (op, json) in [("status\0", b"{}".as_slice()), ("status", b"{\xff\0"), ("resume", timed)] {
        let refused = dispatcher.dispatch(Some(op), json);
        assert!(refused.result.is_err() && refused.json.starts_with(r#"{"error":"#), "{refused:?}");
    }
}
