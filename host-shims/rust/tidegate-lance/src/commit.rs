//! One commit, made as the direct child of a given version or not at all.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use lance::dataset::CommitBuilder;
use lance::dataset::transaction::{Operation, TransactionBuilder};
use lance::io::ObjectStore;
use lance::{Dataset, Error, Result};
use lance_table::format::{IndexMetadata, Manifest, Transaction};
use lance_table::io::commit::{
    CommitError, CommitHandler, ManifestLocation, ManifestNamingScheme, ManifestWriter,
    write_version_hint,
};
use object_store::path::Path;

use crate::store::Store;

pub enum Attempt {
    Committed(Box<Dataset>),
    /// Another commit has taken the place.
    Lost,
    /// It failed before the store was asked.
    NotSent(Error),
    InDoubt(Error),
    /// It was written, but the latest version may not descend from it.
    Unconfirmed(Error),
}

/// The stamp goes into the transaction's properties. It goes into the table's metadata too, which
/// later versions inherit, so that it outlives a cleanup of this one.
pub async fn commit_on(
    head: &Dataset,
    store: &Store,
    operation: Operation,
    stamp: Option<HashMap<String, String>>,
) -> Attempt {
    let child = head.version_id() + 1;
    let transaction = TransactionBuilder::new(head.version_id(), operation)
        .transaction_properties(stamp.clone().map(Arc::new))
        .build();
    let uuid = transaction.uuid.clone();
    let guard = Arc::new(OnlyAs {
        version: child,
        stamp: stamp.unwrap_or_default(),
        inner: store.handler.clone(),
        was_sent: AtomicBool::new(false),
    });
    let commit = CommitBuilder::new(Arc::new(head.clone()))
        .with_commit_handler(guard.clone())
        .with_max_retries(0)
        // That has no bound, and would come between the commit and its record.
        .with_skip_auto_cleanup(true);
    let error = match commit.execute(transaction).await {
        Ok(dataset) => {
            return match confirm(head, store).await {
                Ok(()) => Attempt::Committed(Box::new(dataset)),
                Err(error) => Attempt::Unconfirmed(error),
            };
        }
        Err(error) => error,
    };

    if !guard.was_sent.load(Ordering::SeqCst) {
        return match error {
            Error::CommitConflict { .. }
            | Error::RetryableCommitConflict { .. }
            | Error::IncompatibleTransaction { .. } => Attempt::Lost,
            _ => Attempt::NotSent(error),
        };
    }
    // An error alone proves nothing: a store can apply a write and lose its answer.
    match head.read_transaction_by_version(child).await {
        Ok(winner) if winner.as_ref().is_none_or(|winner| winner.uuid != uuid) => Attempt::Lost,
        _ => Attempt::InDoubt(error),
    }
}

/// A version's number is free again once cleanup has deleted it, and a commit into that gap is no
/// ancestor of the latest. Cleanup takes the older versions too, so a parent rules that out.
async fn confirm(parent: &Dataset, store: &Store) -> Result<()> {
    if store.has_version(parent, parent.version_id()).await? {
        return Ok(());
    }
    // A commit into a gap has moved the hint back, which could lead a writer into the next gap.
    let latest = store.open_latest().await?;
    let objects = latest.object_store(None).await?;
    write_version_hint(&objects, &latest.branch_location().path, latest.version_id()).await;
    Err(Error::io("a cleanup deleted the version that it was made on"))
}

/// Even with no retries, Lance moves a commit onto whichever version is the latest. This refuses.
#[derive(Debug)]
struct OnlyAs {
    version: u64,
    stamp: HashMap<String, String>,
    inner: Arc<dyn CommitHandler>,
    was_sent: AtomicBool,
}

#[async_trait]
impl CommitHandler for OnlyAs {
    fn is_version_not_found_definitive(&self) -> bool {
        !self.was_sent.load(Ordering::SeqCst) || self.inner.is_version_not_found_definitive()
    }

    fn propagate_commit_error_after_success(&self) -> bool {
        self.inner.propagate_commit_error_after_success()
    }

    async fn resolve_version_location(
        &self,
        base: &Path,
        version: u64,
        store: &dyn object_store::ObjectStore,
    ) -> Result<ManifestLocation> {
        self.inner.resolve_version_location(base, version, store).await
    }

    async fn commit(
        &self,
        manifest: &mut Manifest,
        indexes: Option<Vec<IndexMetadata>>,
        base: &Path,
        store: &ObjectStore,
        writer: ManifestWriter,
        naming: ManifestNamingScheme,
        transaction: Option<Transaction>,
    ) -> std::result::Result<ManifestLocation, CommitError> {
        if manifest.version != self.version {
            return Err(CommitError::CommitConflict);
        }
        manifest.table_metadata.extend(self.stamp.clone());
        self.was_sent.store(true, Ordering::SeqCst);
        self.inner.commit(manifest, indexes, base, store, writer, naming, transaction).await
    }
}
