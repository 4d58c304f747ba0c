//! The live input: a shop's open orders. Times are logical milliseconds.

/// The input changes at each multiple of this.
pub const STEP: u64 = 100;
const OPEN_ORDERS: u64 = 30_000;
const NEW_ORDERS_PER_STEP: u64 = 50;
const CUSTOMERS: u64 = 97;

/// A customer and an amount.
pub type Order = (u64, isize);

fn order(number: u64) -> Order {
    (number % CUSTOMERS, 1 + (number * 7919 % 1009) as isize)
}

fn oldest_open(time: u64) -> u64 {
    time / STEP * NEW_ORDERS_PER_STEP
}

/// The orders that are open at `time`.
pub fn snapshot(time: u64) -> impl Iterator<Item = Order> {
    (oldest_open(time)..oldest_open(time) + OPEN_ORDERS).map(order)
}

/// The step that ends at `time`, in which each new order closes the oldest: 1,000 updates a second.
pub fn updates(time: u64) -> impl Iterator<Item = (Order, isize)> {
    let closed = oldest_open(time - STEP)..oldest_open(time);
    closed.flat_map(|number| [(order(number), -1), (order(number + OPEN_ORDERS), 1)])
}
