//! A worker's picture of who holds which map's output.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, Sender, unbounded};
use serde::{Deserialize, Serialize};

use super::Address;
use crate::job::AttemptId;
use crate::schedule::WorkerId;
use crate::wire::lock;

/// A change that the driver announces.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum News {
    /// A worker is ready, and listens there if anywhere.
    Joined(WorkerId, Option<Address>),
    /// A worker is gone.
    Lost(WorkerId),
    /// This attempt's output is its map's, and that worker has it.
    Committed(AttemptId, WorkerId),
    /// This attempt's output no longer counts.
    Withdrawn(AttemptId),
}

/// A worker of the job.
#[derive(Debug)]
pub struct Peer {
    /// Its id.
    pub id: WorkerId,
    address: Option<Address>,
    unreachable: AtomicBool,
    lost: AtomicBool,
}

impl Peer {
    /// Where it listens, unless that has proved useless.
    pub fn address(&self) -> Option<&Address> {
        self.address.as_ref().filter(|_| !self.unreachable.load(Relaxed))
    }

    /// Stops using its address, and returns whether that is news.
    pub fn give_up_address(&self) -> bool {
        !self.unreachable.swap(true, Relaxed)
    }

    /// Whether the driver has given it up.
    pub fn is_lost(&self) -> bool {
        self.lost.load(Relaxed)
    }
}

/// A map's output and its holder.
#[derive(Clone, Debug)]
pub struct Holding {
    /// The attempt that made it.
    pub map: AttemptId,
    /// The worker that has it.
    pub holder: Arc<Peer>,
}

/// All the [`News`] so far.
#[derive(Debug, Default)]
pub struct Directory(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    peers: HashMap<WorkerId, Arc<Peer>>,
    holdings: BTreeMap<u32, Holding>,
    followers: Vec<Sender<u32>>,
}

impl Directory {
    /// Takes in changes, in their order.
    pub fn learn(&self, news: Vec<News>) {
        let State { peers, holdings, followers } = &mut *lock(&self.0);
        for item in news {
            match item {
                News::Joined(id, address) => {
                    let (unreachable, lost) = Default::default();
                    peers.insert(id, Arc::new(Peer { id, address, unreachable, lost }));
                }
                News::Lost(id) => peers[&id].lost.store(true, Relaxed),
                News::Committed(map, holder) => {
                    let number = map.task.number;
                    holdings.insert(number, Holding { map, holder: peers[&holder].clone() });
                    followers.retain(|follower| follower.send(number).is_ok());
                }
                News::Withdrawn(map) => drop(holdings.remove(&map.task.number)),
            }
        }
    }

    /// The output of the map with this number, if it has any now.
    pub fn find(&self, map: u32) -> Option<Holding> {
        lock(&self.0).holdings.get(&map).cloned()
    }

    /// The numbers of the maps that have output, and then of each that commits.
    pub fn follow(&self) -> Receiver<u32> {
        let ((follower, numbers), mut state) = (unbounded(), lock(&self.0));
        state.holdings.keys().for_each(|&number| follower.send(number).unwrap_or_default());
        state.followers.push(follower);
        numbers
    }
}
