//! Moving a partition between replicas.

use crate::convert::{blank, c_enum, optional, signed};
use crate::error::check;
use crate::gate::{self, Gate};
use crate::{Error, ErrorKind, Library, Result, sys};

c_enum! {
    /// Where a partition's records are.
    #[non_exhaustive]
    pub enum Storage {
        /// In local logs.
        Classic = TIDEGATE_CLASSIC,
        /// In object storage.
        Diskless = TIDEGATE_DISKLESS,
        /// In local logs below `seal`, and in object storage from there on.
        Switched = TIDEGATE_SWITCHED,
    }
}

/// A partition, which the host keeps. A move is under way while `adding` or `removing` has an id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// Where its records are.
    pub storage: Storage,
    /// The offset at which a classic replica is in sync.
    pub high_watermark: Option<u64>,
    /// The same for a switched one.
    pub seal: Option<u64>,
    /// At least 1.
    pub min_isr: u32,
    /// The replica that leads.
    pub leader: Option<u64>,
    /// Old and new ones together, at most 64.
    pub replicas: Vec<u64>,
    /// Those that are in sync.
    pub isr: Vec<u64>,
    /// Those that the move adds.
    pub adding: Vec<u64>,
    /// Those that the move removes.
    pub removing: Vec<u64>,
    /// Those that are out of sync, but eligible to lead.
    pub elr: Vec<u64>,
    /// Only in an answer: those that may stop fetching from the leader.
    pub hand_off: Vec<u64>,
}

impl Default for Partition {
    fn default() -> Self {
        Self {
            storage: Storage::Classic,
            high_watermark: None,
            seal: None,
            min_isr: 1,
            leader: None,
            replicas: Vec::new(),
            isr: Vec::new(),
            adding: Vec::new(),
            removing: Vec::new(),
            elr: Vec::new(),
            hand_off: Vec::new(),
        }
    }
}

/// Something that has happened to a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reassignment<'a> {
    /// A move to these replicas begins.
    Start(&'a [u64]),
    /// A replica has fetched more.
    Progress {
        /// Its id.
        replica: u64,
        /// How far it has come.
        offset: u64,
    },
    /// The in-sync replicas have changed.
    Isr {
        /// Who is in sync.
        isr: &'a [u64],
        /// Who shut down uncleanly, and may have lost records.
        unclean: &'a [u64],
    },
    /// The move is called off.
    Cancel,
}

/// Says when a replica may join, lead or leave a partition. It stores nothing.
#[derive(Clone)]
pub struct ReassignGate(Gate);

impl Library {
    /// The reassign gate of that name, whether or not the file defines it yet.
    pub fn reassign_gate(&self, name: &str) -> Result<ReassignGate> {
        gate::open(self, name).map(ReassignGate)
    }
}

impl ReassignGate {
    /// The partition that follows from the event.
    pub fn apply(&self, partition: &Partition, event: Reassignment<'_>) -> Result<Partition> {
        let amount =
            |what, it: Option<u64>| it.map_or(Ok(sys::TIDEGATE_NONE), |it| signed(what, it));
        let mut raw = sys::tidegate_partition {
            storage: partition.storage as u32,
            high_watermark: amount("high_watermark", partition.high_watermark)?,
            seal: amount("seal", partition.seal)?,
            min_isr: partition.min_isr.into(),
            leader: amount("leader", partition.leader)?,
            replicas: members(&partition.replicas)?,
            isr: members(&partition.isr)?,
            adding: members(&partition.adding)?,
            removing: members(&partition.removing)?,
            elr: members(&partition.elr)?,
            ..blank!(sized tidegate_partition)
        };
        let event = event.to_c()?;
        // SAFETY: the handle is open, and neither struct has a pointer.
        check(|error| unsafe { sys::tidegate_reassign(self.0.raw(), &event, &mut raw, error) })?;
        Ok(Partition {
            storage: partition.storage,
            high_watermark: optional(raw.high_watermark),
            seal: optional(raw.seal),
            min_isr: partition.min_isr,
            leader: optional(raw.leader),
            replicas: ids(&raw.replicas),
            isr: ids(&raw.isr),
            adding: ids(&raw.adding),
            removing: ids(&raw.removing),
            elr: ids(&raw.elr),
            hand_off: ids(&raw.hand_off),
        })
    }
}

impl Reassignment<'_> {
    fn to_c(self) -> Result<sys::tidegate_reassignment> {
        let mut raw = blank!(sized tidegate_reassignment);
        raw.event = match self {
            Self::Start(target) => {
                raw.target = members(target)?;
                sys::TIDEGATE_REASSIGN_START
            }
            Self::Progress { replica, offset } => {
                (raw.replica, raw.offset) =
                    (signed("replica", replica)?, signed("offset", offset)?);
                sys::TIDEGATE_REASSIGN_PROGRESS
            }
            Self::Isr { isr, unclean } => {
                (raw.isr, raw.unclean) = (members(isr)?, members(unclean)?);
                sys::TIDEGATE_REASSIGN_ISR
            }
            Self::Cancel => sys::TIDEGATE_REASSIGN_CANCEL,
        };
        Ok(raw)
    }
}

fn members(ids: &[u64]) -> Result<sys::tidegate_members> {
    let mut members = sys::tidegate_members { count: ids.len(), ..blank!(tidegate_members) };
    if ids.len() > members.ids.len() {
        let message = format!("a list has more than {} replicas", members.ids.len());
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    for (slot, &id) in members.ids.iter_mut().zip(ids) {
        *slot = signed("a replica's id", id)?;
    }
    Ok(members)
}

fn ids(members: &sys::tidegate_members) -> Vec<u64> {
    members.ids.iter().take(members.count).map(|id| id.unsigned_abs()).collect()
}
