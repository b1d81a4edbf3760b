//! `--yarn` and `hdfs://` against Hadoop's minicluster. `make test-yarn` runs this under
//! `cluster.sh`.

mod applications;
mod hdfs;
mod kerberos;
#[path = "../store/mod.rs"]
mod store;
#[path = "../cli/support.rs"]
mod support;

const ROOT: &str = "hdfs://localhost:8020/tests";
const NAMES_PER_PAGE: usize = 10;
