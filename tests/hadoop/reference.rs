//! Runs the same jobs in Hadoop and in `mr-streaming`.

use std::collections::BTreeMap;

use fastrand::Rng;
use mrkit::format::job_xml;

use crate::support::Sandbox;

/// The codecs that Hadoop has without native code, by mrkit's names and by its own.
pub const CODECS: [(&str, &str); 5] = [
    ("deflate", "DefaultCodec"),
    ("gzip", "GzipCodec"),
    ("bzip2", "BZip2Codec"),
    ("snappy", "SnappyCodec"),
    ("hadoop-lz4", "Lz4Codec"),
];

/// The counters that depend on neither side's way of working.
const COUNTERS: &str =
    "(Map (in|out)put|Reduce output) records|Reduce input groups|Input split bytes";

/// A generator whose seed `$SEED` can change.
pub fn random() -> Rng {
    Rng::with_seed(std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap()))
}

/// One of `choices`.
pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Runs `Reference` with these words.
pub fn hadoop(sandbox: &Sandbox, words: &str) {
    sandbox.ok(&format!(
        r#"jars="$REPOSITORY/target/tools/hadoop/*"
        test -d classes || javac -J-XX:TieredStopAtLevel=1 -cp "$jars" -d classes $REPOSITORY/tests/hadoop/Reference.java
        java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$jars:classes" Reference {words}"#
    ));
}

/// One job, as both sides are told it.
#[derive(Default)]
pub struct Job {
    /// The files of its input folder.
    pub files: Vec<(String, Vec<u8>)>,
    properties: BTreeMap<String, String>,
    options: String,
    /// Whether the order of a key's values shows in the parts. Hadoop leaves that order open.
    pub is_unordered: bool,
}

impl Job {
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.properties.insert(name.to_owned(), value.to_string());
    }

    /// Sets a property to a class within Hadoop's package.
    pub fn set_class(&mut self, name: &str, class: &str) {
        self.set(name, format!("org.apache.hadoop.{class}"));
    }

    /// Sets the `input` or the `output` format.
    pub fn set_format(&mut self, end: &str, class: &str) {
        self.set_class(&format!("mapred.{end}.format.class"), &format!("mapred.{class}"));
        self.options += &format!(" -{end}format org.apache.hadoop.mapred.{class}");
    }

    /// Makes the job's output Text and Text.
    pub fn set_text_output(&mut self) {
        self.set_class("mapreduce.job.output.key.class", "io.Text");
        self.set_class("mapreduce.job.output.value.class", "io.Text");
    }

    /// Makes the mapper `cat`.
    pub fn set_cat(&mut self) {
        self.set("mapred.mapper.class", "Reference$Cat");
        self.set_text_output();
        self.options += " -mapper cat";
    }

    pub fn set_output_codec(&mut self, class: &str) {
        self.set("mapred.output.compress", true);
        self.set_class("mapred.output.compression.codec", &format!("io.compress.{class}"));
    }
}

/// Runs each job on both sides, in the folders `STEM0` and up, and compares parts and counters.
pub fn compare(sandbox: &Sandbox, stem: &str, jobs: &[Job]) {
    let folders: Vec<_> = (0..jobs.len()).map(|number| format!("{stem}{number}")).collect();
    for (folder, job) in folders.iter().zip(jobs) {
        sandbox.write(&format!("{folder}/job.xml"), job_xml::encode(&job.properties));
        job.files
            .iter()
            .for_each(|(name, bytes)| sandbox.write(&format!("{folder}/in/{name}"), bytes));
    }
    hadoop(sandbox, &format!("jobs {}", folders.join(" ")));
    for (folder, Job { options, is_unordered, .. }) in folders.iter().zip(jobs) {
        let order = if *is_unordered { "sort" } else { "cat" };
        // The local job runner always asks for one map.
        sandbox.ok(&format!(
            r#"cd {folder}; trap 'cat job.xml log >&2' ERR
            mr-streaming -conf job.xml -D mapreduce.job.maps=1 -input in -output mrkit {options} 2> log
            diff <(ls hadoop) <(ls mrkit) >&2
            for part in $(ls hadoop | grep part-); do
                for side in hadoop mrkit; do mr-dump $side/$part | {order} > $side.txt; done
                diff -a hadoop.txt mrkit.txt | head >&2
            done
            counted() {{ grep -Eo '({COUNTERS})=.*' $1 | sort; }}
            diff <(counted counters) <(counted log) >&2"#
        ));
    }
}
