//! Everything in `examples/`.

use bstr::ByteSlice;

use crate::support::Sandbox;

fn with_examples() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"cp -r "$REPOSITORY"/examples/* ."#);
    sandbox
}

#[test]
fn word_counts_agree_with_coreutils() {
    let sandbox = with_examples();
    let text = "README.md terasort --split-size 1k";
    let expected = sandbox
        .ok(r#"cat README.md terasort/* | tr -s ' \t' '\n' | grep . | sort | uniq -c |
        awk '{ print $2 "\t" $1 }'"#);
    assert_eq!(sandbox.ok(&format!("word-count/stages.sh {text} | sort")), expected);
    assert_eq!(sandbox.ok(&format!("word-count/python.sh {text}")), expected);
    assert_eq!(sandbox.ok(&format!("word_count {text}")), expected);
}

#[test]
fn inverted_index() {
    let sandbox = with_examples();
    sandbox.write("texts/b", "Agent 007,\nagent 7\n");
    sandbox.write("texts/a", "an agent\n");
    let index = sandbox.ok("inverted-index/run.sh texts --split-size 4");
    assert_eq!(index, "007\tb\n7\tb\nagent\ta\tb\nan\ta\n");
}

#[test]
fn sessions() {
    let sessions = with_examples().ok("sessions/run.sh sessions/visits.jsonl");
    assert_eq!(sessions, "u12\t1200\t0\t1\nu7\t900\t1800\t3\nu7\t9000\t1500\t2\n");
}

#[test]
fn join() {
    let totals = with_examples().ok("join/run.sh join/orders.csv join/customers.csv");
    assert_eq!(totals, "country,count,sum_amount\n,1,12.00\nNorway,2,257.45\nPortugal,2,20.00\n");
}

#[test]
fn terasort_and_what_its_validator_catches() {
    let sandbox = with_examples();
    assert_eq!(sandbox.ok("terasort/run.sh 3000 t"), "3000 rows are in order\n");
    assert_eq!(sandbox.ok("cat t/sorted/part* | wc -c"), "300000\n");
    for (damage, complaint) in [
        ("sed -i 5d part-00001", "rows were lost"),
        ("sed -i '5{h;d};6G' part-00001", "a part is out of order"),
        ("mv part-00001 part-00009", "the parts overlap"),
    ] {
        sandbox.ok(&format!("rm -rf bad; cp -r t/sorted bad; cd bad; {damage}"));
        sandbox.fails("terasort/validate.sh t/random bad", &[complaint]);
    }
}

#[test]
fn dedupe() {
    let sandbox = with_examples();
    let kept = sandbox.ok("dedupe/run.sh dedupe/corpus.jsonl");
    assert_eq!(kept, sandbox.ok("grep -e d2 -e d3 dedupe/corpus.jsonl | sort"));
}

#[test]
fn pagerank_settles_where_its_equations_hold() {
    let ranks = with_examples().ok("pagerank/run.sh pagerank/links.tsv");
    let (pages, ranks): (Vec<&str>, Vec<f64>) = (ranks.to_str().unwrap().lines())
        .map(|line| line.split_once('\t').unwrap())
        .map(|(page, rank)| (page, rank.parse::<f64>().unwrap()))
        .unzip();
    assert_eq!(pages, ["licence", "docs", "home", "blog", "forum"]);
    let [_, docs, home, blog, forum] = ranks[..] else { unreachable!() };
    let shares = [docs, (home + blog) / 2.0, blog / 2.0 + forum, home / 2.0, 0.0];
    for (rank, shares) in ranks.iter().zip(shares) {
        assert!((rank - (0.15 + 0.85 * shares)).abs() < 0.002, "{ranks:?}");
    }
}
