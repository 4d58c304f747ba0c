//! How a run names its head, and what the dataset's versions say about that head's child.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use lance::{Dataset, Error, Result};

use crate::store::Store;

const NONCE_PROPERTY: &str = "tidegate.nonce";
const HEAD_PROPERTY: &str = "tidegate.head";

/// Written as `VERSION/SEEN@NANOSECONDS`. A dataset that is dropped and made again repeats its
/// version numbers, so the time of a version that the run has seen tells the two apart.
#[derive(Clone, Copy)]
pub struct Head {
    pub version: u64,
    seen: u64,
    seen_at: u128,
}

impl Head {
    pub fn new(version: u64, seen: &Dataset) -> Self {
        Self { version, seen: seen.version_id(), seen_at: seen.manifest().timestamp_nanos }
    }

    /// What marks a run's commit.
    pub fn stamp(self, nonce: &str) -> HashMap<String, String> {
        HashMap::from([
            (NONCE_PROPERTY.to_owned(), nonce.to_owned()),
            (HEAD_PROPERTY.to_owned(), self.to_string()),
        ])
    }

    /// The nonce, if these entries have the stamp of a commit on this head.
    fn nonce_in(self, entries: &HashMap<String, String>) -> Option<String> {
        let names_head = entries.get(HEAD_PROPERTY) == Some(&self.to_string());
        entries.get(NONCE_PROPERTY).filter(|_| names_head).cloned()
    }

    async fn belongs_to(self, store: &Store, dataset: &Dataset) -> Result<bool> {
        Ok(store.has_version(dataset, self.seen).await?
            && dataset.checkout_version(self.seen).await?.manifest().timestamp_nanos
                == self.seen_at)
    }
}

impl fmt::Display for Head {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}@{}", self.version, self.seen, self.seen_at)
    }
}

impl FromStr for Head {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (version, rest) = text.split_once('/')?;
            let (seen, seen_at) = rest.split_once('@')?;
            Some(Self {
                version: version.parse().ok().filter(|&version| version < u64::MAX)?,
                seen: seen.parse().ok()?,
                seen_at: seen_at.parse().ok()?,
            })
        };
        parse().ok_or_else(|| Error::invalid_input(format!("{text} is not a Lance dataset's head")))
    }
}

pub enum Child {
    NotYet,
    Found {
        version: u64,
        nonce: Option<String>,
    },
    /// Cleanup has deleted it or the proof of its parent, or this is another dataset.
    Gone,
}

/// A dataset that cannot be opened is an error, and is not gone: its disk may only be unmounted.
pub async fn child_of(store: &Store, head: Head) -> Result<Child> {
    let latest = store.open_latest().await?;
    let version = head.version + 1;

    if let nonce @ Some(_) = head.nonce_in(&latest.manifest().table_metadata) {
        return Ok(Child::Found { version, nonce });
    }
    // With its parent gone, a child may only be a commit into a gap that cleanup left.
    if !head.belongs_to(store, &latest).await? {
        return Ok(Child::Gone);
    }
    if latest.version_id() < version {
        return Ok(Child::NotYet);
    }
    if !store.has_version(&latest, version).await? {
        return Ok(Child::Gone);
    }
    let transaction = latest.read_transaction_by_version(version).await?;
    let properties = transaction.and_then(|each| each.transaction_properties).unwrap_or_default();
    Ok(Child::Found { version, nonce: head.nonce_in(&properties) })
}
