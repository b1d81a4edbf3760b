//! Slurm, YARN, HDFS and S3, as far as they can be tested with no server.

use crate::support::Sandbox;

#[test]
fn a_local_job_reads_none_of_their_settings() {
    let sandbox = Sandbox::new();
    sandbox.write("conf/core-site.xml", "not XML");
    let broken = "HADOOP_CONF_DIR=conf AWS_PROFILE=absent SLURM_JOB_ID=1";
    assert_eq!(sandbox.ok(&format!("echo a | {broken} mr-run")), "a\n");
}

#[test]
fn impossible_places_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.refuses("mr-run --slurm --yarn", &["cannot be used with"]);
    sandbox.refuses("mr-run --yarn-queue batch", &["--yarn"]);
    sandbox.refuses("mr-run gs://bucket/a", &["gs:// is not supported"]);
}

#[test]
#[cfg(not(any(feature = "hdfs", feature = "s3", feature = "slurm")))]
fn a_lean_build_names_what_it_lacks() {
    let sandbox = Sandbox::new();
    for (arguments, feature) in [
        ("--slurm", "slurm"),
        ("--yarn", "yarn"),
        ("hdfs://localhost:9/in", "hdfs"),
        ("-o s3://bucket/out", "s3"),
    ] {
        let lacks = format!("lacks the cargo feature {feature:?}");
        sandbox.refuses(&format!("mr-run {arguments}"), &[&lacks]);
    }
}
