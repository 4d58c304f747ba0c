//! The `tidegate-lance` command.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tidegate::{ErrorKind, Library, Outcome, RunState};
use tidegate_lance::{Compactor, Error};

/// EX_TEMPFAIL of sysexits.h.
const DEFERRED: u8 = 75;

/// Compacts a Lance dataset in bounded, recorded runs. `tidegate ops` shows the records.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The tidegate configuration file
    #[arg(short, long, value_name = "FILE")]
    config: PathBuf,
    /// Its maintenance gate
    #[arg(long, value_name = "NAME", default_value = "compaction")]
    gate: String,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Make one run. Exits with 0 if it succeeds, 75 if it is deferred, and otherwise 1
    Compact {
        /// The dataset's folder. Its lance.compaction.* settings apply
        dataset: String,
        /// Names the run. An id that has been used, even for a deferred run, only shows its result
        id: String,
    },
    /// Settle the runs that a crash left in doubt. Exits with 1 if any remains so
    Settle,
}

/// Says whether all went well.
async fn act(arguments: Arguments) -> Result<bool, Error> {
    let library = Library::open(&arguments.config).map_err(|error| match error.kind() {
        ErrorKind::Busy => Error::Deferred(error),
        _ => Error::Gate(error),
    })?;
    let gate = library.maintenance_gate(&arguments.gate).map_err(Error::Gate)?;
    let compactor = Compactor::new(gate.clone());

    match arguments.action {
        Action::Compact { dataset, id } => {
            let report = compactor.compact(&dataset, &id).await?;
            for fault in &report.faults {
                eprintln!("tidegate-lance: {fault}");
            }
            println!("{}: {}", report.run.state, report.run.why);
            let has_failed_unit = report.run.outcomes.contains(&Outcome::Failed);
            Ok(report.run.state == RunState::Succeeded && !has_failed_unit)
        }
        Action::Settle => {
            compactor.settle().await?;
            let mut runs = gate.runs().map_err(Error::Gate)?;
            runs.retain(|run| run.is_unresolved);
            for run in &runs {
                println!("{}: {}", run.id, run.why);
            }
            Ok(runs.is_empty())
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    match act(Arguments::parse()).await {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("tidegate-lance: {error}");
            match error {
                Error::Deferred(_) => ExitCode::from(DEFERRED),
                _ => ExitCode::FAILURE,
            }
        }
    }
}
