//! Each side reads the binary files that the other writes, in every codec.

use bstr::ByteSlice;

use crate::reference::{CODECS, Job, compare, hadoop, random};
use crate::support::Sandbox;

/// Lines with distinct keys, enough of them for many blocks and sync marks.
fn lines(bytes: usize) -> Vec<u8> {
    let (mut rng, mut text) = (random(), Vec::new());
    while text.len() < bytes {
        let value: String = (0..rng.usize(..300)).map(|_| rng.alphanumeric()).collect();
        text.extend(format!("{}é{}\t{value}\n", rng.u16(..), text.len()).bytes());
    }
    text
}

#[test]
fn hadoop_reads_mrkits_map_outputs() {
    let sandbox = Sandbox::new();
    sandbox.write("lines", lines(1_200_000));
    let codecs = [&[("", "none")], &CODECS[..]].concat();
    for (name, class) in &codecs {
        let flag = if name.is_empty() { String::new() } else { format!("--spill-codec {name}") };
        sandbox.ok(&format!(
            "mr-spill -d w -R 3 --sort-buffer 500K {flag} < lines | mr-merge {flag} -o {class}.out"
        ));
    }
    let words = codecs.iter().map(|(_, class)| format!("{class} {class}.out"));
    hadoop(&sandbox, &format!("segments {}", Vec::from_iter(words).join(" ")));
    let expected = sandbox.ok("mr-dump --hex none.out");
    assert_eq!(expected.lines().count(), sandbox.read("lines").lines().count());
    for (_, class) in codecs {
        assert!(sandbox.read(&format!("{class}.out.tsv")) == expected, "{class}");
    }
}

#[test]
fn each_side_reads_the_others_sequence_files_and_compressed_parts() {
    let (sandbox, mut writing) = (Sandbox::new(), Vec::new());
    let forms =
        CODECS.iter().flat_map(|&(_, codec)| ["text", "RECORD", "BLOCK"].map(|it| (codec, it)));
    for (codec, form) in forms.chain([("DefaultCodec", "NONE")]) {
        let mut job = Job::default();
        // Hadoop takes milliseconds to start a bzip2 stream, and each record is one.
        job.files = vec![(
            "lines".into(),
            lines(if form == "RECORD" && codec == "BZip2Codec" { 5000 } else { 300_000 }),
        )];
        job.set_cat();
        job.set_output_codec(codec);
        if form != "text" {
            job.set_format("output", "SequenceFileOutputFormat");
            job.set("mapred.output.compression.type", form);
        }
        writing.push((job, form));
    }
    let (writing, forms): (Vec<_>, Vec<_>) = writing.into_iter().unzip();
    compare(&sandbox, "write", &writing);

    let mut reading = Vec::new();
    for (number, form) in forms.into_iter().enumerate() {
        for side in ["hadoop", "mrkit"] {
            let part = sandbox.ok(&format!("cd write{number}/{side}; printf part-*")).to_string();
            let mut job = Job::default();
            job.files =
                vec![(part.clone(), sandbox.read(&format!("write{number}/{side}/{part}")).into())];
            job.set_format(
                "input",
                if form == "text" { "KeyValueTextInputFormat" } else { "SequenceFileInputFormat" },
            );
            job.set_text_output();
            job.set("fs.local.block.size", 110_000);
            // Which bzip2 split a line is in is each side's own affair.
            job.set("mapreduce.job.reduces", usize::from(form == "text"));
            reading.push(job);
        }
    }
    compare(&sandbox, "read", &reading);
}
