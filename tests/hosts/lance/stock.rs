//! What the tests do to a dataset through stock Lance, with no tidegate.

use std::io::{Read, stdin};
use std::sync::Arc;
use std::time::Instant;

use futures::TryStreamExt;
use lance::dataset::optimize::{CompactionOptions, compact_files};
use lance::dataset::transaction::Operation;
use lance::dataset::{UpdateBuilder, WriteParams};
use lance::deps::arrow_array::cast::AsArray;
use lance::deps::arrow_array::types::{Float32Type, Int64Type};
use lance::deps::arrow_array::{
    ArrayRef, FixedSizeListArray, Float32Array, Int64Array, RecordBatch, RecordBatchIterator,
    RecordBatchReader, StringArray,
};
use lance::index::DatasetIndexExt;
use lance::index::vector::VectorIndexParams;
use lance::{Dataset, Result};
use lance_index::IndexType;
use lance_index::scalar::ScalarIndexParams;
use lance_table::format::Fragment;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

fn rows(ids: Vec<i64>) -> impl RecordBatchReader + Send + 'static {
    let texts = StringArray::from_iter_values(ids.iter().map(|id| format!("row {id}")));
    let points = ids.iter().map(|&id| Some([Some(id as f32), Some(0.0)]));
    let vectors = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(points, 2);
    let columns: [(_, ArrayRef); 3] = [
        ("id", Arc::new(Int64Array::from(ids))),
        ("text", Arc::new(texts)),
        ("vector", Arc::new(vectors)),
    ];
    let batch = RecordBatch::try_from_iter(columns).expect("the columns are equally long");
    let schema = batch.schema();
    RecordBatchIterator::new([Ok(batch)], schema)
}

#[derive(clap::Args)]
pub struct Shape {
    #[arg(long)]
    fragments: usize,
    /// In each fragment.
    #[arg(long)]
    rows: usize,
    #[arg(long)]
    stable_row_ids: bool,
    /// KEY=VALUE, under lance.compaction.
    #[arg(long)]
    option: Vec<String>,
}

pub async fn create(uri: &str, shape: Shape) -> Result<()> {
    let params = WriteParams {
        max_rows_per_file: shape.rows,
        enable_stable_row_ids: shape.stable_row_ids,
        ..WriteParams::default()
    };
    let ids = (0..).take(shape.fragments * shape.rows).collect();
    let mut dataset = Dataset::write(rows(ids), uri, Some(params)).await?;
    for option in &shape.option {
        let (key, value) = option.split_once('=').expect("an option is KEY=VALUE");
        dataset
            .update_config([(format!("lance.compaction.{key}").as_str(), value)])
            .await?;
    }
    Ok(())
}

pub async fn index(mut dataset: Dataset) -> Result<()> {
    let params = ScalarIndexParams::default();
    dataset
        .create_index(&["id"], IndexType::BTree, None, &params, true)
        .await
        .map(drop)
}

pub async fn index_vectors(mut dataset: Dataset) -> Result<()> {
    let params = VectorIndexParams::ivf_flat(2, "l2".try_into()?);
    dataset
        .create_index(&["vector"], IndexType::Vector, None, &params, true)
        .await
        .map(drop)
}

/// The ids of the three rows nearest to a point, among those that the vector index covers.
pub async fn nearest(dataset: Dataset, point: f32) -> Result<Value> {
    let mut scanner = dataset.scan();
    scanner.nearest("vector", &Float32Array::from(vec![point, 0.0]), 3)?;
    let batch = scanner
        .minimum_nprobes(2)
        .fast_search()
        .try_into_batch()
        .await?;
    Ok(batch["id"]
        .as_primitive::<Int64Type>()
        .values()
        .to_vec()
        .into())
}

pub async fn append(dataset: &mut Dataset, ids: Vec<i64>) -> Result<()> {
    dataset.append(rows(ids), None).await
}

pub async fn delete(dataset: &mut Dataset, ids: &[i64]) -> Result<()> {
    let list: Vec<String> = ids.iter().map(i64::to_string).collect();
    dataset
        .delete(&format!("id IN ({})", list.join(",")))
        .await
        .map(drop)
}

/// Adds 1000 to the id.
pub async fn update(dataset: Dataset, id: i64) -> Result<()> {
    let update = UpdateBuilder::new(Arc::new(dataset))
        .update_where(&format!("id = {id}"))?
        .set("id", &(id + 1000).to_string())?
        .set("text", &format!("'row {}'", id + 1000))?;
    update.build()?.execute().await.map(drop)
}

