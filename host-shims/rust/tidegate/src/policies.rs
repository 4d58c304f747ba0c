//! The shipped policies of a bundled library. They travel inside the program, so that it can be
//! copied or installed alone. The library loads only files, so they are unpacked at open.

use crate::{Error, ErrorKind, Result};
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

const POLICIES: [(&str, &[u8]); 2] = [
    ("adaptive.so", include_bytes!(concat!(env!("OUT_DIR"), "/tidegate/lib/tidegate/adaptive.so"))),
    ("classic.so", include_bytes!(concat!(env!("OUT_DIR"), "/tidegate/lib/tidegate/classic.so"))),
];

unsafe extern "C" {
    safe fn geteuid() -> u32;
}

pub struct Folder {
    pub path: PathBuf,
    /// Each reload reads the files again. systemd-tmpfiles leaves a locked folder alone.
    _lock: File,
}

/// There is one folder for each user and build, so restarts do not pile them up.
pub fn unpack() -> Result<Folder> {
    let mut hasher = DefaultHasher::new();
    POLICIES.hash(&mut hasher);
    let path = std::env::temp_dir().join(format!("tidegate-{}-{:x}", geteuid(), hasher.finish()));
    match fill(&path) {
        Ok(lock) => Ok(Folder { path, _lock: lock }),
        Err(cause) => Err(Error::new(
            ErrorKind::BadConfig,
            format!("cannot unpack the policies into {path:?}: {cause}; set TMPDIR or policy_dir"),
        )),
    }
}

fn fill(folder: &Path) -> io::Result<File> {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);

    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // Anyone may have taken the name first, and what is in the folder will be run.
    let found = fs::symlink_metadata(folder)?;
    if !found.is_dir() || found.uid() != geteuid() || found.mode() & 0o077 != 0 {
        return Err(io::Error::other("it is not a folder of this user's alone"));
    }
    let lock = File::open(folder)?;
    lock.lock_shared()?;
    for (name, bytes) in POLICIES {
        if fs::read(folder.join(name)).is_ok_and(|found| found == bytes) {
            continue;
        }
        let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
        let draft = folder.join(format!("draft-{}-{number}", std::process::id()));
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(true).mode(0o600);
        options.open(&draft)?.write_all(bytes)?;
        fs::rename(draft, folder.join(name))?;
    }
    Ok(lock)
}
