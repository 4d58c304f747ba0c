//! Where a dataset is, and how to reach its versions.

use std::sync::Arc;

use lance::dataset::ReadParams;
use lance::dataset::builder::DatasetBuilder;
use lance::{Dataset, Error, Result};
use lance_table::io::commit::{CommitHandler, UnsafeCommitHandler, commit_handler_from_url};

pub struct Store {
    pub uri: String,
    pub params: ReadParams,
    pub handler: Arc<dyn CommitHandler>,
}

impl Store {
    /// A path is made absolute, since a run may be settled from another directory.
    pub async fn new(uri: &str, params: &ReadParams) -> Result<Self> {
        let uri = if uri.contains("://") {
            uri.trim_end_matches('/').to_owned()
        } else {
            let path = std::fs::canonicalize(uri)
                .map_err(|error| Error::dataset_not_found(uri, error.into()))?;
            let text = path.into_os_string().into_string();
            text.map_err(|_| Error::invalid_input(format!("the path of {uri} is not UTF-8")))?
        };
        let handler = match &params.commit_handler {
            Some(handler) => handler.clone(),
            None => commit_handler_from_url(&uri, &params.store_options).await?,
        };
        // Lance's choice for a store that it does not know. It would overwrite a writer's version.
        if format!("{handler:?}") == format!("{UnsafeCommitHandler:?}") {
            return Err(Error::not_supported(format!(
                "{uri} has no commit handler that is safe beside writers"
            )));
        }
        let params = ReadParams { commit_handler: Some(handler.clone()), ..params.clone() };
        Ok(Self { uri, params, handler })
    }

    pub async fn open_latest(&self) -> Result<Dataset> {
        DatasetBuilder::from_uri(&self.uri).with_read_params(self.params.clone()).load().await
    }

    pub async fn has_version(&self, dataset: &Dataset, version: u64) -> Result<bool> {
        let base = dataset.branch_location().path;
        let objects = dataset.object_store(None).await?;
        let naming = dataset.manifest_location().naming_scheme;
        self.handler.version_exists(&base, version, objects.inner.as_ref(), naming).await
    }
}
