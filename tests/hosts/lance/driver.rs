//! The tests' way into Lance. It is one program because each takes long to link. It answers in JSON.

mod server;
mod stock;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use lance::Dataset;
use lance::dataset::cleanup::CleanupPolicy;
use serde_json::Value;

#[derive(Parser)]
struct Arguments {
    uri: String,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Create(stock::Shape),
    Index,
    IndexVectors,
    DropVectors,
    Nearest { point: f32 },
    Append { ids: Vec<i64> },
    Delete { ids: Vec<i64> },
    Update { id: i64 },
    Restore { version: u64 },
    Write { delete_seed: Option<u64> },
    Compact,
    Cleanup { before_version: u64 },
    Read { from: i64 },
    Layout,
    History,
    Serve { config: PathBuf },
}

async fn act(Arguments { uri, action }: Arguments) -> Result<Value, Box<dyn std::error::Error>> {
    let open = || Dataset::open(&uri);
    match action {
        Action::Create(shape) => stock::create(&uri, shape).await?,
        Action::Index => stock::index(open().await?).await?,
        Action::IndexVectors => stock::index_vectors(open().await?).await?,
        Action::DropVectors => open().await?.drop_columns(&["vector"]).await?,
        Action::Nearest { point } => return Ok(stock::nearest(open().await?, point).await?),
        Action::Append { ids } => stock::append(&mut open().await?, ids).await?,
        Action::Delete { ids } => stock::delete(&mut open().await?, &ids).await?,
        Action::Update { id } => stock::update(open().await?, id).await?,
        Action::Restore { version } => {
            open()
                .await?
                .checkout_version(version)
                .await?
                .restore()
                .await?;
        }
        Action::Write { delete_seed } => stock::write(open().await?, delete_seed).await?,
        Action::Cleanup { before_version } => {
            let before_version = Some(before_version);
            let policy = CleanupPolicy {
                before_version,
                ..CleanupPolicy::default()
            };
            open().await?.cleanup_with_policy(policy).await?;
        }
        Action::Serve { config } => server::serve(&uri, &config).await?,
        Action::Compact => return Ok(stock::compact(open().await?).await?),
        Action::Read { from } => return Ok(stock::read(open().await?, from).await?),
        Action::Layout => return Ok(stock::layout(&open().await?).await?),
        Action::History => return Ok(stock::history(open().await?).await?),
    }
    Ok(Value::Null)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()?;
    println!("{}", runtime.block_on(Box::pin(act(Arguments::parse())))?);
    Ok(())
}
