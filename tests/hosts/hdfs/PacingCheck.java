import io.tidegate.Log;
import io.tidegate.Pace;
import io.tidegate.Pacing;
import io.tidegate.Readings;
import io.tidegate.RecordFile;
import io.tidegate.Tidegate;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;

/** A bare host for test_pacing.py. It answers each line with the limit that it would then apply. */
public final class PacingCheck {
    private PacingCheck() {}

    public static void main(String[] arguments) throws Exception {
        Log quiet = (level, line) -> {};
        Tidegate tidegate = null;
        Pacing pacing = null;
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = lines.readLine()) != null;) {
            String answer = "{}";
            if (line.startsWith("start ")) {
                if (tidegate != null) {
                    tidegate.close();
                }
                Path folder = Path.of(line.substring("start ".length()));
                tidegate = Tidegate.open(folder.resolve("tidegate.conf").toString(), 0, quiet);
                pacing = new Pacing(tidegate, "m", new RecordFile(folder.resolve("limit")), quiet);
            } else if (line.startsWith("tick ")) {
                Readings readings = new Readings();
                readings.signal = Double.parseDouble(line.substring("tick ".length()));
                pacing.tick(readings);
            } else {
                answer = pacing.request(line).toString();
            }
            Pace pace = pacing.pace();
            System.out.println("[" + (pace == null ? null : pace.limit) + "," + answer + "]");
        }
    }
}
