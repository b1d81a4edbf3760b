//! CSV from end to end: headers in, and exactly one out.

use crate::support::Sandbox;
use crate::ways::Job;

const SALES: &str =
    "shop,note,amount\nnorth,\"a, \"\"b\"\"\nc\",1.50\n\"far, south\",,7\nnorth,d,2\n";
const TOTALS: &str = "shop,count,sum_amount\n\"far, south\",1,7\nnorth,2,3.50\n";

const BY_SHOP: Job = Job {
    files: "*.csv",
    input: "--format csv --split-size 9",
    map: "-k shop",
    reducer: ":count :sum amount",
};

fn with_sales() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", SALES);
    sandbox
}

#[test]
fn the_header_is_neither_dropped_nor_counted_at_any_split_size() {
    let sandbox = with_sales();
    for size in [1, 2, 5, 16, 17, 18, 30, 35, 1000] {
        Job { input: &format!("--format csv --split-size {size}"), ..BY_SHOP }
            .prints(&sandbox, TOTALS);
    }
    assert_eq!(sandbox.ok("gzip < a.csv | mr-run --format csv -r ':count :sum amount'"), TOTALS);
}

#[test]
fn columns_are_matched_by_name_across_files_and_dialects() {
    let sandbox = Sandbox::new();
    sandbox.write("0.csv", "");
    sandbox.write("1.csv", "shop,amount\n");
    sandbox
        .write("2.csv", "\u{feff}Sales;\r\n;\r\n AMOUNT ;Shop\r\n1.50;north\r\n7;far, south\r\n");
    sandbox.ok("printf 'Shop\\tAmount\\r\\nnorth\\t2\\r\\n' | iconv -t UTF-16 > 3.csv");
    BY_SHOP.prints(&sandbox, TOTALS);
    Job { map: "-k ' SHOP'", ..BY_SHOP }.prints(&sandbox, TOTALS);

    sandbox.write("4.csv", "shop\nwest\n");
    BY_SHOP.fails(&sandbox, &["4.csv: it lacks", "\"amount\"", "--ragged-rows pad"]);
    let padded = Job { input: "--format csv --ragged-rows pad", ..BY_SHOP };
    padded.prints(&sandbox, format!("{TOTALS}west,1,0\n"));
}

#[test]
fn each_part_has_a_header_and_each_stream_has_one() {
    let sandbox = with_sales();
    let run = "mr-run a.csv --format csv --split-size 9";
    sandbox.ok(&format!("{run} -R 3 -o sorted; {run} -R 0 -o mapped"));
    assert_eq!(sandbox.ok("head -qn 1 sorted/part* mapped/part* | uniq"), "shop,note,amount\n");
    for script in [
        &format!("{run} -R 3"),
        &format!("{run} -R 3 --total-order"),
        &format!("{run} -R 0"),
        &format!("{run} -R 0 -m cat --map-format csv"),
        &format!("{run} -R 2 -m cat --map-format csv"),
        "mr-run sorted --format csv",
        "mr-split a.csv --split-size 9 | mr-map --format csv",
        "mr-map --input a.csv --format csv | mr-spill -d w --format csv -R 3 | mr-reduce",
    ] {
        let again = format!("{script} | mr-run --format csv -r ':count :sum amount'");
        assert_eq!(sandbox.ok(&again), TOTALS, "{script}");
    }
}

#[test]
fn commands_read_a_header_and_may_print_one() {
    let sandbox = with_sales();
    let first_lines = sandbox.ok("mr-run a.csv --format csv --split-size 9 -m 'head -1' -r :count");
    assert_eq!(first_lines, "shop,note,amount\t3\n");
    let reduced = sandbox.ok("mr-run a.csv --format csv -r 'head -2'");
    assert_eq!(reduced, "shop,note,amount\n\"far, south\",,7\n");
    let map = "-m 'sed 1s/shop/place/' --map-format csv -k place";
    Job { map, ..BY_SHOP }.prints(&sandbox, TOTALS.replace("shop", "place"));
}

#[test]
fn cut_and_grep_keep_it_csv() {
    let sandbox = with_sales();
    let mapped = |map| Job { map, reducer: "", ..BY_SHOP };
    mapped("-m ':cut amount,1' -k amount:nr")
        .prints(&sandbox, "amount,shop\n7,\"far, south\"\n2,north\n1.50,north\n");
    mapped("-m ':cut 0' -k none").prints(&sandbox, SALES);
    mapped("-m ':grep ^c'").prints(&sandbox, SALES.split_once("\"far").unwrap().0);

    let notes = "note\n\"\"\n\"a, \"\"b\"\"\nc\"\nd\n";
    mapped("-m ':cut note'").prints(&sandbox, notes);
    let piped = "mr-map --input a.csv --format csv -m ':cut note' | mr-spill -d w --format csv";
    assert_eq!(sandbox.ok(&format!("{piped} | mr-reduce")), notes);
}

#[test]
fn a_named_separator_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "b;1,5\na;\"x;y\"\n");
    let job = Job { files: "a.csv", input: "--format csv --no-header -t ';'", ..Job::default() };
    job.prints(&sandbox, "a;\"x;y\"\nb;1,5\n");
    Job { map: "-k shop", ..job }.fails(&sandbox, &["no column \"shop\"", "--no-header"]);
}

#[test]
fn an_ambiguous_number_is_read_only_as_told() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "shop;amount\nnorth;2\nnorth;1,234\n");
    let job = Job { reducer: ":sum", ..BY_SHOP };
    job.fails(&sandbox, &["a.csv, line 3", "\"1,234\"", "--decimal-comma", "--thousands ,"]);
    Job { map: "--thousands ,", ..job }.prints(&sandbox, "shop,sum_amount\nnorth,1236\n");
    Job { map: "--decimal-comma", ..job }.prints(&sandbox, "shop,sum_amount\nnorth,\"3,234\"\n");

    sandbox.write("a.csv", "shop,amount\nnorth,2\nnorth,1,234\n");
    job.fails(&sandbox, &["a.csv, line 3", "has 3 fields", "needs quotes"]);
}

#[test]
fn an_unknown_column_lists_the_known() {
    let sandbox = with_sales();
    let known = "the columns are \"shop\", \"note\", \"amount\"";
    for map in ["-k store", "-k 4", "--sort-by store", "-m ':cut store'"] {
        Job { map, ..BY_SHOP }.fails(&sandbox, &["no column", known]);
    }
    Job { reducer: ":sum price", ..BY_SHOP }.fails(&sandbox, &["no column \"price\"", known]);
}

#[test]
fn a_name_that_fits_two_columns_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "Shop,SHOP\na,b\n");
    BY_SHOP.fails(&sandbox, &["no column \"shop\"; the columns are \"Shop\", \"SHOP\""]);
}

#[test]
fn a_title_that_could_be_the_header_is_not_dropped_quietly() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "place\nBergen, Norway\nPorto, Portugal\n");
    let stderr = sandbox.run("mr-run a.csv --format csv").stderr;
    assert!(stderr.contains("a.csv: the header is \"Bergen,Norway\" (--header-line"), "{stderr}");
    sandbox.write("a.csv", format!("Sales\n\n{SALES}"));
    assert_eq!(sandbox.run("mr-run a.csv --format csv").stderr, "");
}

#[test]
fn a_header_alone_gives_a_header_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "shop,amount");
    BY_SHOP.prints(&sandbox, "shop,count,sum_amount\n");
    sandbox.write("a.csv", "");
    BY_SHOP.fails(&sandbox, &["the input is empty"]);
}
