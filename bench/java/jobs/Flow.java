import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.List;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.Reducer;

/** Sums each phone's traffic, in a part file for each prefix. */
public final class Flow extends FileJob {
  private static final List<String> PREFIXES = List.of("136", "137", "138", "139");

  public static final class Traffic implements Writable {
    private long up;
    private long down;

    @Override
    public void write(DataOutput out) throws IOException {
      out.writeLong(up);
      out.writeLong(down);
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      up = in.readLong();
      down = in.readLong();
    }

    @Override
    public String toString() {
      return up + "\t" + down + "\t" + (up + down);
    }
  }

  public static final class Calls extends Mapper<LongWritable, Text, Text, Traffic> {
    private final Text phone = new Text();
    private final Traffic traffic = new Traffic();

    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      String[] fields = line.toString().split("\t");
      phone.set(fields[1]);
      traffic.up = Long.parseLong(fields[fields.length - 3]);
      traffic.down = Long.parseLong(fields[fields.length - 2]);
      context.write(phone, traffic);
    }
  }

  public static final class Sums extends Reducer<Text, Traffic, Text, Traffic> {
    @Override
    protected void reduce(Text phone, Iterable<Traffic> calls, Context context) throws IOException, InterruptedException {
      Traffic sum = new Traffic();
      for (Traffic call : calls) {
        sum.up += call.up;
        sum.down += call.down;
      }
      context.write(phone, sum);
    }
  }

  public static final class ByPrefix extends Partitioner<Text, Traffic> {
    @Override
    public int getPartition(Text phone, Traffic traffic, int parts) {
      int known = PREFIXES.indexOf(phone.toString().substring(0, 3));
      return known >= 0 ? known : PREFIXES.size();
    }
  }

  @Override
  void configure(Job job) {
    job.setMapperClass(Calls.class);
    job.setCombinerClass(Sums.class);
    job.setReducerClass(Sums.class);
    job.setPartitionerClass(ByPrefix.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Traffic.class);
    job.setNumReduceTasks(PREFIXES.size() + 1);
  }

  public static void main(String[] args) throws Exception {
    new Flow().launch(args);
  }
}
