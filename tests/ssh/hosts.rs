//! Starting workers on hosts as they really are: noisy, locked down, of another kind, or off.

use crate::bed::{Bed, assert_says, succeeded};

#[test]
fn the_program_travels_once_with_its_own_libraries() {
    let bed = Bed::new();
    let stored = || bed.on("host1", "stat -c '%i %n' bed/own/home/.cache/mrkit/bin/*/*");
    let libc =
        bed.ok("echo host1 >hosts; echo | $RUN -R 0 -m 'grep -m 1 libc.so /proc/$PPID/maps'");
    assert!(libc.to_string().contains("/.cache/mrkit/bin/"), "{libc}");
    let first = stored();
    bed.ok("echo | $RUN");
    assert_eq!(stored(), first);
}

#[test]
fn noise_from_start_up_files_does_no_harm() {
    let bed = Bed::new();
    bed.ok(r"for home in $BED/hosts/*/home; do
            echo 'echo Welcome; echo warning >&2; head -c 100000 /bin/sh; printf no-newline' >$home/.bashrc
        done
        $RUN in -m cat -o out");
    bed.assert_as_local("out", "in");
}

#[test]
fn a_host_that_cannot_run_the_program_is_named_with_the_remedy() {
    let bed = Bed::new();
    bed.on("host1", "mount -t tmpfs -o noexec tmpfs bed/own/home");
    bed.ok(r"cd $BED/hosts/host2/home; printf '#!/bin/sh\necho Linux riscv64\n' >uname
        chmod +x uname; echo 'PATH=$HOME:$PATH' >.bashrc");
    let ended = succeeded(bed.start("$RUN in -m 'sleep 0.1; cat' -o out"));
    assert_says(
        &ended,
        &["left out host1", "noexec", "cache=", "left out host2", "riscv64", "--remote-bin"],
    );
    bed.assert_as_local("out", "in");

    let all = "$RUN in --remote-bin $(command -v mr-run) -m 'sleep 0.1; hostname' -r uniq";
    assert_eq!(bed.ok(all), "host1\nhost2\nhost3\n");
}

#[test]
fn a_host_that_is_down_is_left_out_unless_it_holds_input() {
    let bed = Bed::new();
    bed.apply("cut", "host2");
    let ended = succeeded(bed.start(
        "printf '%s\n' \"'-oProxyCommand=touch ran'\" >>hosts
        $RUN in -o out --host-timeout 2s -m 'sleep 0.2; cat'; test ! -e ran",
    ));
    assert_says(&ended, &["left out host2: no answer in 2s", "left out -oProxyCommand"]);
    bed.assert_as_local("out", "in");
    assert_says(&succeeded(bed.start("echo | $RUN")), &["left out host2: no answer before"]);
    bed.fails("$RUN in host2:more --host-timeout 1s", &["cannot reach the host host2"]);
    bed.fails(
        "echo host2 >hosts; $RUN in --host-timeout 1s -o none",
        &["host2", "no host is left"],
    );
    bed.ok("test ! -e none");
    bed.assert_clean();
}
