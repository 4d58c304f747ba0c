//! What a route costs through the crate, beside the same route from C in the same process.

use std::ffi::{CString, c_char, c_void};
use std::process::ExitCode;
use std::time::Instant;
use tidegate::{Caller, Library, Routing};

const MOST_RATIO: f64 = 1.1;
const REQUESTS: usize = 4096;
const ROUNDS: usize = 1001;
/// Where a library lands in memory affects its speed, so each side gets several.
const OPENINGS: usize = 9;

#[repr(C)]
struct Text(*const u8, usize);

unsafe extern "C" {
    fn open_in_c(config_path: *const c_char) -> *mut c_void;
    fn route_in_c(caller: *mut c_void, tenants: *const Text, count: usize) -> u64;
}

#[inline(never)]
fn route_in_rust(caller: &mut Caller<1>, tenants: &[&str]) -> u64 {
    let mut sent = 0;
    for tenant in tenants {
        if let Ok(route) = caller.route([tenant])
            && route.routing() == Routing::Send
        {
            sent += u64::from(route.backend_index() == Some(1));
        }
    }
    sent
}

/// Nanoseconds a route, and the count that it gave.
fn time(round: impl FnOnce() -> u64) -> (f64, u64) {
    let began = Instant::now();
    let sent = round();
    (began.elapsed().as_nanos() as f64 / REQUESTS as f64, sent)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The medians of C and of Rust, in rounds that take turns.
fn compare(config: &str, tenants: &[&str]) -> tidegate::Result<(f64, f64)> {
    let texts = Vec::from_iter(tenants.iter().map(|it| Text(it.as_ptr(), it.len())));
    let path = CString::new(config).expect("an argument has no NUL");
    let (mut in_c, mut in_rust) = (Vec::new(), Vec::new());
    for _ in 0..OPENINGS {
        let router = Library::open(config)?.router("web")?;
        let mut caller = router.caller(["tenant"], &["stable", "canary"])?;
        // SAFETY: the path is a C string.
        let c_caller = unsafe { open_in_c(path.as_ptr()) };
        assert!(!c_caller.is_null());
        for _ in 0..ROUNDS {
            // SAFETY: the caller is open, and the texts point into `tenants`.
            let c = time(|| unsafe { route_in_c(c_caller, texts.as_ptr(), texts.len()) });
            let rust = time(|| route_in_rust(&mut caller, tenants));
            assert!(c.1 == rust.1 && c.1 > 0, "C sent {} and Rust {}", c.1, rust.1);
            in_c.push(c.0);
            in_rust.push(rust.0);
        }
    }
    Ok((median(in_c), median(in_rust)))
}

fn main() -> tidegate::Result<ExitCode> {
    let config = std::env::args().nth(1).expect("give the path of conf/canary.conf");
    let names = Vec::from_iter((0..REQUESTS).map(|number| format!("tenant-{number}")));
    let split = Vec::from_iter(names.iter().map(String::as_str));
    let mut status = ExitCode::SUCCESS;

    println!("| Rule that matches | C | Rust | Ratio |\n|---|---|---|---|");
    for (rule, tenants) in [("`equals`", vec!["staff"; REQUESTS]), ("`split`", split)] {
        let (c, rust) = compare(&config, &tenants)?;
        println!("| {rule} | {c:.1} ns | {rust:.1} ns | {:.2} |", rust / c);
        if rust / c > MOST_RATIO {
            eprintln!("missed: the ratio is above {MOST_RATIO}");
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}
