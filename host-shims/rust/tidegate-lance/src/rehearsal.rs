//! Getting a compaction's `Rewrite` from Lance without committing it.
//!
//! `commit_compaction` commits a reservation of fragment ids, remaps the indexes, and commits the
//! rewrite, all in one call. The run must record its head after the slow remap, and must be able to
//! try the last step alone again. So the call runs against a commit handler that writes nothing.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use lance::dataset::ReadParams;
use lance::dataset::builder::DatasetBuilder;
use lance::dataset::index::DatasetIndexRemapperOptions;
use lance::dataset::optimize::{CompactionOptions, RewriteResult, commit_compaction};
use lance::dataset::transaction::{Operation, Transaction};
use lance::io::ObjectStore;
use lance::{Dataset, Error, Result};
use lance_table::format::{self, IndexMetadata, Manifest};
use lance_table::io::commit::{
    CommitError, CommitHandler, ManifestLocation, ManifestNamingScheme, ManifestWriter,
};
use object_store::path::Path;

use crate::store::Store;

/// The results must be valid in `dataset`, which must have reserved ids for their fragments, up to
/// `last_reserved_id`.
pub async fn rehearse(
    store: &Store,
    dataset: &Dataset,
    mut results: Vec<RewriteResult>,
    last_reserved_id: u32,
    options: &CompactionOptions,
) -> Result<Operation> {
    let stand_in = Arc::new(StandIn {
        inner: store.handler.clone(),
        transactions: dataset.transactions_dir(),
        last_reserved_id,
        rewrite: Mutex::new(None),
    });
    let params = ReadParams {
        commit_handler: Some(stand_in.clone()),
        session: Some(dataset.session()),
        ..store.params.clone()
    };
    let mut frozen = DatasetBuilder::from_uri(&store.uri)
        .with_read_params(params)
        .with_version(dataset.version_id())
        .load()
        .await?;
    for result in &mut results {
        result.read_version = dataset.version_id();
    }
    let remapper = Arc::new(DatasetIndexRemapperOptions::default());
    Box::pin(commit_compaction(&mut frozen, results, remapper, options)).await?;

    let rewrite = stand_in.rewrite.lock().unwrap_or_else(PoisonError::into_inner).take();
    rewrite.ok_or_else(|| Error::internal("commit_compaction made no rewrite"))
}

/// No dataset has this version, so what Lance caches about a pretended commit is never read.
const NO_VERSION: u64 = 0;

#[derive(Debug)]
struct StandIn {
    inner: Arc<dyn CommitHandler>,
    transactions: Path,
    last_reserved_id: u32,
    rewrite: Mutex<Option<Operation>>,
}

#[async_trait]
impl CommitHandler for StandIn {
    async fn resolve_latest_location(
        &self,
        base: &Path,
        store: &ObjectStore,
    ) -> Result<ManifestLocation> {
        self.inner.resolve_latest_location(base, store).await
    }

    async fn resolve_version_location(
        &self,
        base: &Path,
        version: u64,
        store: &dyn object_store::ObjectStore,
    ) -> Result<ManifestLocation> {
        self.inner.resolve_version_location(base, version, store).await
    }

    fn list_manifest_locations_since<'a>(
        &self,
        _base: &Path,
        _store: &'a ObjectStore,
        _version: u64,
    ) -> BoxStream<'a, Result<ManifestLocation>> {
        stream::empty().boxed()
    }

    async fn commit(
        &self,
        manifest: &mut Manifest,
        _indexes: Option<Vec<IndexMetadata>>,
        base: &Path,
        store: &ObjectStore,
        _writer: ManifestWriter,
        naming_scheme: ManifestNamingScheme,
        transaction: Option<format::Transaction>,
    ) -> std::result::Result<ManifestLocation, CommitError> {
        if let Some(file) = &manifest.transaction_file {
            // If this fails, Lance's cleanup removes the file later.
            let _ = store.delete(&self.transactions.clone().join(file.as_str())).await;
        }
        let transaction = transaction.ok_or_else(|| {
            Error::not_supported("the rewrite is too large for one commit; lower max_run_bytes")
        })?;
        match Transaction::try_from(transaction.inner)?.operation {
            Operation::ReserveFragments { .. } => {
                manifest.max_fragment_id = Some(self.last_reserved_id);
            }
            rewrite => {
                *self.rewrite.lock().unwrap_or_else(PoisonError::into_inner) = Some(rewrite);
            }
        }
        manifest.version = NO_VERSION;
        // Its settings could start an automatic cleanup.
        manifest.config.clear();
        Ok(ManifestLocation {
            version: NO_VERSION,
            path: naming_scheme.manifest_path(base, NO_VERSION),
            size: None,
            naming_scheme,
            e_tag: None,
            identity: None,
        })
    }
}
