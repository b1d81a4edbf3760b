//! `mr-job report`, as Chromium shows it.

mod browser;
#[path = "../cli/support.rs"]
mod support;

use browser::Browser;
use support::{Sandbox, quickly};

const HOSTILE: &str = "</td></pre><script>document.title=1</script><img src=x onerror=a()>'&amp;";

fn report(sandbox: &Sandbox) -> Browser {
    sandbox.ok("mr-job report -o report.html");
    Browser::open(&sandbox.path("report.html"))
}

#[test]
fn keys_paths_names_and_stderr_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.write("hostile", HOSTILE);
    sandbox.write(
        "<svg onload=a()>\"",
        format!("{HOSTILE}\t1\n\u{1b}[2J\u{202e}\t2\n").repeat(20_000),
    );
    sandbox.write("hosts", r#"'"><b>host'"#);
    sandbox.fails(
        r#"text=$(cat hostile); mr-run '<svg'* -R 2 --name "$text" --env "TEXT=$text" --attempts 1 \
            --hosts hosts --ssh "sh -c 'exec sh'" -m 'echo "reporter:counter:<u>,$TEXT,1" >&2; cat' \
            -r 'sleep 1; echo "$TEXT" >&2; false # <iframe>'"#,
        &["status 1"],
    );
    let mut page = report(&sandbox);
    assert_eq!(page.count("script, img, svg, iframe, u, .host b, [onerror], [src], [href]"), 0);
    let mut text = |selector: &str| {
        let all = format!(
            "[...document.querySelectorAll({selector:?})].map(it => it.textContent).join()"
        );
        page.eval(&all).as_str().unwrap().to_owned()
    };
    for place in ["title", "h1", ".failure"] {
        assert!(text(place).contains(HOSTILE), "{place}: {}", text(place));
    }
    assert!(text("dd").contains("<svg onload=a()>\"") && text("dd").contains("# <iframe>"));
    assert_eq!(text(".host bdi"), "\"><b>host");
    let cells = text("td");
    assert!(
        cells.contains("\"</td></pre><script>document.title=1</script>") && cells.contains("<u>"),
        "{cells}"
    );
    assert!(cells.contains(r"\x1b[2J") && !cells.contains(['\u{1b}', '\u{202e}']), "{cells}");
    assert_eq!(page.eval("performance.getEntriesByType('resource').length"), 0);
}

#[test]
fn the_timeline_shows_each_attempt_in_its_place() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 4 >in; mr-run in --lines-per-split 1 -j 2 -R 3 -o out -r 'sleep 0.2; cat' \
        -m 'sleep 0.2; cat; [[ $mapreduce_task_attempt_id != *_000001_0 ]]'");
    let mut page = report(&sandbox);
    let counts = [".lane .map", ".lane .failed", ".lane .reduce", ".lane", ".sizes i", ".failure"];
    assert_eq!(counts.map(|selector| page.count(selector)), [4, 1, 3, 2, 3, 1]);
    let reduces_follow_maps = "{
        const edges = (kind, side) => [...document.querySelectorAll(kind)].map(it => it.getBoundingClientRect()[side]);
        Math.max(...edges('.lane .map', 'right')) <= Math.min(...edges('.lane .reduce', 'left')) + 1
    }";
    assert_eq!(page.eval(reduces_follow_maps), true);
}

#[test]
fn ten_thousand_tasks_stay_usable() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 50000 >in; mr-run in -R 10000 -o out");
    let mut page = report(&sandbox);
    assert!(sandbox.read("report.html").len() < 2 << 20);
    assert_eq!(page.count(".lane .reduce"), 10_000);
    assert_eq!(page.count(".sizes i"), 200);
    let fits =
        "document.body.scrollHeight < 3 * innerHeight && document.body.scrollWidth <= innerWidth";
    assert_eq!(page.eval(fits), true);

    let zoom = "document.querySelector('label[for=x64]').click();
        { const view = document.querySelector('.view'); Math.round(view.scrollWidth / view.clientWidth) }";
    quickly(|| assert_eq!(page.eval(zoom), 64));
    assert_eq!(page.eval(fits), true);
}
