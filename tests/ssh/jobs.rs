//! Jobs on healthy hosts give the bytes of a local run, wherever their files are.

use crate::bed::{Bed, assert_says, succeeded};

#[test]
fn every_kind_of_job_equals_its_local_run() {
    let bed = Bed::new();
    for flags in [
        "in",
        "in -k 2:n -r :first",
        "in -R 2 -r ':count :sum 2'",
        "in -R 4 --total-order --spill-codec lz4 --sort-buffer 300k",
        "in -R 2 --total-order",
        "in --output-codec gzip",
        "in -m 'cut -f 1' -r 'uniq -c' -R 5",
        "in -m 'cut -f 2' -R 0",
    ] {
        bed.ok(&format!("$RUN {flags} -o out --overwrite; $RUN {flags} | cmp - <(cat out/part-*)"));
        bed.assert_as_local("out", flags);
    }
    assert!(
        bed.events(&[r#""parts":[[0],[0],[0]]"#]) > 0,
        "all hosts share a lone built-in reducer"
    );
    bed.assert_clean();
}

#[test]
fn a_heading_stands_once_however_a_part_is_divided() {
    let bed = Bed::new();
    bed.ok(
        "{ echo k,n,text; tr '\\t' , <in; } >in.csv; $RUN in.csv --format csv -k n -r :last -o out",
    );
    bed.assert_as_local("out", "in.csv --format csv -k n -r :last");
}

#[test]
fn a_rust_job_takes_itself_to_the_hosts() {
    let bed = Bed::new();
    bed.ok("word_count in --hosts hosts --split-size 400k -o out");
    bed.assert_as_local("out", "in -m :words -r :sum");
    assert_eq!(bed.events(&["joined", "host3"]), 1);
}

#[test]
fn a_streaming_job_moves_to_the_hosts_by_a_variable() {
    let bed = Bed::new();
    bed.ok(r#"echo 'cut -f 1' >map.sh; tar czf tools.tgz map.sh
        job() {
            mr-streaming -archives 'tools.tgz#tools' -D mapreduce.job.maps=6 -input in -output $1 \
                -mapper tools/map.sh -reducer 'uniq -c' -numReduceTasks 3
        }
        MRKIT_STREAMING_OPTS='--hosts hosts' job out; job here; diff -r out here"#);
    assert_eq!(bed.events(&["joined", "host3"]), 1);
}

#[test]
fn a_shared_folder_is_read_and_written_by_the_hosts_themselves() {
    let bed = Bed::new();
    let carried = "cat /sys/class/net/bridge/statistics/[rt]x_bytes";
    let carried = || -> u64 {
        let text =
            bed.ok(&format!("mount -t sysfs sysfs /sys; {carried}; umount /sys")).to_string();
        text.lines().map(|line| line.parse::<u64>().unwrap()).sum()
    };
    bed.ok("cp in $SHARED; echo | $RUN");
    let before = carried();
    bed.ok("$RUN $SHARED/in -o $SHARED/out");
    assert!(carried() - before < 500_000, "the driver carried the data");
    bed.assert_as_local("$SHARED/out", "in");
}

#[test]
fn a_look_alike_at_the_same_path_is_not_the_drivers_file() {
    let bed = Bed::new();
    bed.ok("cp in $BED/own/in
        sed '70000s/some/SOME/' in >other; touch -r $BED/own/in other
        for host in $BED/hosts/*; do cp -p other $host/in; mkdir $host/out; done
        $RUN $BED/own/in -o $BED/own/out");
    bed.assert_as_local("$BED/own/out", "in");
}

#[test]
fn input_on_a_host_is_mapped_there() {
    let bed = Bed::new();
    bed.ok("for n in 1 2; do split -n l/$n/2 in >\"$BED/hosts/host$n/home/a $n.log\"; done");
    let places = "-m 'echo $mapreduce_map_input_file on $(hostname)' -r uniq";
    assert_eq!(
        bed.ok(&format!("$RUN 'host1:*.log' 'host2:a*' {places}")),
        "host1:a 1.log on host1\nhost2:a 2.log on host2\n"
    );
    bed.ok("mr-run in >want
        $RUN 'host1:*.log' 'host2:*.log' | cmp - want
        mr-run 'host1:*.log' 'host2:*.log' | cmp - want
        echo host3 >hosts; $RUN 'host1:*.log' 'host2:*.log' | cmp - want");
    bed.fails("$RUN 'host1:*.csv'", &["host1:*.csv"]);
    bed.assert_clean();
}

#[test]
fn scripts_and_files_travel_and_names_stay_text() {
    let bed = Bed::new();
    let said = bed.ok(
        r#"mkdir tools lib; echo shipped >'lib/$a "b"'; echo private >unnamed; echo dash >./-x
        printf '#!/bin/sh\ncat lib/* ./-x; echo "$V"; ls unnamed 2>&- || echo alone\n' >'tools/my map'
        chmod +x tools/*
        printf '%s\n' "host1 scratch='/var/tmp/a \$b \"c' cache='-c \$(d)'" >hosts
        echo x | $RUN -R 0 -m "'tools/my map'" --file lib --file ./-x --env 'V=$(touch no) "q" `z`'"#,
    );
    assert_eq!(said, "shipped\ndash\n$(touch no) \"q\" `z`\nalone\n");
    assert_eq!(bed.on("host1", "ls -A /var/tmp/*; ls bed/own/home"), "-c $(d)\n");
    bed.fails("cp tools/* map; $RUN in -m $PWD/map", &["on host1", "No such file"]);
}

#[test]
fn side_files_counters_and_logs_come_home() {
    let bed = Bed::new();
    let mapper = "echo reporter:counter:Mine,maps,1 >&2; echo note >&2; \
                  wc -l >$mapreduce_task_output_dir/n$mapreduce_task_partition";
    let ended = succeeded(bed.start(&format!(
        "$RUN in -m '{mapper}' -o out --counters counters
        awk '{{ n += $1 }} END {{ print n, NR }}' out/n*; grep Mine counters
        cat $XDG_STATE_HOME/mrkit/jobs/*/logs/* | uniq -c | awk '{{ print $1, $2 }}'"
    )));
    assert_eq!(ended.stdout, "150000 13\nMine\tmaps\t13\n13 note\n");
}

#[test]
fn hosts_that_cannot_reach_each_other_shuffle_through_the_driver() {
    let bed = Bed::new();
    ["host1", "host2", "host3"].iter().for_each(|host| bed.apply("isolate", host));
    bed.ok("$RUN in -R 3 -o out --connect-timeout 300ms");
    bed.assert_as_local("out", "in -R 3");
    bed.assert_clean();
}

#[test]
fn a_stranger_at_the_shuffle_port_gets_nothing_and_stops_nothing() {
    let bed = Bed::new();
    let job = bed.start("exec $RUN in -m './gate 2; cat' -R 3 -o out");
    bed.await_gate();
    let port = bed.on("host2", "ss -Hltn src 10.77.0.2 | awk '{ sub(/.*:/, \"\", $4); print $4 }'");
    let port = port.to_string().trim().to_owned();
    let answered = bed.ok(&format!(
        r"for words in 'GET / HTTP/1.0\r\n\r\n' '\377\377\377\377\377' '\026\003\001\000\004junk'; do
            exec 3<>/dev/tcp/host2/{port}; printf $words >&3; {{ cat <&3 || true; }} | wc -c
        done"
    ));
    // A TLS alert has 7 bytes.
    assert!(answered.to_string().lines().all(|count| count.parse::<u32>().unwrap() <= 7));
    assert_eq!(bed.on("host2", "stat -c %a /var/tmp/*"), "700\n");
    bed.signal("released");
    assert_eq!(succeeded(job).stderr, "");
    bed.assert_as_local("out", "in -R 3");
}

#[test]
fn scratch_is_kept_on_request() {
    let bed = Bed::new();
    let ended = succeeded(bed.start("echo host3 >hosts; $RUN in --keep-scratch >want"));
    assert_says(&ended, &["kept scratch in host3:/var/tmp/mrkit-job_"]);
    bed.ok("ssh -F $BED/ssh_config host3 'ls /var/tmp/*/*/*.out' | sed s/^/host3:/ |
        mr-fetch -p 0 -d copies | mr-reduce | cmp - want");
}

#[test]
fn a_job_can_be_scripted_by_hand() {
    let bed = Bed::new();
    bed.ok(r#"for n in 1 2 3; do
            split -n l/$n/3 in >$BED/hosts/host$n/home/book.txt
            echo "PATH=$(dirname "$(command -v mr-spill)"):\$PATH" >$BED/hosts/host$n/home/.bashrc
        done
        "$REPOSITORY/examples/cluster-by-hand.sh" out 'host1:*.txt' 'host2:*.txt' 'host3:*.txt'"#);
    bed.assert_as_local("out", "in -m :words -r :sum -R 4");
    bed.assert_clean();
}

#[test]
fn a_failure_on_a_host_is_replayed_on_the_driver() {
    let bed = Bed::new();
    bed.ok(
        r#"echo 'if grep -q "^777\s"; then echo "refused on $(hostname)" >&2; exit 3; fi' >picky"#,
    );
    for role in ["-m", "-r"] {
        bed.ok(&format!("! $RUN in -R 3 {role} 'sh picky' 2>error; grep 'refused on host' error"));
        let here = bed.ok("hostname");
        let replay = r#"eval "$(sed -n 's/^  replay: //p' error)""#;
        bed.fails(replay, &["status 3", &format!("refused on {here}")]);
    }
}
