//! `-files` and `-archives`.

use super::{job, parts, with_input};

#[test]
fn folders_are_shipped_and_any_shipped_file_can_be_run() {
    let sandbox = with_input("");
    sandbox.write("tools/helper", "#!/bin/sh\necho helped");
    assert_eq!(parts(&sandbox, "-files tools#bin", "-mapper 'sh -c bin/helper'"), "helped\t\n");
    sandbox.ok("test ! -x tools/helper");
    sandbox.fails(&job("-files tools#../up", ""), &["plain name"]);
}

#[test]
fn a_file_that_shares_a_programs_name_is_run_only_if_it_is_shipped() {
    let sandbox = with_input("a\n");
    sandbox.write("cat", "echo impostor");
    assert_eq!(parts(&sandbox, "", "-mapper cat"), "a\t\n");
    assert_eq!(parts(&sandbox, "-files cat", "-mapper cat -reducer uniq"), "impostor\t\n");
}

#[test]
fn each_kind_of_archive_is_unpacked() {
    let sandbox = with_input("");
    sandbox.write("lib/data", "found\n");
    sandbox.ok("ln -s data lib/link; ln -s absent lib/loose; tar cf a.tar lib; tar czf b.TGZ lib");
    sandbox.ok("python3 -m zipfile -c c.jar lib");
    let options = "-cacheArchive c.jar#c -mapper 'cat a.tar/lib/link b/lib/data c/lib/data'";
    assert_eq!(parts(&sandbox, "-archives a.tar,b.TGZ#b", options), "found\t\n".repeat(3));
    sandbox.fails(&format!("truncate -s -4 b.TGZ; {}", job("-archives b.TGZ", "")), &["b.TGZ"]);
    sandbox.assert_no_scratch();
}

#[test]
fn no_entry_lands_outside_its_folder() {
    let sandbox = with_input("");
    sandbox.ok(r#"mkdir outside; touch f; ln -s "$PWD/outside" link
        tar cPf up.tar --transform 's,^,../,' f
        tar cPf absolute.tar --transform "s,^,$PWD/outside/," f
        tar cf through.tar link; tar rf through.tar --transform 's,^,link/,' f
        tar cf link.tar link
        cp link.tar both.tar; tar rf both.tar --transform s,outside,link, outside
        python3 -c 'import zipfile; zipfile.ZipFile("up.zip", "w").writestr("../f", "")'"#);
    for archive in ["up.tar", "absolute.tar", "through.tar", "link.tar", "both.tar", "up.zip"] {
        sandbox.fails(&job(&format!("-archives {archive}"), ""), &[archive, "outside"]);
        assert_eq!(sandbox.ok("find outside $TMPDIR -type f"), "");
    }
}
