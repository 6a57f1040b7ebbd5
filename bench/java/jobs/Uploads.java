import java.io.IOException;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;

/** Sums the bytes uploaded to each site from each phone prefix. */
public final class Uploads extends FileJob {
  public static final class Calls extends Mapper<LongWritable, Text, SecondarySort.Pair, LongWritable> {
    private final SecondarySort.Pair route = new SecondarySort.Pair();
    private final LongWritable up = new LongWritable();

    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      String[] fields = line.toString().split("\t");
      route.set(fields[3], Integer.parseInt(fields[1], 0, 3, 10));
      up.set(Long.parseLong(fields[4]));
      context.write(route, up);
    }
  }

  @Override
  void configure(Job job) {
    job.setMapperClass(Calls.class);
    job.setCombinerClass(LongSumReducer.class);
    job.setReducerClass(LongSumReducer.class);
    job.setSortComparatorClass(SecondarySort.RawOrder.class);
    job.setOutputKeyClass(SecondarySort.Pair.class);
    job.setOutputValueClass(LongWritable.class);
  }

  public static void main(String[] args) throws Exception {
    new Uploads().launch(args);
  }
}
