//! The crate's API, against the real library and its shipped policies.

mod cutover;
mod extremes;
mod library;
mod maintenance;
mod monitor;
mod reassign;
mod router;

use std::path::PathBuf;
use tidegate::{ErrorKind, Library, Options, Result};

/// Defines none of the names that the tests use.
const OTHER: &str = "monitors = { other = { busy = 1; }; };";

/// A configuration file in a folder of its own.
struct Config(tempfile::TempDir);

impl Config {
    fn new(text: &str) -> Self {
        let config = Self(tempfile::tempdir().unwrap());
        config.write(text);
        config
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("test.conf")
    }

    fn write(&self, text: &str) {
        std::fs::write(self.path(), text).unwrap();
    }

    fn open(&self) -> Library {
        self.open_with(Options::default())
    }

    fn open_with(&self, options: Options) -> Library {
        options.open(self.path()).unwrap()
    }
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("it should fail");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[track_caller]
fn assert_refuses_nul<T>(result: Result<T>) {
    assert_fails(result, ErrorKind::BadRequest, "contains a NUL byte");
}

#[test]
fn what_the_headers_let_threads_share_is_sync_and_the_rest_is_send() {
    use tidegate::*;
    fn shared<T: Send + Sync>() {}
    fn moved<T: Send>() {}
    shared::<(Library, Monitor, CutoverGate, ReassignGate, MaintenanceGate, Router)>();
    shared::<(Meter, Pacer, Route, Run, Error, Options)>();
    moved::<(Caller<2>, Dispatcher, Connection, Request, Ticker, QuotaMeter)>();
}
