//! What every store must do. The suites of S3 and of HDFS both run these, each with its own
//! `store` command to see what is really there.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::support::{Sandbox, eventually};
use crate::{NAMES_PER_PAGE, ROOT};

/// Logs in to "hosts" on this machine, which have no settings or keys of their own.
const SSH: &str = "#!/bin/sh\nexec env -i PATH=\"$PATH\" HOME=\"$TMPDIR/$1\" WORKER=$$ sh\n";
/// A job with enough maps for several workers, and three parts.
pub const JOB: &str = "--split-size 256K -m 'cut -c 1-3' -r 'uniq -c' -R 3";
pub const WHOLE: &str = "_SUCCESS\npart-00000\npart-00001\npart-00002\n";

/// A sandbox, and the URL of a new folder in the store. `in/` is in both.
pub fn with_input() -> (Sandbox, String) {
    static FOLDERS: AtomicUsize = AtomicUsize::new(0);
    let (sandbox, url) = (Sandbox::new(), format!("{ROOT}/{}", FOLDERS.fetch_add(1, Relaxed)));
    sandbox.write("ssh", SSH);
    sandbox.write("hosts", "one\ntwo\n");
    sandbox.ok(&format!("chmod +x ssh; mkdir in; seq 200000 >in/a; store put in {url}/in"));
    (sandbox, url)
}

/// Checks that `url` holds what [`JOB`] makes of `in/` here, and nothing else.
#[track_caller]
pub fn assert_like_local(sandbox: &Sandbox, url: &str) {
    assert_eq!(sandbox.ok(&format!("store ls {url} | sort")), WHOLE);
    sandbox.ok(&format!(
        "mr-run in {JOB} -o local --overwrite
         for part in part-0000{{0,1,2}}; do store cat {url}/$part | cmp - local/$part; done"
    ));
}

#[test]
fn folders_globs_and_splits_read_as_local_ones_do() {
    let (sandbox, url) = with_input();
    sandbox.ok(&format!(
        "mkdir in/sub; seq 9 | gzip >'in/sub/b +%20&é.gz'; : >in/empty; echo no >in/_hidden
         printf 'id,text\\n1,\"x\\ny\"\\n' >in/sub/c.csv; store put in {url}/in"
    ));
    for job in [
        "mr-run @in -R 0 --split-size 100K",
        "mr-run @in/ -m :words -r :sum",
        "mr-run '@in/*/*.gz' '@in/sub/c.csv'",
        "mr-run '@in/**/*.csv' --format csv -k text",
        "mr-split @in --split-size 100K | mr-map",
        "mr-map --input '@in/sub/b +%20&é.gz'",
    ] {
        let there = sandbox.ok(&job.replace('@', &format!("{url}/")));
        assert!(!there.is_empty() && there == sandbox.ok(&job.replace('@', "")), "{job}");
    }
    sandbox.fails(&format!("mr-run {url}/i"), &[&format!("{url}/i: no such")]);
    sandbox.fails(&format!("mr-run '{url}/in/*.txt'"), &["no file matches"]);
}

#[test]
fn a_listing_longer_than_a_page_is_whole() {
    let (sandbox, url) = with_input();
    let numbers = format!("seq {}", NAMES_PER_PAGE + 5);
    sandbox
        .ok(&format!("mkdir many; {numbers} | split -l 1 -a 3 - many/; store put many {url}/many"));
    assert_eq!(sandbox.ok(&format!("mr-run {url}/many -R 0")), sandbox.ok(&numbers));
}

#[test]
fn an_input_that_changes_fails_the_job() {
    let (sandbox, url) = with_input();
    sandbox.ok("mkdir new; tr 1 2 <in/a >new/a");
    let mapper = format!("if mkdir once; then store put new {url}/in; fi; cat");
    let job = format!("mr-run {url}/in --split-size 256K -j 1 -m '{mapper}' -o {url}/out");
    sandbox.fails(&job, &[&format!("{url}/in/a"), "changed while the job was running"]);
    assert_eq!(sandbox.ok(&format!("store ls {url}/out")), "");
}

