//! A finished task's fragments, kept in step with the rows that writers delete meanwhile.
//!
//! Lance gives up a compaction if one row of its sources is deleted, so beside steady deletes it
//! never commits. But a task keeps its rows in order, which tells where each one went. So those
//! rows are marked as deleted in the new fragments, as if the delete had come after the commit.

use std::collections::HashMap;
use std::sync::Arc;

use lance::dataset::fragment::FileFragment;
use lance::dataset::optimize::RewriteResult;
use lance::dataset::transaction::RewriteGroup;
use lance::{Dataset, Error, Result};
use lance_table::format::Fragment;
use lance_table::io::deletion::{deletion_file_path, write_deletion_file};
use object_store::path::Path;

pub struct Output {
    pub result: RewriteResult,
    sources: Vec<Source>,
    /// One for each new fragment.
    masks: Vec<Mask>,
}

struct Source {
    /// As it was last seen.
    fragment: Fragment,
    /// The rows that the task left out, in order.
    dropped: Vec<u32>,
    /// Where its first row went. A place counts rows across all of the new fragments.
    first_place: usize,
    /// The places of the rows that have been deleted since.
    late: Vec<usize>,
}

#[derive(Clone, Default)]
struct Mask {
    rows: Vec<u32>,
    is_written: bool,
}

impl Output {
    pub async fn new(
        dataset: &Dataset,
        planned: &[Fragment],
        result: RewriteResult,
    ) -> Result<Self> {
        let mut sources = Vec::new();
        let mut first_place = 0;
        // The result's copies have row counts even where an old writer stored none.
        for (fragment, counted) in planned.iter().zip(&result.original_fragments) {
            let dropped = deleted_rows(dataset, fragment).await?;
            let kept = row_count(counted).saturating_sub(dropped.len());
            sources.push(Source {
                fragment: fragment.clone(),
                dropped,
                first_place,
                late: Vec::new(),
            });
            first_place += kept;
        }
        if first_place != result.new_fragments.iter().map(row_count).sum::<usize>() {
            return Err(Error::internal("the task did not write as many rows as its sources have"));
        }
        let masks = vec![Mask::default(); result.new_fragments.len()];
        Ok(Self { result, sources, masks })
    }

    /// Takes in the deletes of `dataset`, which has these fragments. False if the output is of no
    /// use there: a source has changed in another way, or a new fragment would have no row left.
    pub async fn follow(
        &mut self,
        dataset: &Dataset,
        fragments: &HashMap<u64, &Fragment>,
    ) -> Result<bool> {
        for index in 0..self.sources.len() {
            let source = &mut self.sources[index];
            let Some(&current) = fragments.get(&source.fragment.id) else {
                return Ok(false);
            };
            if *current == source.fragment {
                continue;
            }
            let deletion_file = current.deletion_file.clone();
            if *current != (Fragment { deletion_file, ..source.fragment.clone() }) {
                return Ok(false);
            }
            let Some(late) = source.places_of(&deleted_rows(dataset, current).await?) else {
                return Ok(false);
            };
            (source.fragment, source.late) = (current.clone(), late);
            self.update_masks();
        }
        let mut pairs = self.masks.iter().zip(&self.result.new_fragments);
        Ok(pairs.all(|(mask, fragment)| mask.rows.len() < row_count(fragment)))
    }

    /// Gives this task's group the deletes taken in so far. Replaced files join `litter`.
    pub async fn apply(
        &mut self,
        dataset: &Dataset,
        group: &mut RewriteGroup,
        litter: &mut Vec<Path>,
    ) -> Result<()> {
        let base = dataset.branch_location().path;
        let objects = dataset.object_store(None).await?;

        for (old, source) in group.old_fragments.iter_mut().zip(&self.sources) {
            old.deletion_file.clone_from(&source.fragment.deletion_file);
        }
        for (new, mask) in group.new_fragments.iter_mut().zip(&mut self.masks) {
            // A group that was rehearsed again has no files yet.
            if mask.is_written && new.deletion_file.is_some() {
                continue;
            }
            litter.extend(
                new.deletion_file.take().map(|file| deletion_file_path(&base, new.id, &file)),
            );
            if !mask.rows.is_empty() {
                let rows = mask.rows.iter().copied().collect();
                new.deletion_file =
                    write_deletion_file(&base, new.id, dataset.version_id(), &rows, &objects)
                        .await?;
            }
            mask.is_written = true;
        }
        Ok(())
    }

    fn update_masks(&mut self) {
        let mut places = self.sources.iter().flat_map(|source| &source.late).peekable();
        let mut start = 0;
        for (mask, fragment) in self.masks.iter_mut().zip(&self.result.new_fragments) {
            let end = start + row_count(fragment);
            let within = std::iter::from_fn(|| places.next_if(|&&place| place < end));
            let rows: Vec<u32> = within.map(|place| (place - start) as u32).collect();
            if rows != mask.rows {
                *mask = Mask { rows, is_written: false };
            }
            start = end;
        }
    }
}

impl Source {
    /// Where the task put those of these rows that it kept. None if a row that it left out is not
    /// among them, as after a restore.
    fn places_of(&self, deleted: &[u32]) -> Option<Vec<usize>> {
        let places: Vec<usize> = deleted
            .iter()
            .filter_map(|row| {
                let dropped_before = self.dropped.binary_search(row).err()?;
                Some(self.first_place + *row as usize - dropped_before)
            })
            .collect();
        (deleted.len() - places.len() == self.dropped.len()).then_some(places)
    }
}

fn row_count(fragment: &Fragment) -> usize {
    fragment.physical_rows.unwrap_or(0)
}

/// In order.
async fn deleted_rows(dataset: &Dataset, fragment: &Fragment) -> Result<Vec<u32>> {
    let fragment = FileFragment::new(Arc::new(dataset.clone()), fragment.clone());
    let rows = fragment.get_deletion_vector().await?;
    Ok(rows.map(|rows| rows.to_sorted_iter().collect()).unwrap_or_default())
}
