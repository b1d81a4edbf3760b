//! What is particular to HDFS.

use crate::store::with_input;
use crate::support::quickly;

#[test]
fn splits_follow_the_blocks_and_name_their_hosts() {
    let (sandbox, url) = with_input();
    let starts = sandbox.ok(&format!("mr-split {url}/in >splits; cut -f 2 splits"));
    assert_eq!(starts, sandbox.ok("seq 0 262144 1200000"));
    assert_eq!(sandbox.ok("cut -f 4 splits | grep -cx 'node[12]'"), "5\n");
}

#[test]
fn bare_paths_follow_the_default_file_system_in_streaming() {
    let (sandbox, url) = with_input();
    let path = url.trim_start_matches("hdfs://localhost:8020");
    let job = "-jt local -mapper cat -numReduceTasks 0 -input";
    sandbox.ok(&format!(
        "mr-streaming {job} {path}/in -output relative
         mr-run hdfs:///user/root/relative -R 0 | tr -d '\\t' | cmp - in/a
         mr-streaming -fs file:/// {job} in -output here; test -e here/_SUCCESS"
    ));
}

#[test]
fn a_user_without_rights_and_a_dead_name_node_are_named() {
    let (sandbox, url) = with_input();
    let as_guest = format!("HADOOP_USER_NAME=guest mr-run {url}/in -o {url}/out");
    quickly(|| sandbox.fails(&as_guest, &["Permission denied: user=guest"]));
    let dead = ["the name node at localhost:9", "Connection refused"];
    quickly(|| sandbox.fails("mr-run hdfs://localhost:9/in", &dead));
    sandbox.fails("HADOOP_CONF_DIR=$PWD mr-run hdfs:///in", &["fs.defaultFS"]);
}
