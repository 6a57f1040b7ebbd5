import com.google.gson.Gson;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;

/** Prints how each JUnit test ended, as a line of JSON. */
final class OutcomePrinter implements TestExecutionListener {
  private final PrintStream out;

  OutcomePrinter(PrintStream out) {
    this.out = out;
  }

  @Override
  public void executionSkipped(TestIdentifier test, String reason) {
    print(test, "skipped", reason);
  }

  @Override
  public void executionFinished(TestIdentifier test, TestExecutionResult result) {
    String status = switch (result.getStatus()) {
      case SUCCESSFUL -> "passed";
      case ABORTED -> "skipped";
      case FAILED -> "failed";
    };
    // A class that fails in its set-up reports no test, so it must be reported itself.
    if (test.isTest() || !status.equals("passed")) {
      print(test, status, result.getThrowable().map(OutcomePrinter::explain).orElse(""));
    }
  }

  private static String explain(Throwable thrown) {
    String frames = Arrays.stream(thrown.getStackTrace())
        .filter(frame -> frame.getClassName().contains("Contract"))
        .limit(2)
        .map(frame -> "\n    at " + frame.getFileName() + ":" + frame.getLineNumber())
        .collect(Collectors.joining());
    return thrown.toString().lines().limit(4).collect(Collectors.joining("\n    ")) + frames;
  }

  private void print(TestIdentifier test, String status, String detail) {
    String name = test.getSource().orElse(null) instanceof MethodSource method
        ? method.getJavaClass().getSimpleName() + "." + method.getMethodName()
        : test.getDisplayName();
    out.println(new Gson().toJson(Map.of("case", name, "status", status, "detail", detail)));
  }
}
