//! The built-in aggregates, against plain arithmetic.

use std::collections::{BTreeMap, BTreeSet};

use bigdecimal::{BigDecimal, RoundingMode};
use fastrand::Rng;

use crate::support::Sandbox;
use crate::ways::{Job, lines};

const FUNCTIONS: [&str; 6] = ["count", "sum", "min", "max", "mean", "distinct"];

/// Empty, or a decimal of up to `most` digits on each side of its point.
fn random_cell(rng: &mut Rng, most: usize) -> String {
    let mut digits = |least| -> String {
        let count = rng.usize(least..=most);
        (0..count).map(|_| rng.digit(10)).collect()
    };
    let (whole, fraction) = (digits(1), digits(0));
    let sign = rng.choice(["", "", "-"]).unwrap();
    match rng.u8(..8) {
        0 => String::new(),
        1 | 2 => format!("{sign}{whole}"),
        _ => format!("{sign}{whole}.{fraction}"),
    }
}

fn figure(function: &str, cells: &[&str]) -> String {
    let cells = || cells.iter().filter(|cell| !cell.is_empty());
    let numbers = || cells().map(|cell| cell.parse::<BigDecimal>().unwrap());
    let places = numbers().map(|number| number.fractional_digit_count()).max().unwrap_or(0);
    let (count, sum) = (cells().count(), numbers().sum::<BigDecimal>().with_scale(places));
    let number = match function {
        "count" => return count.to_string(),
        "distinct" => return cells().collect::<BTreeSet<_>>().len().to_string(),
        "sum" => Some(sum),
        "min" => numbers().reduce(|first, next| if next < first { next } else { first }),
        "max" => numbers().reduce(|first, next| if next > first { next } else { first }),
        _ => (count > 0).then(|| {
            let mean = sum / BigDecimal::from(count as u64);
            mean.with_scale_round(places + 12, RoundingMode::HalfUp).normalized()
        }),
    };
    number.map(|number| number.to_plain_string()).unwrap_or_default()
}

#[test]
fn any_mix_is_exact() {
    let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(1));
    for round in 0..25 {
        let (keys, digits) = (rng.usize(1..60), [1, 3, 9, 18, 30][round % 5]);
        let rows: Vec<[String; 3]> = (0..rng.usize(..400))
            .map(|_| {
                let key = rng.usize(..keys);
                let key = format!("{}{key}", "K".repeat(key % 20));
                [key, random_cell(&mut rng, digits), random_cell(&mut rng, 1)]
            })
            .collect();
        let spelled = rows.iter().map(|row| row.join("\t"));
        sandbox.write("a", lines(spelled));
        let asked: Vec<(&str, usize)> = (0..rng.usize(1..6))
            .map(|_| (rng.choice(FUNCTIONS).unwrap(), rng.usize(1..3)))
            .collect();

        let mut groups = BTreeMap::<&str, Vec<&[String; 3]>>::new();
        rows.iter().for_each(|row| groups.entry(&row[0]).or_default().push(row));
        let expected = groups.iter().map(|(key, rows)| {
            let column = |at: usize| Vec::from_iter(rows.iter().map(|row| &row[at][..]));
            let figures = asked.iter().map(|&(function, at)| figure(function, &column(at)));
            format!("{key}\t{}", figures.collect::<Vec<_>>().join("\t"))
        });
        let calls = asked.iter().map(|(function, at)| format!(":{function} {} ", at + 1));
        let flags = ["", "-k 1:f", "-R 3 --total-order", "--sort-by 3"];
        Job {
            files: "a",
            input: &format!("--split-size {}", rng.usize(50..5000)),
            map: &format!("{} --sort-buffer 2k", rng.choice(flags).unwrap()),
            reducer: &calls.collect::<String>(),
        }
        .prints(&sandbox, lines(expected));
    }
}

#[test]
fn the_default_field_is_the_first_outside_the_key() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "1\t0.1\t5\n1\t0.2\t5\n\n");
    let job = |map, reducer| Job { files: "a", input: "", map, reducer };
    job("", ":sum :mean").prints(&sandbox, "1\t0.3\t0.15\n");
    job("-k 3", ":sum").prints(&sandbox, "5\t2\n");
    job("-k 2,1", ":max").prints(&sandbox, "0.1\t1\t5\n0.2\t1\t5\n");
    job("-k none", ":sum 3 :count 3").prints(&sandbox, "10\t2\n");
}

#[test]
fn a_cell_that_is_no_number_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("a", format!("{}k\tn/a\n", "k\t1\n".repeat(50_000)));
    let job = Job { files: "a", input: "--split-size 70k", map: "", reducer: ":sum" };
    job.fails(&sandbox, &["/a, line 50001: field \"2\": \"n/a\" is not a number"]);
    sandbox.fails("mr-run -r :sum < a", &["standard input, record 50001", "\"n/a\""]);
    sandbox.fails("mr-run a -m cat -r :sum", &["/a:0+", "the mapper's output, line 50001"]);
    sandbox.fails("mr-spill -d w < a | mr-reduce -r :sum", &["\"n/a\" is not a number"]);
}

#[test]
fn one_group_may_have_more_distinct_values_than_fit_in_memory() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq -f 'k\t%0400g' 30000 > once; cat once once > a");
    let job = Job { files: "a", input: "", map: "-S 8M", reducer: ":distinct :count" };
    job.prints(&sandbox, "k\t30000\t60000\n");
}

#[test]
fn built_ins_combine_unasked() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "a\t1\nb\t2\n".repeat(5000));
    for reducer in [":count", ":mean", ":first", ":last"] {
        let script = format!(
            "mr-run a -r {reducer} --counters counters > /dev/null
            grep 'Reduce input records' counters | cut -f 3"
        );
        assert_eq!(sandbox.ok(&script), "2\n", "{reducer}");
    }
}

#[test]
fn what_would_give_a_wrong_figure_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "a\t1\na\t2\n");
    assert_eq!(sandbox.ok("mr-run a -c :sum -r cat"), "a\t3\n");
    for (flags, phrase) in [
        ("-c :count -r :sum", "must be the same built-in"),
        ("-c :mean -r cat", "would change what the reducer reads"),
        ("-r ':sum :first'", "cannot be used with another"),
        ("-r :summ", "did you mean :sum?"),
        ("-m :sum", "it is a reducer"),
        ("-r ':top 0'", "a count above 0"),
        ("-k 0 -r :sum", "needs a field"),
    ] {
        sandbox.refuses(&format!("mr-run a {flags}"), &[phrase]);
    }
}

#[test]
fn tallied_pairs_count_as_their_text_does() {
    let sandbox = Sandbox::new();
    let mut rng = Rng::with_seed(9);
    let word = |_| {
        String::from_iter(
            (0..rng.usize(1..20)).map(|_| rng.choice(['a', 'a', 'a', 'a', ',']).unwrap()),
        )
    };
    sandbox.write("repeated", lines((0..20_000).map(word)));
    sandbox.write("distinct", lines(0..300_000));
    for (input, flags) in [
        ("repeated", "-r ':sum :count' -R 3"),
        ("repeated", "-r :sum -S 64K"),
        ("distinct", "-r ':count :sum' -j 1 --split-size 1G"),
    ] {
        let printed = sandbox.ok(&format!("mr-map --input {input} -m :words | mr-run {flags}"));
        assert!(sandbox.ok(&format!("mr-run {input} -m :words {flags}")) == printed, "{flags}");
    }
    // A separator in a key ends its first field, as it would in the text.
    sandbox.write("comma", "a a,b\n");
    sandbox.fails("word_count comma -t ,", &["line 1", "is not a number"]);
}
