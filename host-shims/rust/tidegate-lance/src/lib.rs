//! Compacts a Lance dataset in bounded, recorded runs under a tidegate maintenance gate, while
//! other processes read and write it with stock Lance.

mod aim;
mod commit;
mod compaction;
mod history;
mod maintainer;
mod output;
mod plan;
mod rehearsal;
mod store;

use std::fmt;

use lance::dataset::ReadParams;
use lance::dataset::optimize::CompactionOptions;
use tidegate::{ErrorKind, MaintenanceGate, Run, Submission};
use tokio::runtime::Handle;

use crate::compaction::Compaction;
use crate::maintainer::LanceMaintainer;
use crate::store::Store;

/// Why there is no record to give.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The gate's monitor or another run is in the way. Try later, with a new id.
    Deferred(tidegate::Error),
    /// The gate refused the run, or had to cancel it.
    Gate(tidegate::Error),
    /// The id belongs to a run on another dataset.
    IdInUse {
        /// The id.
        id: String,
        /// That other dataset.
        dataset: String,
    },
    /// The dataset could not be opened or planned.
    Lance(lance::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deferred(error) => write!(out, "{error}; try later, with a new id"),
            Self::Gate(error) => error.fmt(out),
            Self::IdInUse { id, dataset } => write!(out, "the id {id} was used for {dataset}"),
            Self::Lance(error) => error.fmt(out),
        }
    }
}

impl std::error::Error for Error {}

/// How a run went.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// The gate's record. Check its state.
    pub run: Run,
    /// What Lance said about each unit or commit that failed in this call.
    pub faults: Vec<String>,
}

/// Runs compactions under one gate. Its calls need a tokio runtime, and take one of its blocking
/// threads. Dropping a call's future does not stop the run; cancelling the run does.
#[derive(Clone)]
#[must_use]
pub struct Compactor {
    gate: MaintenanceGate,
    params: ReadParams,
    options: Option<CompactionOptions>,
}

impl Compactor {
    /// Opens datasets with Lance's defaults, and follows their `lance.compaction.*` settings.
    pub fn new(gate: MaintenanceGate) -> Self {
        Self { gate, params: ReadParams::default(), options: None }
    }

    /// Opens datasets with these storage options, session or commit handler.
    pub fn read_params(self, params: ReadParams) -> Self {
        Self { params, ..self }
    }

    /// Follows these in place of a dataset's settings. The gate's bounds replace `max_source_*`,
    /// and the run's stamp replaces `transaction_properties`.
    pub fn options(self, options: CompactionOptions) -> Self {
        Self { options: Some(options), ..self }
    }

    /// Makes one bounded run. An id that has been used runs nothing and gives its record. A run
    /// with no units means that the dataset is compact.
    pub async fn compact(&self, uri: &str, id: &str) -> Result<Report, Error> {
        let (uri, id) = (uri.to_owned(), id.to_owned());
        self.blocking(move |compactor, host| {
            let run = compactor.run(host, &uri, id)?;
            Ok(Report { run, faults: std::mem::take(&mut host.faults) })
        })
        .await
    }

    /// Settles the runs that a crash left in doubt. Call it at start, and before any cleanup of old
    /// versions. Each run does it too.
    pub async fn settle(&self) -> Result<(), Error> {
        self.blocking(|compactor, host| compactor.gate.settle(host).map_err(Error::Gate)).await
    }

    async fn blocking<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Self, &mut LanceMaintainer) -> T + Send + 'static,
    ) -> T {
        let compactor = self.clone();
        let mut host = LanceMaintainer::new(Handle::current(), self.params.clone());
        let task = tokio::task::spawn_blocking(move || call(&compactor, &mut host));
        task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    fn run(&self, host: &mut LanceMaintainer, uri: &str, id: String) -> Result<Run, Error> {
        let runtime = Handle::current();
        let store = runtime.block_on(Store::new(uri, &self.params)).map_err(Error::Lance)?;

        // The dataset has changed since an earlier try, so submitting its id again would conflict.
        match self.gate.lookup(&id) {
            Ok(Run { submission: Some(earlier), .. }) if earlier.resource != store.uri => {
                return Err(Error::IdInUse { id, dataset: earlier.resource });
            }
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let planning = Box::pin(self.plan(store, id.clone()));
                let (submission, compaction) = runtime.block_on(planning).map_err(Error::Lance)?;
                host.compaction = Some(compaction);
                self.gate.maintain(host, &submission).map_err(|error| self.refusal(&id, error))?;
            }
            Err(error) => return Err(Error::Gate(error)),
        }

        // This run's versions can settle one that was cut off just before its commit.
        let settled = self.gate.settle(host);
        let run = self.gate.lookup(&id).map_err(Error::Gate)?;
        host.faults.extend(settled.err().filter(|_| run.is_unresolved).map(|it| it.to_string()));
        Ok(run)
    }

    fn refusal(&self, id: &str, error: tidegate::Error) -> Error {
        if error.kind() != ErrorKind::Busy {
            return Error::Gate(error);
        }
        // If it was accepted, it would block other runs while its plan grew stale.
        match self.gate.cancel(id) {
            Err(failure) if failure.kind() != ErrorKind::NotFound => Error::Gate(failure),
            _ => Error::Deferred(error),
        }
    }

    async fn plan(&self, store: Store, id: String) -> lance::Result<(Submission, Compaction)> {
        let dataset = store.open_latest().await?;
        let options = match &self.options {
            Some(options) => options.clone(),
            None => CompactionOptions::from_dataset_config(dataset.config())?,
        };
        let units = plan::units(&dataset, &options).await?;
        let submission = Submission {
            id,
            resource: store.uri.clone(),
            work: Some("compact".into()),
            units: units
                .iter()
                .map(|unit| tidegate::Unit { name: unit.name.clone(), bytes: unit.bytes })
                .collect(),
            ..Submission::default()
        };
        Ok((submission, Compaction::new(store, dataset, units).await?))
    }
}
