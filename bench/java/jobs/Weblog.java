import java.io.IOException;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;

/** Counts page views by province. */
public final class Weblog extends FileJob {
  public static final class Views extends Mapper<LongWritable, Text, IntWritable, LongWritable> {
    private final IntWritable province = new IntWritable();
    private final LongWritable one = new LongWritable(1);

    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      String[] fields = line.toString().split("\t", -1);
      if (fields.length >= 30 && !fields[1].isBlank()) {
        province.set(Integer.parseInt(fields[23]));
        context.write(province, one);
      }
    }
  }

  @Override
  void configure(Job job) {
    job.setMapperClass(Views.class);
    job.setCombinerClass(LongSumReducer.class);
    job.setReducerClass(LongSumReducer.class);
    job.setOutputKeyClass(IntWritable.class);
    job.setOutputValueClass(LongWritable.class);
  }

  public static void main(String[] args) throws Exception {
    new Weblog().launch(args);
  }
}
