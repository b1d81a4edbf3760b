//! The command line, properties, variables, exit statuses and messages.

use bstr::ByteSlice;

use super::{KEY_FIELD_COMPARATOR, job, parts, with_input};

fn configuration(properties: &[(&str, &str)]) -> String {
    let property = |(name, value): &(_, _)| {
        format!("<property><name>{name}</name><value>{value}</value></property>")
    };
    format!(
        "<configuration>{}</configuration>",
        properties.iter().map(property).collect::<String>()
    )
}

#[test]
fn later_kinds_of_setting_win() {
    let sandbox = with_input("");
    let names = ["a", "b", "c", "d", "mapred.reduce.tasks"];
    sandbox.write("site/mapred-site.xml", configuration(&names.map(|name| (name, "1"))));
    sandbox.write("job.xml", configuration(&names.map(|name| (name, "2"))[1..]));
    let line = job(
        "-D c=0 -Dc=3 --D d=3 -conf job.xml -D mapreduce.job.reduces=3",
        "-jobconf d=4 --numReduceTasks 0 -mapper 'printenv a b c d mapreduce_job_reduces'",
    );
    let printed = sandbox.ok(&format!("export HADOOP_CONF_DIR=site; {line}; cut -f1 out/part-*"));
    assert_eq!(printed, "1\n2\n3\n4\n0\n");
}

#[test]
fn the_configuration_that_hadoop_wrote_for_a_job_runs_it() {
    let generic = "-conf $REPOSITORY/tests/data/hadoop-files/job-old-api/job.xml \
                   -D mapreduce.job.working.dir=$PWD -D mapred.input.dir=in/a";
    assert_eq!(parts(&with_input("a\tb\tc\n"), generic, ""), "      2 a\tc\n");
}

#[test]
fn every_split_has_a_working_folder_of_its_own() {
    let sandbox = with_input("a\n".repeat(150));
    let generic = "-D mapreduce.job.maps=150 -D mapreduce.map.maxattempts=1";
    assert_eq!(parts(&sandbox, generic, "-mapper 'mkdir once' -reducer cat"), "");
}

#[test]
fn exit_statuses_are_hadoops() {
    let sandbox = with_input("a\n");
    assert!(sandbox.ok("mr-streaming -help").contains_str("numReduceTasks"));
    sandbox.fails("mr-streaming -input in", &["output"]);
    sandbox.fails(&job("", "-D a=b"), &["-D", "before -input"]);
    sandbox.fails(&job("", "-maper cat"), &["maper", "mapper"]);
    sandbox.fails(&job("-files absent", ""), &["absent"]);
    sandbox.fails(&job("", "-mapper absent"), &["absent", "Job not successful"]);
    for (script, phrase) in [
        ("mr-streaming -input absent -output out", "does not exist"),
        ("mr-streaming -input . -output out", "Not a file"),
        ("mkdir out; mr-streaming -input in -output out", "already exists"),
    ] {
        let ended = sandbox.run(script);
        assert!(ended.status == 5 && ended.stderr.contains(phrase), "{script}: {ended:?}");
    }
}

#[test]
fn java_classes_without_an_equal_are_refused_by_name() {
    let sandbox = with_input("a\n");
    for (generic, options) in [
        ("", "-mapper com.example.Own"),
        ("", "-reducer com.example.Own"),
        ("", "-combiner com.example.Own"),
        ("", "-partitioner com.example.Own"),
        ("", "-inputformat com.example.Own"),
        ("", "-outputformat com.example.Own"),
        ("", "-inputreader com.example.Own,a=b"),
        ("-D mapred.output.key.comparator.class=com.example.Own", ""),
        ("-D mapred.input.pathFilter.class=com.example.Own", ""),
        ("-D mapred.mapoutput.key.class=com.example.Own", ""),
        ("-D mapred.output.compress=true -D mapred.output.compression.codec=com.example.Own", ""),
    ] {
        sandbox.fails(&job(generic, options), &["no equal", "com.example.Own"]);
    }
    sandbox.write("my.Script", "echo run");
    assert_eq!(parts(&sandbox, "", "-mapper my.Script -reducer uniq"), "run\t\n");
    let ended = sandbox.run(&job("-D mapred.max.map.failures.percent=5", ""));
    assert!(ended.stderr.contains("WARN streaming.StreamJob: mapreduce.map.failures.maxpercent"));
}

