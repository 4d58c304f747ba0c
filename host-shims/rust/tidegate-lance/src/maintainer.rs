//! The runner's callbacks. They block, so they run on a thread that is not one of the runtime's own.

use lance::dataset::ReadParams;
use tidegate::{Commit, Draft, HostError, Maintainer, Page, Publication, Submission, Unit, Work};
use tokio::runtime::Handle;

use crate::commit::Attempt;
use crate::compaction::Compaction;
use crate::history::{Child, child_of};
use crate::store::Store;

pub struct LanceMaintainer {
    runtime: Handle,
    params: ReadParams,
    /// None is needed to settle.
    pub compaction: Option<Compaction>,
    /// The causes of failed units and of a commit in doubt, which the record does not keep.
    pub faults: Vec<String>,
    /// A commit has failed for a reason that another try would not cure.
    refusal: Option<lance::Error>,
}

impl LanceMaintainer {
    pub fn new(runtime: Handle, params: ReadParams) -> Self {
        Self { runtime, params, compaction: None, faults: Vec::new(), refusal: None }
    }

    fn under_way(&mut self) -> (&Handle, &mut Compaction) {
        (&self.runtime, self.compaction.as_mut().expect("a run is planned before it is submitted"))
    }
}

impl Maintainer for LanceMaintainer {
    fn holds_writers(&self) -> bool {
        false
    }

    fn hold(&mut self, _: &Submission) -> Result<String, HostError> {
        Ok(String::new())
    }

    fn release(&mut self) {
        let (runtime, compaction) = self.under_way();
        runtime.block_on(compaction.discard_unpublished());
        self.faults.extend(self.refusal.take().map(|error| format!("the commit: {error}")));
    }

    fn work(&mut self, unit: &Unit) -> Work {
        let (runtime, compaction) = self.under_way();
        let Err(error) = runtime.block_on(compaction.work(&unit.name)) else {
            return Work::Optimized;
        };
        self.faults.push(format!("{}: {error}", unit.name));
        Work::Failed
    }

    fn prepare(&mut self) -> Result<Draft, HostError> {
        if let Some(error) = self.refusal.take() {
            return Err(error.into());
        }
        let (runtime, compaction) = self.under_way();
        Ok(runtime.block_on(Box::pin(compaction.prepare()))?)
    }

    fn publish(&mut self, head: &str, nonce: &str) -> Publication {
        let (runtime, compaction) = self.under_way();
        match runtime.block_on(Box::pin(compaction.publish(head, nonce))) {
            Attempt::Committed(_) => Publication::Committed,
            Attempt::Lost => Publication::NotCommitted,
            Attempt::NotSent(error) => {
                self.refusal = Some(error);
                Publication::NotCommitted
            }
            Attempt::InDoubt(error) | Attempt::Unconfirmed(error) => {
                self.faults.push(format!("the commit: {error}"));
                Publication::MaybeCommitted
            }
        }
    }

    /// Versions are numbered, so this reads the head's child alone.
    fn read_history(
        &mut self,
        resource: &str,
        _: Option<&str>,
        page: &mut Page<'_>,
    ) -> Result<(), HostError> {
        let head = page.head().ok_or("this libtidegate is too old to name the run's head")?;
        let store = self.runtime.block_on(Store::new(resource, &self.params))?;
        match self.runtime.block_on(Box::pin(child_of(&store, head.parse()?)))? {
            Child::NotYet => {}
            Child::Gone => page.set_gone(),
            Child::Found { version, nonce } => {
                let id = &version.to_string();
                let _ = page.add(Commit { id, parent: Some(&head), nonce: nonce.as_deref() });
            }
        }
        Ok(())
    }
}
