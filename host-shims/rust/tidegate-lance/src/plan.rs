//! A run's units: the tasks of Lance's own planner, and the merging of what earlier runs stranded.

use std::collections::{BTreeMap, HashSet};

use lance::dataset::optimize::{CompactionOptions, CompactionTask, TaskData, plan_compaction};
use lance::index::DatasetIndexExt;
use lance::{Dataset, Error, Result};
use lance_table::format::{Fragment, IndexMetadata};
use lance_table::io::manifest::read_manifest_indexes;

pub struct Unit {
    /// After its first fragment, which stays the same while a writer lengthens the task.
    pub name: String,
    pub bytes: u64,
    pub task: CompactionTask,
}

pub async fn units(dataset: &Dataset, options: &CompactionOptions) -> Result<Vec<Unit>> {
    if options.defer_index_remap {
        return Err(Error::not_supported(
            "tidegate-lance remaps indexes in its commit, so defer_index_remap must be off",
        ));
    }
    // These cut the plan short at the same place in every run. The gate has bounds of its own.
    let options = CompactionOptions {
        max_source_fragments: None,
        max_source_rows: None,
        max_source_bytes: None,
        ..options.clone()
    };
    let mut plan = plan_compaction(dataset, &options).await?;
    let stranded = stranded_tasks(dataset, &options, &plan.tasks).await?;
    plan.tasks.extend(stranded);

    let mut units = Vec::new();
    for task in plan.compaction_tasks() {
        units.push(Unit {
            name: format!("from-fragment-{}", task.task.fragments[0].id),
            bytes: bytes_of(dataset, &task.task.fragments).await?,
            task,
        });
    }
    Ok(units)
}

/// Every index in the manifest, including any that this build of Lance cannot read.
pub async fn stored_indexes(dataset: &Dataset) -> Result<Vec<IndexMetadata>> {
    let store = dataset.object_store(None).await?;
    read_manifest_indexes(&store, dataset.manifest_location(), dataset.manifest()).await
}

async fn bytes_of(dataset: &Dataset, fragments: &[Fragment]) -> Result<u64> {
    let mut bytes = 0;
    for file in fragments.iter().flat_map(Fragment::referenced_lance_files) {
        bytes += match file.file_size_bytes.get() {
            Some(size) => size.get(),
            None => {
                let path = dataset.data_dir().join(file.path.as_str());
                dataset.object_store(None).await?.size(&path).await?
            }
        };
    }
    Ok(bytes)
}

/// Lance merges only neighbours, and puts a run's output after the newest fragment. So each run
/// beside a writer leaves a small fragment between large ones, where Lance would never touch it.
/// This groups those, keeping apart the ones that different indexes cover, as Lance requires.
async fn stranded_tasks(
    dataset: &Dataset,
    options: &CompactionOptions,
    planned: &[TaskData],
) -> Result<Vec<TaskData>> {
    let target = options.target_rows_per_fragment;
    let taken: HashSet<u64> =
        planned.iter().flat_map(|task| &task.fragments).map(|fragment| fragment.id).collect();
    let is_stranded = |fragment: &Fragment| {
        !taken.contains(&fragment.id) && fragment.physical_rows.is_some_and(|rows| rows < target)
    };
    if dataset.iter_fragments().filter(|each| is_stranded(each)).count() < 2 {
        return Ok(Vec::new());
    }

    let mut indexes = stored_indexes(dataset).await?;
    indexes.extend(dataset.load_indices().await?.iter().cloned());
    let mut by_coverage: BTreeMap<Vec<bool>, Vec<Fragment>> = BTreeMap::new();
    for fragment in rewritable(dataset, options).await?.filter(is_stranded) {
        let covers = |index: &IndexMetadata| {
            Some(index.fragment_bitmap.as_ref()?.contains(u32::try_from(fragment.id).ok()?))
        };
        if let Some(coverage) = indexes.iter().map(covers).collect() {
            by_coverage.entry(coverage).or_default().push(fragment);
        }
    }

    let mut tasks = Vec::new();
    for fragments in by_coverage.into_values() {
        let mut rest = fragments.as_slice();
        while rest.len() > 1 {
            let mut rows = 0;
            let fills = rest.iter().position(|fragment| {
                rows += fragment.physical_rows.unwrap_or(0);
                rows >= target
            });
            let (group, after) = rest.split_at(fills.map_or(rest.len(), |last| last + 1));
            tasks.push(TaskData { fragments: group.to_vec() });
            rest = after;
        }
    }
    Ok(tasks)
}

/// The fragments that neither the options nor an unreadable index rule out. Only the planner knows
/// those, and a negative threshold makes it plan them all.
async fn rewritable(
    dataset: &Dataset,
    options: &CompactionOptions,
) -> Result<impl Iterator<Item = Fragment>> {
    let everything = CompactionOptions {
        materialize_deletions: true,
        materialize_deletions_threshold: -1.0,
        ..options.clone()
    };
    let plan = plan_compaction(dataset, &everything).await?;
    Ok(plan.tasks.into_iter().flat_map(|task| task.fragments))
}
