//! How many containers to ask for, how large and where.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::proto::{ANYWHERE, Ask, Node, Priority, Resource};
use crate::cluster::Demand;
use crate::job::{Resources, Usage, budget_within};

const DEFAULT_SLOTS: usize = 4;
/// What Hadoop gives a task by default.
const MEBIBYTES_PER_SLOT: i64 = 1024;
/// What a container has for each slot's commands, beyond a budget that the user chose.
const MEBIBYTES_PER_COMMAND: i64 = 512;

/// The containers that a job would like to have.
pub struct Wishes {
    pub count: usize,
    /// What the worker in each may use.
    pub resources: Resources,
    size: Resource,
    near_data: BTreeMap<String, Near>,
}

struct Near {
    rack: String,
    count: usize,
}

impl Wishes {
    /// Unless `count` is given, there are as many as the tasks can use and the cluster can hold.
    pub fn new(
        demand: &Demand,
        count: Option<usize>,
        largest: Resource,
        nodes: &[Node],
    ) -> Result<Self> {
        let (size, resources) = choose_size(demand, largest)?;
        let room = |node: &Node| {
            let by_cores = i64::from(node.capacity.cores / size.cores);
            (node.capacity.mebibytes / size.mebibytes).min(by_cores) as usize
        };
        let useful = demand.tasks.map_or(nodes.len(), |tasks| tasks.div_ceil(size.cores as usize));
        let count = count.unwrap_or_else(|| useful.min(nodes.iter().map(room).sum()).max(1));

        // Each container goes to the host that then has the most bytes for each of its own.
        let mut bids: Vec<(u64, &Node)> = Vec::new();
        for node in nodes {
            if let Some(bytes) = demand.data.get(&node.id.host) {
                bids.extend((1..=room(node) as u64).map(|containers| (bytes / containers, node)));
            }
        }
        bids.sort_by_key(|&(bytes, _)| std::cmp::Reverse(bytes));
        let mut near_data = BTreeMap::new();
        for (_, node) in bids.into_iter().take(count) {
            let near = Near { rack: node.rack.clone(), count: 0 };
            near_data.entry(node.id.host.clone()).or_insert(near).count += 1;
        }
        Ok(Self { count, resources, size, near_data })
    }

    /// What is still lacking, given the host of each container held.
    ///
    /// YARN takes totals, and grants a container on a host only if its rack is asked for too.
    pub fn asks(&self, held: &[&str]) -> Vec<Ask> {
        let lacking = self.count.saturating_sub(held.len());
        let mut places = BTreeMap::from([(ANYWHERE, lacking)]);
        for (host, near) in &self.near_data {
            let there = near.count.saturating_sub(held.iter().filter(|held| *held == host).count());
            for place in [host, &near.rack] {
                let total = places.entry(place).or_default();
                *total = lacking.min(*total + there);
            }
        }
        let ask = |(place, count): (&str, usize)| Ask {
            priority: Priority { value: 1 },
            place: place.to_owned(),
            size: self.size,
            count: count.try_into().unwrap_or(i32::MAX),
        };
        places.into_iter().map(ask).collect()
    }
}

fn choose_size(demand: &Demand, largest: Resource) -> Result<(Resource, Resources)> {
    let fitting = i64::from(largest.cores).min(largest.mebibytes / MEBIBYTES_PER_SLOT) as usize;
    let default_slots = DEFAULT_SLOTS.min(fitting).min(demand.tasks.unwrap_or(usize::MAX)).max(1);
    let slots = demand.resources.slots.unwrap_or(default_slots);
    let cores = i32::try_from(slots).unwrap_or(i32::MAX);
    let mebibytes = match demand.resources.memory {
        Some(budget) => budget.div_ceil(1 << 20) as i64 + i64::from(cores) * MEBIBYTES_PER_COMMAND,
        None => largest.mebibytes.min(i64::from(cores) * MEBIBYTES_PER_SLOT),
    };
    ensure!(
        cores <= largest.cores && mebibytes <= largest.mebibytes,
        Usage(format!(
            "-j and -S need containers of {cores} cores and {mebibytes} MiB, \
             but YARN's largest has {} cores and {} MiB",
            largest.cores, largest.mebibytes
        ))
    );
    let memory = demand.resources.memory.or(Some(budget_within((mebibytes as u64) << 20)));
    let scratch = demand.resources.scratch.clone();
    Ok((Resource { mebibytes, cores }, Resources { slots: Some(slots), memory, scratch }))
}

#[cfg(test)]
mod tests {
    use super::super::proto::NodeId;
    use super::*;
    use crate::job::JobId;

    const LARGEST: Resource = Resource { mebibytes: 8192, cores: 8 };

    fn wishes(tasks: usize, data: &[(&str, u64)], resources: Resources) -> Result<Wishes> {
        let node = |(host, rack): (&str, &str)| Node {
            id: NodeId { host: host.into(), port: 1 },
            rack: rack.into(),
            capacity: LARGEST,
        };
        let demand = Demand {
            job: JobId::generate(),
            name: String::new(),
            tasks: Some(tasks),
            data: data.iter().map(|&(host, bytes)| (host.into(), bytes)).collect(),
            resources,
        };
        Wishes::new(&demand, None, LARGEST, &[("a", "/r1"), ("b", "/r1"), ("c", "/r2")].map(node))
    }

    fn counts(wishes: &Wishes, held: &[&str]) -> String {
        let asks = wishes.asks(held).into_iter();
        asks.map(|ask| format!("{}={}", ask.place, ask.count)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn containers_are_asked_for_where_the_data_is() {
        let data = [("a", 900), ("b", 100), ("c", 400), ("not-a-node", 999)];
        let wishes = wishes(12, &data, Resources::default()).unwrap();
        assert_eq!(counts(&wishes, &[]), "*=3 /r1=2 /r2=1 a=2 c=1");
        assert_eq!(counts(&wishes, &["c", "b"]), "*=1 /r1=1 /r2=0 a=1 c=0");
    }

    #[test]
    fn no_more_are_asked_for_than_the_cluster_holds() {
        assert_eq!(counts(&wishes(1000, &[], Resources::default()).unwrap(), &[]), "*=6");
    }

    #[test]
    fn a_budget_beyond_the_largest_container_is_refused() {
        let resources = Resources { memory: Some(8 << 30), ..Resources::default() };
        assert!(wishes(1, &[], resources).is_err_and(|error| error.is::<Usage>()));
    }
}
