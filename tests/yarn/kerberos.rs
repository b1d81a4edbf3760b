//! A second cluster, which demands Kerberos and encrypts all its traffic.

use crate::store::JOB;
use crate::support::Sandbox;

#[test]
fn a_ticket_admits_a_job_and_its_containers_get_tokens() {
    let sandbox = Sandbox::new();
    let home = "hdfs:///user/alice";
    let script = format!(
        "seq 200000 >in
         mr-run in -R 0 -o {home}/in
         mr-run {home}/in {JOB} --yarn -o {home}/out
         mr-run {home}/out -R 0 | cmp - <(mr-run in {JOB})
         mr-streaming -jt local -input in -output relative -mapper wc; mr-split {home}/relative
         export KRB5CCNAME=none KRB5_CLIENT_KTNAME=none
         mr-run {home}/in 2>hdfs || mr-run in --yarn 2>yarn || true"
    );
    sandbox.write("script", script);
    sandbox.ok("$REPOSITORY/tests/yarn/cluster.sh --kerberos bash -o errexit -o pipefail script");
    sandbox.ok("grep kinit hdfs && grep kinit yarn");
}
