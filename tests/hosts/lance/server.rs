//! A serving process, which takes a line at a time: `latency MILLISECONDS` or `compact ID`.
//!
//! A line may end with a point to halt at, such as `@before Rewrite`. The next line is then `go`, or
//! `fail` to make the store time out there.

use std::io::stdin;
use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use lance::dataset::{ReadParams, transaction};
use lance::io::ObjectStore;
use lance_table::format::{IndexMetadata, Manifest, Transaction};
use lance_table::io::commit::{
    CommitError, CommitHandler, ConditionalPutCommitHandler, ManifestLocation,
    ManifestNamingScheme, ManifestWriter,
};
use serde_json::json;
use tidegate::{Library, Readings};
use tidegate_lance::{Compactor, Error};

static HALT_AT: Mutex<String> = Mutex::new(String::new());

fn next_line() -> Option<String> {
    let line = stdin().lines().next()?.ok()?;
    let (order, point) = line.split_once('@').unwrap_or((&line, ""));
    point.clone_into(&mut HALT_AT.lock().unwrap());
    Some(order.to_owned())
}

pub async fn serve(uri: &str, config: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let library = Library::open(config)?;
    let params = ReadParams {
        commit_handler: Some(Arc::new(Halting)),
        ..ReadParams::default()
    };
    let compactor = Compactor::new(library.maintenance_gate("compaction")?).read_params(params);

    while let Some(line) = next_line() {
        let answer = match line.split_once(' ') {
            Some(("latency", value)) => {
                let readings = Readings {
                    signal: Some(value.parse()?),
                    ..Readings::default()
                };
                json!({"smoothed": library.monitor("queries")?.tick(&readings)?.smoothed})
            }
            Some(("compact", id)) => match compactor.compact(uri, id).await {
                Ok(report) => {
                    json!({"state": report.run.state.to_string(), "faults": report.faults})
                }
                Err(Error::Deferred(cause)) => json!({"deferred": cause.message()}),
                Err(error) => json!({"error": error.to_string()}),
            },
            _ => return Err(format!("cannot understand {line}").into()),
        };
        println!("{answer}");
    }
    Ok(())
}

fn halt(point: String) -> lance::Result<()> {
    if *HALT_AT.lock().unwrap() != point {
        return Ok(());
    }
    println!("{}", json!({"at": point}));
    match next_line().as_deref() {
        Some("go") => Ok(()),
        _ => Err(lance::Error::io("the store timed out")),
    }
}

#[derive(Debug)]
struct Halting;

#[async_trait]
impl CommitHandler for Halting {
    async fn commit(
        &self,
        manifest: &mut Manifest,
        indexes: Option<Vec<IndexMetadata>>,
        base: &object_store::path::Path,
        store: &ObjectStore,
        writer: ManifestWriter,
        naming: ManifestNamingScheme,
        transaction: Option<Transaction>,
    ) -> Result<ManifestLocation, CommitError> {
        let stored = transaction
            .clone()
            .expect("a small transaction is in its manifest")
            .inner;
        let operation = transaction::Transaction::try_from(stored)?
            .operation
            .name()
            .to_owned();

        halt(format!("before {operation}"))?;
        let location = ConditionalPutCommitHandler
            .commit(manifest, indexes, base, store, writer, naming, transaction)
            .await?;
        halt(format!("after {operation}"))?;
        Ok(location)
    }
}
