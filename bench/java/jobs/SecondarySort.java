import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparable;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;

/** Orders rows by name, then number. It has a raw comparator, as a tuned Hadoop job would. */
public final class SecondarySort extends FileJob {
  public static final class Pair implements WritableComparable<Pair> {
    private final Text name = new Text();
    private int number;

    void set(String newName, int newNumber) {
      name.set(newName);
      number = newNumber;
    }

    @Override
    public void write(DataOutput out) throws IOException {
      name.write(out);
      out.writeInt(number);
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      name.readFields(in);
      number = in.readInt();
    }

    @Override
    public int compareTo(Pair other) {
      int order = name.compareTo(other.name);
      return order != 0 ? order : Integer.compare(number, other.number);
    }

    @Override
    public boolean equals(Object other) {
      return other instanceof Pair pair && compareTo(pair) == 0;
    }

    /** Of the name alone, so that a name's rows meet in one reducer. */
    @Override
    public int hashCode() {
      return name.toString().hashCode();
    }

    @Override
    public String toString() {
      return name + "\t" + number;
    }
  }

  public static final class RawOrder extends WritableComparator {
    public RawOrder() {
      super(Pair.class);
    }

    @Override
    public int compare(byte[] a, int aStart, int aLength, byte[] b, int bStart, int bLength) {
      int aName = aStart + WritableUtils.decodeVIntSize(a[aStart]);
      int bName = bStart + WritableUtils.decodeVIntSize(b[bStart]);
      int aNumber = aStart + aLength - Integer.BYTES;
      int bNumber = bStart + bLength - Integer.BYTES;
      int order = compareBytes(a, aName, aNumber - aName, b, bName, bNumber - bName);
      return order != 0 ? order : Integer.compare(readInt(a, aNumber), readInt(b, bNumber));
    }
  }

  public static final class Rows extends Mapper<LongWritable, Text, Pair, NullWritable> {
    private final Pair pair = new Pair();

    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      String[] fields = line.toString().split("\t");
      pair.set(fields[0], Integer.parseInt(fields[1]));
      context.write(pair, NullWritable.get());
    }
  }

  @Override
  void configure(Job job) {
    job.setMapperClass(Rows.class);
    job.setSortComparatorClass(RawOrder.class);
    job.setOutputKeyClass(Pair.class);
    job.setOutputValueClass(NullWritable.class);
    job.setNumReduceTasks(2);
  }

  public static void main(String[] args) throws Exception {
    new SecondarySort().launch(args);
  }
}
