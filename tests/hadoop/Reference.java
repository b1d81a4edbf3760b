import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Iterator;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.IFile;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.SpillRecord;

/**
 * Drives real Hadoop for the tests.
 *
 * <p>{@code jobs DIR...} runs each DIR/job.xml from DIR/in to DIR/hadoop, in the local job runner.
 * {@code segments (CODEC FILE)...} writes the records of each map output to FILE.tsv.
 */
public class Reference {
  /** What Streaming makes of {@code -mapper cat} on text: each line, cut at its Nth separator. */
  public static class Cat extends MapReduceBase implements Mapper<Object, Text, Text, Text> {
    private String separator;
    private int keyFields;

    @Override
    public void configure(JobConf job) {
      separator = job.get("stream.map.output.field.separator", "\t");
      keyFields = job.getInt("stream.num.map.output.key.fields", 1);
    }

    @Override
    public void map(Object offset, Text text, OutputCollector<Text, Text> out, Reporter reporter)
        throws IOException {
      // Latin-1 keeps every byte.
      var line = new String(text.copyBytes(), StandardCharsets.ISO_8859_1);
      int cut = line.indexOf(separator);
      for (int field = 1; field < keyFields && cut >= 0; field++) {
        cut = line.indexOf(separator, cut + separator.length());
      }
      var key = cut < 0 ? line : line.substring(0, cut);
      var value = cut < 0 ? "" : line.substring(cut + separator.length());
      out.collect(bytes(key), bytes(value));
    }

    private static Text bytes(String text) {
      return new Text(text.getBytes(StandardCharsets.ISO_8859_1));
    }
  }

  private static Configuration settings() {
    var settings = new Configuration();
    settings.set("hadoop.tmp.dir", System.getenv("TMPDIR"));
    settings.set("mapreduce.jobtracker.staging.root.dir", System.getenv("TMPDIR"));
    // A cached file system would keep the first job's block size.
    settings.setBoolean("fs.file.impl.disable.cache", true);
    settings.setInt("mapreduce.task.io.sort.mb", 1);
    settings.setInt("mapreduce.client.completion.pollinterval", 5);
    return settings;
  }

  private static void runJob(Configuration settings, String folder) throws IOException {
    var job = new JobConf(settings);
    job.addResource(new Path(folder, "job.xml"));
    FileInputFormat.setInputPaths(job, new Path(folder, "in"));
    FileOutputFormat.setOutputPath(job, new Path(folder, "hadoop"));
    var running = new JobClient(job).submitJob(job);
    running.waitForCompletion();
    if (!running.isSuccessful()) throw new IOException("the job in " + folder + " failed");
    try (var counters = new PrintStream(folder + "/counters")) {
      for (var counter : running.getCounters().getGroup("org.apache.hadoop.mapreduce.TaskCounter")) {
        counters.println(counter.getDisplayName() + "=" + counter.getValue());
      }
    }
  }

  private static void listSegments(JobConf job, String codecName, String file) throws IOException {
    var codec = new CompressionCodecFactory(job).getCodecByName(codecName);
    var index = new SpillRecord(new Path(file + ".index"), job);
    DataInputBuffer key = new DataInputBuffer(), value = new DataInputBuffer();
    try (var out = new PrintStream(file + ".tsv")) {
      for (int partition = 0; partition < index.size(); partition++) {
        var entry = index.getIndex(partition);
        var stored = FileSystem.getLocal(job).getRaw().open(new Path(file));
        stored.seek(entry.startOffset);
        var reader = new IFile.Reader<Text, Text>(job, stored, entry.partLength, codec, null);
        while (reader.nextRawKey(key)) {
          var keyDigits = hex(key);
          reader.nextRawValue(value);
          out.println(partition + "\t" + keyDigits + "\t" + hex(value));
        }
        // Closing checks the checksum.
        reader.close();
      }
    }
  }

  private static String hex(DataInputBuffer bytes) {
    return HexFormat.of().formatHex(bytes.getData(), bytes.getPosition(), bytes.getLength());
  }

  public static void main(String[] args) throws IOException {
    var settings = settings();
    Iterator<String> words = Arrays.asList(args).iterator();
    boolean runsJobs = words.next().equals("jobs");
    while (words.hasNext()) {
      if (runsJobs) runJob(settings, words.next());
      else listSegments(new JobConf(settings), words.next(), words.next());
    }
    System.exit(0);
  }
}
