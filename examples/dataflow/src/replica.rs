//! One replica of the view "each customer's open total", on a timely worker of its own.

use crate::orders::{self, Order, STEP};
use differential_dataflow::input::{Input, InputSession};
use differential_dataflow::operators::CountTotal;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use tidegate::Position;
use timely::WorkerConfig;
use timely::communication::allocator::{Allocator, thread::Thread};
use timely::dataflow::ProbeHandle;
use timely::worker::Worker;

pub struct Replica {
    input: InputSession<u64, Order, isize>,
    probe: ProbeHandle<u64>,
    worker: Worker,
    /// The count of each (customer, total) that the dataflow has put out.
    view: Rc<RefCell<BTreeMap<(u64, isize), isize>>>,
    /// What is left to read of the input's current time.
    unread: VecDeque<(Order, isize)>,
    as_of: u64,
    updates_per_step: u64,
}

impl Replica {
    /// Its size is the updates that it may read in a logical second, so every machine gets the same
    /// result. It starts from the snapshot at `as_of`.
    pub fn start(size: u64, as_of: u64) -> Self {
        let allocator = Allocator::Thread(Thread::default());
        let mut worker = Worker::new(WorkerConfig::default(), allocator, None);
        let view = Rc::<RefCell<BTreeMap<_, _>>>::default();
        let (probe, output) = (ProbeHandle::new(), view.clone());
        let mut input = worker.dataflow(|scope| {
            let (input, orders) = scope.new_collection::<Order, isize>();
            orders
                .explode(Some)
                .count_total()
                .inspect(move |&(row, _, change)| {
                    let mut view = output.borrow_mut();
                    *view.entry(row).or_default() += change;
                    if view[&row] == 0 {
                        view.remove(&row);
                    }
                })
                .probe_with(&probe);
            input
        });
        input.advance_to(as_of);
        let unread = orders::snapshot(as_of).map(|order| (order, 1)).collect();
        Self { input, probe, worker, view, unread, as_of, updates_per_step: size * STEP / 1000 }
    }

    /// Does one step's work: first on its snapshot, and then on the input up to `now`.
    pub fn work(&mut self, now: u64) {
        for _ in 0..self.updates_per_step {
            if *self.input.time() > now {
                break;
            }
            if let Some((order, change)) = self.unread.pop_front() {
                self.input.update(order, change);
            }
            if self.unread.is_empty() {
                let next = self.input.time() + STEP;
                self.input.advance_to(next);
                self.unread.extend(orders::updates(next));
            }
        }
        self.input.flush();
        self.worker.step_while(|| self.probe.less_than(self.input.time()));
    }

    /// The dataflow's output frontier. The view is complete for every earlier time.
    fn frontier(&self) -> Option<u64> {
        self.probe.with_frontier(|frontier| frontier.first().copied())
    }

    pub fn position(&self) -> Position {
        let at = |frontier| Position::At { frontier, as_of: Some(self.as_of) };
        self.frontier().map_or(Position::Done, at)
    }

    /// The time whose answers it gives, once it has passed its snapshot.
    pub fn complete_through(&self) -> Option<u64> {
        self.frontier().filter(|&frontier| frontier > self.as_of).map(|frontier| frontier - STEP)
    }

    pub fn total_of(&self, customer: u64) -> isize {
        let view = self.view.borrow();
        let rows = view.range((customer, isize::MIN)..=(customer, isize::MAX));
        rows.map(|(&(_, total), count)| total * count).sum()
    }
}
