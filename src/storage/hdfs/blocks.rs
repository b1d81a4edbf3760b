//! Where a file's blocks are, which `hdfs-native` does not tell.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use prost::Message;

use super::Channel;

#[derive(Message)]
struct Request {
    #[prost(string, required, tag = "1")]
    path: String,
    #[prost(uint64, required, tag = "2")]
    offset: u64,
    #[prost(uint64, required, tag = "3")]
    length: u64,
}

#[derive(Message)]
struct Answer {
    #[prost(message, required, tag = "1")]
    file: File,
}

#[derive(Message)]
struct File {
    #[prost(message, repeated, tag = "2")]
    blocks: Vec<LocatedBlock>,
}

#[derive(Message)]
struct LocatedBlock {
    #[prost(message, required, tag = "1")]
    block: Block,
    #[prost(uint64, tag = "2")]
    offset: u64,
    #[prost(message, repeated, tag = "3")]
    replicas: Vec<Replica>,
}

#[derive(Message)]
struct Block {
    #[prost(uint64, tag = "4")]
    length: u64,
}

#[derive(Message)]
struct Replica {
    #[prost(message, required, tag = "1")]
    node: DataNode,
}

#[derive(Message)]
struct DataNode {
    #[prost(string, tag = "2")]
    host: String,
}

/// The hosts that hold at least half as much of `range` as the best one, best first.
pub fn hosts(name_node: &mut Channel, path: &str, range: Range<u64>) -> io::Result<Vec<String>> {
    let (offset, length) = (range.start, range.end - range.start);
    let answer: Answer =
        name_node.call("getBlockLocations", &Request { path: path.into(), offset, length })?;
    let mut held = BTreeMap::<String, u64>::new();
    for LocatedBlock { block, offset, replicas } in answer.file.blocks {
        let shared = range.end.min(offset + block.length).saturating_sub(range.start.max(offset));
        for replica in replicas {
            *held.entry(replica.node.host).or_default() += shared;
        }
    }
    let most = held.values().copied().max().unwrap_or_default();
    let mut hosts: Vec<_> = held.into_iter().filter(|&(_, bytes)| bytes * 2 >= most).collect();
    hosts.sort_by_key(|&(_, bytes)| Reverse(bytes));
    Ok(hosts.into_iter().map(|(host, _)| host).collect())
}
