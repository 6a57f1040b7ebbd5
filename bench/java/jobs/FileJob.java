import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** A Hadoop job over text files: {@code [-D key=value]... INPUT OUTPUT}. */
abstract class FileJob extends Configured implements Tool {
  abstract void configure(Job job);

  @Override
  public int run(String[] args) throws Exception {
    Job job = Job.getInstance(getConf());
    configure(job);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    return job.waitForCompletion(false) ? 0 : 1;
  }

  void launch(String[] args) throws Exception {
    System.exit(ToolRunner.run(this, args));
  }
}