#[test]
fn tasks_see_hadoops_variables_and_can_leave_side_files() {
    let sandbox = crate::support::Sandbox::new();
    sandbox.write("in/a b:c", "x\n");
    sandbox.write(
        "map.sh",
        r#"echo "$map_input_file $mapreduce_map_input_length $mapreduce_job_maps $LIB $long"
        test -d "$TMPDIR" && touch "$TMPDIR/t" litter
        case $mapreduce_task_output_dir in file:/*) echo side > "${mapred_work_output_dir#file:}/side"; esac"#,
    );
    let generic = "-D mapred.map.tasks=1 -D 'mapreduce.map.env=LIB=$LC_ALL/lib' \
                   -D map.input.length=9 -D long=123456 -D stream.jobconf.truncate.limit=4";
    let expected = format!("file:{} 2 1 C/lib 1234\t\n", sandbox.path("in/a b:c").display());
    assert_eq!(parts(&sandbox, generic, "-mapper ./map.sh"), expected);
    assert_eq!(sandbox.read("out/side"), "side\n");
    assert!(!sandbox.has("litter"));
    sandbox.assert_no_scratch();
}

#[test]
fn the_closing_block_has_hadoops_layout() {
    let sandbox = with_input("a\n");
    sandbox.write("map.sh", format!("cat; echo mine:counter:G,{},-2 >&2", "n".repeat(70)));
    let generic = "-D mapreduce.job.maps=1 -D stream.stderr.reporter.prefix=mine:";
    let stderr = sandbox.run(&job(generic, "-mapper map.sh -reducer NONE")).stderr;
    let (_, block) = stderr.split_once(" INFO mapreduce.Job: Counters: 8\n").expect(&stderr);
    let lines: Vec<_> = block.lines().filter(|line| !line.contains("split bytes")).collect();
    let own = format!("\t\t{}=-2", "n".repeat(63));
    let expected = [
        "\tJob Counters ",
        "\t\tLaunched map tasks=1",
        "\tMap-Reduce Framework",
        "\t\tMap input records=1",
        "\t\tMap output records=1",
        "\t\tSpilled Records=0",
        "\tG",
        &own,
        "\tFile Input Format Counters ",
        "\t\tBytes Read=2",
        "\tFile Output Format Counters ",
        "\t\tBytes Written=3",
    ];
    assert_eq!(lines[..expected.len()], expected);
    assert!(block.ends_with(" INFO streaming.StreamJob: Output directory: out\n"));

    sandbox.write("many.sh", "seq 121 | sed 's/.*/reporter:counter:G,&,1/' >&2");
    sandbox.fails(&job("", "-mapper many.sh"), &["mapreduce.job.counters.max"]);
}

#[test]
fn retries_and_timeouts_follow_the_properties() {
    let sandbox = with_input("");
    sandbox.write("third.sh", "echo $mapred_task_id; test ${mapreduce_task_attempt_id##*_} = 2");
    assert!(parts(&sandbox, "", "-mapper third.sh").ends_with(b"_m_000000_2\t\n"));
    sandbox.fails(&job("-D mapred.map.max.attempts=2", "-mapper third.sh"), &["third.sh"]);
    let generic = "-D mapreduce.task.timeout=300 -D mapreduce.map.maxattempts=1";
    sandbox.fails(&job(generic, "-mapper 'sleep 100'"), &["progress"]);
}

#[test]
fn the_sort_settings_take_effect_and_the_spills_can_be_read() {
    let sandbox = with_input("");
    sandbox.ok("seq 3000 > in/a");
    let generic = format!(
        "-D io.sort.mb=1 -D io.sort.spill.percent=0.01 -D mapred.compress.map.output=true \
         {KEY_FIELD_COMPARATOR} -D mapred.text.key.comparator.options=-nr \
         -D mapred.map.tasks=1 -D mrkit.keep.scratch=true -D mrkit.scratch=kept"
    );
    sandbox.ok(&format!("mkdir kept; {}", job(&generic, "-mapper cat")));
    sandbox.ok("cut -f1 out/part-00000 | cmp - <(seq 3000 -1 1)");
    sandbox.ok("find kept -name '*.out' | sort > runs; test $(wc -l < runs) -gt 3");
    sandbox.ok("mr-dump $(cat runs) | sort -nr | cmp - out/part-00000");
    assert!(sandbox.ok("mr-dump --summary $(head -n 1 runs)").contains_str("codec\tdeflate"));
}

#[test]
fn a_job_is_resumed_by_a_variable_or_a_property() {
    let sandbox = with_input("a\nb\n");
    let (runs, broken) = (sandbox.path("runs"), sandbox.path("broken"));
    sandbox.write("map.sh", format!("echo >> {runs:?}; cat"));
    sandbox.write("reduce.sh", format!("test ! -e {broken:?} && cat"));
    let job = |generic: &str| {
        format!(
            "mr-streaming {generic} -D mapred.map.tasks=1 -input in -output out -mapper map.sh -reducer reduce.sh"
        )
    };
    sandbox.fails(&format!("touch broken; {}", job("")), &["reduce.sh"]);
    sandbox.fails(&job("-D mrkit.resume=true"), &["Resuming"]);
    sandbox.ok(&format!("rm broken; MRKIT_STREAMING_OPTS='--resume -j 1' {}", job("")));
    assert_eq!(
        (sandbox.read("out/part-00000"), sandbox.read("runs")),
        ("a\t\nb\t\n".into(), "\n".into())
    );
    sandbox.ok(&job("-D mrkit.overwrite=true"));
    sandbox.fails(&job("-D mrkit.host=a"), &["mrkit.host names no option"]);
}
