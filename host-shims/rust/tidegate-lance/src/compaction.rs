//! One run's work, from its finished tasks to its commit.
//!
//! Lance's writers take no lock, so the dataset moves on while the tasks run. A task's output stays
//! valid in any version that has the same schema, indexes and source fragments, deletes aside. That
//! is checked against the very version that the commit is built on, so it needs no history, which
//! cleanup could have thinned.

use std::collections::{BTreeMap, HashMap};

use lance::dataset::transaction::Operation;
use lance::{Dataset, Error, Result};
use lance_table::format::{Fragment, IndexMetadata};
use lance_table::io::deletion::deletion_file_path;
use object_store::path::Path;
use tidegate::Draft;

use crate::aim::Aim;
use crate::commit::{Attempt, commit_on};
use crate::history::Head;
use crate::output::Output;
use crate::plan::{Unit, stored_indexes};
use crate::rehearsal::rehearse;
use crate::store::Store;

pub struct Compaction {
    store: Store,
    units: Vec<Unit>,
    planned_on: Dataset,
    planned_indexes: Vec<IndexMetadata>,
    latest: Dataset,
    aim: Aim,
    /// By unit.
    outputs: BTreeMap<usize, Output>,
    last_reserved_id: Option<u32>,
    rewrite: Option<Operation>,
    may_be_published: bool,
    /// Files of this run that no commit can have named.
    litter: Vec<Path>,
}

impl Compaction {
    pub async fn new(store: Store, dataset: Dataset, units: Vec<Unit>) -> Result<Self> {
        Ok(Self {
            store,
            units,
            planned_indexes: stored_indexes(&dataset).await?,
            latest: dataset.clone(),
            planned_on: dataset,
            aim: Aim::new(),
            outputs: BTreeMap::new(),
            last_reserved_id: None,
            rewrite: None,
            may_be_published: false,
            litter: Vec::new(),
        })
    }

    pub async fn work(&mut self, name: &str) -> Result<()> {
        let unit = self.units.iter().position(|unit| unit.name == name);
        let unit = unit.ok_or_else(|| Error::internal(format!("{name} was not planned")))?;
        let task = &self.units[unit].task;
        let result = Box::pin(task.execute(&self.planned_on)).await?;
        let output = Output::new(&self.planned_on, &task.task.fragments, result).await?;
        self.outputs.insert(unit, output);
        Ok(())
    }

    /// Does all that comes before the one commit. The reservation is a version too, but it changes
    /// no row, and it precedes the head, so the head's child is the rewrite.
    pub async fn prepare(&mut self) -> Result<Draft> {
        loop {
            self.latest.checkout_latest().await?;
            let conflicts = self.catch_up(&self.latest.clone()).await?;
            if !conflicts.is_empty() {
                self.discard(&conflicts).await;
                return Ok(Draft::Conflicts(conflicts));
            }
            match self.last_reserved_id {
                None => {
                    if !self.reserve().await? {
                        return Ok(Draft::Lost);
                    }
                }
                Some(id) if self.rewrite.is_none() => {
                    let results = self.outputs.values().map(|each| each.result.clone()).collect();
                    let options = &self.units[0].task.options;
                    let rewrite = rehearse(&self.store, &self.latest, results, id, options);
                    self.rewrite = Some(rewrite.await?);
                }
                Some(_) => {
                    let version = self.aim.choose(&self.latest);
                    return Ok(Draft::Ready(Head::new(version, &self.latest).to_string()));
                }
            }
        }
    }

    pub async fn publish(&mut self, head: &str, nonce: &str) -> Attempt {
        self.try_publish(head, nonce).await.unwrap_or_else(Attempt::NotSent)
    }

    /// Lance's cleanup would keep these files for a week. It also removes any that this cannot.
    pub async fn discard_unpublished(&mut self) {
        if !self.may_be_published {
            let units: Vec<usize> = self.outputs.keys().copied().collect();
            self.discard(&units).await;
        }
        if let Ok(objects) = self.latest.object_store(None).await {
            for file in self.litter.drain(..) {
                let _ = objects.delete(&file).await;
            }
        }
    }