#[test]
fn an_output_is_replaced_only_on_request_and_only_if_a_job_wrote_it() {
    let (sandbox, url) = with_input();
    let job = format!("mr-run {url}/in {JOB} -o {url}/out");
    let side_file = r#"-m 'echo >"$mapreduce_task_output_dir/note"'"#;
    sandbox.ok(&format!("mr-run in -R 5 {side_file} -o {url}/out; store cat {url}/out/note"));
    sandbox.fails(&job, &["already exists", "--overwrite"]);
    sandbox.fails(&format!("mr-run in -r false -o {url}/out --overwrite"), &["false"]);
    assert_eq!(sandbox.ok(&format!("store ls {url}/out | wc -l")), "7\n");

    sandbox.ok(&format!("{job} --overwrite"));
    assert_like_local(&sandbox, &format!("{url}/out"));
    let alias = url.replace("s3:", "s3a:").replace("localhost:8020", "");
    sandbox.fails(&format!("mr-run {alias}/out -o {url}/out --overwrite"), &["holds the input"]);
    sandbox.ok(&format!("store put in {url}/out"));
    sandbox.fails(&format!("{job} --overwrite"), &["\"a\", which no job wrote"]);
}

#[test]
fn a_large_part_and_an_empty_one_arrive_whole() {
    let (sandbox, url) = with_input();
    sandbox.ok(&format!(
        ": >empty; yes \"$(seq -s ' ' 300)\" | head -n 20000 >large || true
         mr-run large -R 0 --split-size 1G -o {url}/large; mr-run empty -o {url}/empty
         store cat {url}/large/part-00000 | cmp - large
         store cat {url}/empty/part-00000 | cmp - empty"
    ));
}

#[test]
fn only_winning_attempts_become_visible_and_only_at_the_end() {
    let (sandbox, url) = with_input();
    let reducer =
        format!("store ls {url}/out >>seen; if mkdir once; then seq 2000000; exit 1; fi; uniq -c");
    let job = JOB.replace("uniq -c", &reducer);
    sandbox.ok(&format!("mr-run {url}/in {job} -j 1 -o {url}/out"));
    assert_like_local(&sandbox, &format!("{url}/out"));
    assert_eq!(sandbox.ok("grep -c -e ^part- -e ^_SUCCESS seen || true"), "0\n");
}

#[test]
fn a_failed_job_leaves_nothing() {
    let (sandbox, url) = with_input();
    let reducer = "cat; [ $mapreduce_task_partition != 2 ]";
    sandbox.fails(&format!("mr-run {url}/in -R 3 -j 1 -r '{reducer}' -o {url}/out"), &["exit"]);
    assert_eq!(sandbox.ok(&format!("store ls {url}/out")), "");
}

#[test]
fn an_interrupted_job_shows_no_part_and_resumes() {
    let (sandbox, url) = with_input();
    let wait = "echo >>$LOG; [ $(wc -l <$LOG) != 3 ] || { touch $LOG.full; sleep 100; }; uniq -c";
    let job = JOB.replace("uniq -c", wait);
    let job = format!("exec mr-run {url}/in {job} --env LOG=reduced -j 1 -o {url}/out");
    let running = sandbox.start(&job);
    eventually("the last reducer waits", || sandbox.has("reduced.full"));
    running.interrupt();
    assert_eq!(running.wait().status, 130);
    assert_eq!(sandbox.ok(&format!("store ls {url}/out | grep -c ^part- || true")), "0\n");

    sandbox.ok(&format!("{job} --resume"));
    assert_like_local(&sandbox, &format!("{url}/out"));
    assert_eq!(sandbox.read("reduced").len(), 4);
}

#[test]
fn workers_get_their_access_from_the_driver_and_one_may_die() {
    let (sandbox, url) = with_input();
    let once = sandbox.path("once");
    let reducer = format!("uniq -c; if mkdir {}; then kill -KILL $WORKER; fi", once.display());
    let job = JOB.replace("uniq -c", &reducer);
    sandbox.ok(&format!("mr-run {url}/in {job} --hosts hosts --ssh ./ssh -o {url}/out"));
    assert!(once.exists());
    assert_like_local(&sandbox, &format!("{url}/out"));
}

#[test]
fn streaming_and_dump_take_urls() {
    let (sandbox, url) = with_input();
    let job = "-mapper 'cut -c 1-2' -reducer 'uniq -c'";
    sandbox.ok(&format!(
        "mr-streaming -input {url}/in -output {url}/out {job}
         mr-streaming -input file://$PWD/in -output file://$PWD/out {job}
         store cat {url}/out/part-00000 | cmp - out/part-00000
         files=$REPOSITORY/tests/data/hadoop-files/seq-block-zlib; store put $files {url}/files
         mr-dump {url}/files/data.seq | cmp - <(mr-dump $files/data.seq)"
    ));
}
