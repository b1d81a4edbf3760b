//! Times the lulls in which a command keeps both its feeder and its reader waiting.

use std::sync::Mutex;
use std::time::Instant;

use crate::job::Monitor;
use crate::wire::lock;

/// How many of the two threads wait, and since when the later of them has.
#[derive(Default)]
pub struct Lull(Mutex<(u8, Option<Instant>)>);

impl Lull {
    /// One of the threads has nothing to do, for now or for good.
    pub fn begin(&self) {
        let (waiting, since) = &mut *lock(&self.0);
        *waiting += 1;
        *since = (*waiting == 2).then(Instant::now);
    }

    /// Runs `wait`, and tells `monitor` of any lull that ends with it.
    pub fn during<T>(&self, monitor: &Monitor, wait: impl FnOnce() -> T) -> T {
        self.begin();
        let result = wait();
        let (waiting, since) = &mut *lock(&self.0);
        *waiting -= 1;
        monitor.await_command(since.take().map(|since| since.elapsed()).unwrap_or_default());
        result
    }
}