    async fn try_publish(&mut self, head: &str, nonce: &str) -> Result<Attempt> {
        let head: Head = head.parse()?;
        let Some(parent) = self.aim.reach(&self.store, &self.latest, head.version).await? else {
            return Ok(Attempt::Lost);
        };
        if !self.catch_up(&parent).await?.is_empty() {
            return Ok(Attempt::Lost);
        }
        let rewrite = self.rewrite.clone();
        let rewrite = rewrite.ok_or_else(|| Error::internal("no rewrite was prepared"))?;
        // Set first, so that it stays set after a panic.
        self.may_be_published = true;
        let attempt = commit_on(&parent, &self.store, rewrite, Some(head.stamp(nonce))).await;
        self.may_be_published = !matches!(attempt, Attempt::Lost | Attempt::NotSent(_));
        if matches!(attempt, Attempt::Lost) {
            self.aim.lost();
        }
        Ok(attempt)
    }

    async fn reserve(&mut self) -> Result<bool> {
        let count: usize = self.outputs.values().map(|each| each.result.new_fragments.len()).sum();
        let num_fragments =
            u32::try_from(count).map_err(|_| Error::internal("there are too many fragments"))?;
        let head = self.aim.choose(&self.latest);
        let Some(parent) = self.aim.reach(&self.store, &self.latest, head).await? else {
            return Ok(false);
        };
        let reservation = Operation::ReserveFragments { num_fragments };
        match commit_on(&parent, &self.store, reservation, None).await {
            Attempt::Committed(dataset) => {
                self.last_reserved_id = dataset.manifest().max_fragment_id
            }
            // A second reservation only wastes some ids.
            Attempt::Lost | Attempt::Unconfirmed(_) => self.aim.lost(),
            Attempt::NotSent(error) | Attempt::InDoubt(error) => return Err(error),
        }
        Ok(self.last_reserved_id.is_some())
    }

    /// Gives the units that are of no use in `dataset`. If there are none, the rewrite fits it.
    async fn catch_up(&mut self, dataset: &Dataset) -> Result<Vec<usize>> {
        let indexes = stored_indexes(dataset).await?;
        let is_alike = dataset.schema() == self.planned_on.schema()
            && indexes
                .iter()
                .map(|each| each.uuid)
                .eq(self.planned_indexes.iter().map(|each| each.uuid))
            && dataset.manifest().max_fragment_id >= self.last_reserved_id;
        let fragments: HashMap<u64, &Fragment> =
            dataset.iter_fragments().map(|fragment| (fragment.id, fragment)).collect();
        let mut conflicts = Vec::new();
        for (&unit, output) in &mut self.outputs {
            if !(is_alike && output.follow(dataset, &fragments).await?) {
                conflicts.push(unit);
            }
        }
        if let Some(Operation::Rewrite { groups, .. }) = &mut self.rewrite
            && conflicts.is_empty()
        {
            for (output, group) in self.outputs.values_mut().zip(groups) {
                output.apply(dataset, group, &mut self.litter).await?;
            }
        }
        Ok(conflicts)
    }

    /// Drops these units' work, and the rewrite that included it.
    async fn discard(&mut self, units: &[usize]) {
        let base = self.latest.branch_location().path;
        for output in units.iter().filter_map(|unit| self.outputs.remove(unit)) {
            let files = output.result.new_fragments.iter().flat_map(|fragment| &fragment.files);
            for file in files.filter(|file| file.base_id.is_none()) {
                self.litter.push(self.latest.data_dir().join(file.path.as_str()));
            }
        }
        let Some(Operation::Rewrite { groups, rewritten_indices, .. }) = self.rewrite.take() else {
            return;
        };
        for new in groups.iter().flat_map(|group| &group.new_fragments) {
            let file = new.deletion_file.as_ref();
            self.litter.extend(file.map(|file| deletion_file_path(&base, new.id, file)));
        }
        if let Ok(objects) = self.latest.object_store(None).await {
            for index in rewritten_indices.iter().filter(|index| index.new_id != index.old_id) {
                let folder = self.latest.indices_dir().join(index.new_id.to_string());
                let _ = objects.remove_dir_all(folder).await;
            }
        }
    }
}
