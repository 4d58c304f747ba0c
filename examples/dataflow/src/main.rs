//! Resizes a view under a live input, with a cut-over gate and without: `cargo run [FILE]`.

mod orders;
mod replica;
mod resize;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

const CONFIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/resize.conf");
/// In updates a second. The input makes 1,000.
const LARGE: u64 = 3000;
const TOO_SMALL: u64 = 900;

fn main() -> ExitCode {
    let config = std::env::args_os().nth(1).map_or(CONFIG.into(), PathBuf::from);
    if let Err(error) = compare(&config) {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn compare(config: &Path) -> tidegate::Result<()> {
    let seconds = |milliseconds: u64| format!("{:.1} s", milliseconds as f64 / 1000.0);
    for size in [LARGE, TOO_SMALL] {
        for (rule, config) in [("under the gate", Some(config)), ("on hydration alone", None)] {
            let report = resize::run(size, config)?;
            let end = match (report.moved_after, report.rolled_back_after) {
                (Some(after), _) => format!("The queries moved after {}.", seconds(after)),
                (_, Some(after)) => format!("It was rolled back after {}.", seconds(after)),
                _ => format!("It was still held after {}.", seconds(resize::LASTS)),
            };
            println!("A new replica that reads {size} updates a second, {rule}:\n  {end}");
            if let Some(verdict) = &report.last_verdict {
                println!("  The gate said: {}", verdict.why);
            }
            println!("  The worst staleness was {}.", seconds(report.worst_staleness()));
            if let Some(answer) = report.answers.last() {
                println!("  The last answer was {}.", answer.total);
            }
        }
    }
    Ok(())
}
