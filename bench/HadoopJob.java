import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.StringTokenizer;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.TaskInputOutputContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.KeyValueLineRecordReader;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.util.LineReader;

/** Runs locally, or where the class path's settings say: {@code HadoopJob IN OUT sort|sum|words|pipe [MAPPER REDUCER [REDUCES]]}. */
public class HadoopJob {
  public static class Numbers extends Mapper<Text, Text, Text, LongWritable> {
    private final LongWritable number = new LongWritable();

    @Override
    protected void map(Text key, Text value, Context out) throws IOException, InterruptedException {
      number.set(Long.parseLong(value.toString()));
      out.write(key, number);
    }
  }

  public static class Words extends Mapper<Text, Text, Text, LongWritable> {
    private final LongWritable one = new LongWritable(1);
    private final Text word = new Text();

    @Override
    protected void map(Text line, Text none, Context out) throws IOException, InterruptedException {
      for (var words = new StringTokenizer(line.toString()); words.hasMoreTokens(); ) {
        word.set(words.nextToken());
        out.write(word, one);
      }
    }
  }

  public static class PipeMapper extends Mapper<Text, Text, Text, Text> {
    @Override
    public void run(Context context) throws IOException, InterruptedException {
      try (var pipe = new Pipe("pipe.mapper", context)) {
        while (context.nextKeyValue()) pipe.write(context.getCurrentKey(), context.getCurrentValue());
      }
    }
  }

  public static class PipeReducer extends Reducer<Text, Text, Text, Text> {
    @Override
    public void run(Context context) throws IOException, InterruptedException {
      try (var pipe = new Pipe("pipe.reducer", context)) {
        while (context.nextKey()) {
          for (Text value : context.getValues()) pipe.write(context.getCurrentKey(), value);
        }
      }
    }
  }

  /** The data path of Hadoop Streaming: lines go to a command, and a thread collects its lines. */
  static class Pipe implements AutoCloseable {
    private final OutputStream stdin;
    private final FutureTask<Integer> collector;

    Pipe(String property, TaskInputOutputContext<?, ?, Text, Text> out) throws IOException {
      var process = new ProcessBuilder("sh", "-c", out.getConfiguration().get(property)).start();
      stdin = new BufferedOutputStream(process.getOutputStream(), 128 << 10);
      collector = new FutureTask<>(() -> {
        Text line = new Text(), key = new Text(), value = new Text();
        for (var lines = new LineReader(process.getInputStream()); lines.readLine(line) > 0; ) {
          byte[] bytes = line.getBytes();
          int tab = KeyValueLineRecordReader.findSeparator(bytes, 0, line.getLength(), (byte) '\t');
          KeyValueLineRecordReader.setKeyValue(key, value, bytes, line.getLength(), tab);
          out.write(key, value);
        }
        return process.waitFor();
      });
      new Thread(collector).start();
    }

    void write(Text key, Text value) throws IOException {
      stdin.write(key.getBytes(), 0, key.getLength());
      stdin.write('\t');
      stdin.write(value.getBytes(), 0, value.getLength());
      stdin.write('\n');
    }

    @Override
    public void close() throws IOException {
      stdin.close();
      try {
        if (collector.get() != 0) throw new IOException("the command failed");
      } catch (ExecutionException | InterruptedException error) {
        throw new IOException(error);
      }
    }
  }

  public static void main(String[] args) throws Exception {
    var settings = new Configuration();
    settings.set("hadoop.tmp.dir", System.getenv("TMPDIR"));
    settings.set("mapreduce.local.map.tasks.maximum", System.getenv("CORES"));
    settings.set("mapreduce.local.reduce.tasks.maximum", System.getenv("CORES"));
    settings.setInt("fs.local.block.size", 128 << 20);
    settings.setInt("io.file.buffer.size", 128 << 10);
    settings.setInt("mapreduce.task.io.sort.mb", 512);
    settings.setInt("mapreduce.map.memory.mb", 2048);
    settings.setInt("mapreduce.reduce.memory.mb", 4096);
    settings.setInt("mapreduce.task.io.sort.factor", 100);
    settings.setInt("mapreduce.client.completion.pollinterval", 50);

    var job = Job.getInstance(settings);
    job.setJarByClass(HadoopJob.class);
    job.setInputFormatClass(KeyValueTextInputFormat.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    switch (args[2]) {
      case "sort" -> {}
      case "sum", "words" -> {
        job.setMapperClass(args[2].equals("sum") ? Numbers.class : Words.class);
        job.setCombinerClass(LongSumReducer.class);
        job.setReducerClass(LongSumReducer.class);
        job.setOutputValueClass(LongWritable.class);
      }
      case "pipe" -> {
        job.getConfiguration().set("pipe.mapper", args[3]);
        job.getConfiguration().set("pipe.reducer", args[4]);
        job.setMapperClass(PipeMapper.class);
        job.setReducerClass(PipeReducer.class);
        if (args.length > 5) {
          job.setNumReduceTasks(Integer.parseInt(args[5]));
          // Local reducers share one heap.
          long share = Runtime.getRuntime().maxMemory() / job.getNumReduceTasks();
          job.getConfiguration().setLong("mapreduce.reduce.memory.totalbytes", share);
        }
      }
      default -> throw new IllegalArgumentException(args[2]);
    }
    System.exit(job.waitForCompletion(false) ? 0 : 1);
  }
}