/// Appends a row and, with a seed, deletes any one row, with no pause until its input closes.
pub async fn write(mut dataset: Dataset, seed: Option<u64>) -> Result<()> {
    let input = std::thread::spawn(|| stdin().read_to_end(&mut Vec::new()));
    let mut live = scan(&dataset, None).await?;
    let mut random = seed.map(StdRng::seed_from_u64);
    let report = |op: &str, id: i64, began: Instant, result: Result<()>| {
        let (seconds, error) = (
            began.elapsed().as_secs_f64(),
            result.err().map(|e| e.to_string()),
        );
        println!(
            "{}",
            json!({"op": op, "id": id, "seconds": seconds, "error": error})
        );
    };

    for id in (live.last().map_or(0, |last| last + 1)..).take_while(|_| !input.is_finished()) {
        report(
            "append",
            id,
            Instant::now(),
            append(&mut dataset, vec![id]).await,
        );
        live.push(id);
        if let Some(random) = &mut random {
            let id = live.swap_remove(random.random_range(0..live.len()));
            report(
                "delete",
                id,
                Instant::now(),
                delete(&mut dataset, &[id]).await,
            );
        }
    }
    Ok(())
}

pub async fn compact(mut dataset: Dataset) -> Result<Value> {
    let options = CompactionOptions::from_dataset_config(dataset.config())?;
    let result = compact_files(&mut dataset, options, None).await;
    Ok(json!({"error": result.err().map(|error| error.to_string())}))
}

/// The ids in order. It checks that each still has its own text.
async fn scan(dataset: &Dataset, filter: Option<&str>) -> Result<Vec<i64>> {
    let mut scanner = dataset.scan();
    if let Some(filter) = filter {
        scanner.filter(filter)?;
        let plan = scanner.explain_plan(false).await?;
        assert!(
            plan.contains("ScalarIndexQuery"),
            "the index is not used: {plan}"
        );
    }
    let batches: Vec<RecordBatch> = scanner.try_into_stream().await?.try_collect().await?;
    let mut ids = Vec::new();
    for batch in &batches {
        let texts = batch["text"].as_string::<i32>();
        for (&id, text) in batch["id"]
            .as_primitive::<Int64Type>()
            .values()
            .iter()
            .zip(texts)
        {
            assert_eq!(text, Some(format!("row {id}").as_str()));
            ids.push(id);
        }
    }
    ids.sort_unstable();
    Ok(ids)
}

/// Every id, and those that the index finds from `from` on.
pub async fn read(dataset: Dataset, from: i64) -> Result<Value> {
    dataset.validate().await?;
    let found = if dataset.load_indices().await?.is_empty() {
        None
    } else {
        Some(scan(&dataset, Some(&format!("id >= {from}"))).await?)
    };
    Ok(json!({"ids": scan(&dataset, None).await?, "found": found}))
}

pub async fn layout(dataset: &Dataset) -> Result<Value> {
    let indexes = dataset.load_indices().await?;
    let bitmaps = || {
        indexes
            .iter()
            .filter_map(|index| index.fragment_bitmap.as_ref())
    };
    let is_covered = |each: &&Fragment| bitmaps().any(|bitmap| bitmap.contains(each.id as u32));
    let covered = || dataset.iter_fragments().filter(is_covered);
    Ok(json!({
        "version": dataset.version_id(),
        "fragments": dataset.count_fragments(),
        "indexed_fragments": covered().count(),
        "indexed_rows": covered().filter_map(Fragment::num_rows).sum::<usize>(),
    }))
}

/// Every version. A rewrite also has its groups' first fragments, and the layout around it.
pub async fn history(dataset: Dataset) -> Result<Value> {
    let mut versions = Vec::new();
    for version in dataset
        .version_refs()
        .await?
        .iter()
        .map(|each| each.version)
    {
        let transaction = dataset.read_transaction_by_version(version).await?;
        let transaction = transaction.expect("every commit has a transaction");
        let properties = transaction.transaction_properties.unwrap_or_default();
        let mut entry = json!({
            "version": version,
            "operation": transaction.operation.name(),
            "read_version": transaction.read_version,
            "nonce": properties.get("tidegate.nonce"),
        });
        if let Operation::Rewrite { groups, .. } = &transaction.operation {
            entry["groups"] = groups
                .iter()
                .map(|group| group.old_fragments[0].id)
                .collect();
            entry["before"] = layout(&dataset.checkout_version(version - 1).await?).await?;
            entry["after"] = layout(&dataset.checkout_version(version).await?).await?;
        }
        versions.push(entry);
    }
    Ok(versions.into())
}
