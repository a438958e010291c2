package driver;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogManager;
import java.util.logging.LogRecord;
import java.util.logging.Logger;

/** Answers each line of JSON on stdin with one on stdout, so that one JVM serves many tests. */
public final class Driver {
    private final List<String> warnings = new CopyOnWriteArrayList<>();
    private Application application;

    public static void main(String[] arguments) throws Exception {
        var driver = new Driver();
        driver.collectWarnings();
        var json = new ObjectMapper();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null;) {
            System.out.writeBytes(json.writeValueAsBytes(driver.answer(json.readTree(line))));
            System.out.println();
        }
        System.exit(0);
    }

    /** Makes a class of this package by name, since not every release can compile them all. */
    static <T> T create(String name, Class<T> type) throws ReflectiveOperationException {
        return type.cast(Class.forName("driver." + name).getDeclaredConstructor().newInstance());
    }

    private Map<String, Object> answer(JsonNode request) {
        try {
            return Collections.singletonMap("result", perform(request));
        } catch (Exception failure) {
            var trace = new StringWriter();
            failure.printStackTrace(new PrintWriter(trace));
            return Map.of("error", trace.toString());
        }
    }

    private Object perform(JsonNode request) throws Exception {
        String id = request.path("id").textValue();
        String user = request.path("user").textValue();
        switch (request.get("do").asText()) {
            case "start" -> {
                warnings.clear();
                application = create(request.get("repository").asText(), Application.class);
                application.start(request);
            }
            case "stop" -> application.stop();
            case "visit" -> {
                return application.visit(user, Duration.ofSeconds(request.get("timeout").asInt()),
                        request.get("payload").asInt());
            }
            case "login" -> {
                return application.login(application.resume(id), user);
            }
            case "logout" -> application.logout(id);
            case "user" -> {
                return Application.userOf(application.resume(id));
            }
            case "sessions" -> {
                return application.sessionsOf(user);
            }
            case "events" -> {
                application.awaitEvents();
                return application.events;
            }
            case "warnings" -> {
                application.awaitEvents();
                return warnings;
            }
            case "load" -> {
                return new Load(application).run(request.get("operations").asLong(), request.get("seed").asLong());
            }
            default -> throw new IllegalArgumentException("unknown request: " + request);
        }
        return null;
    }

    /** Spring, Lettuce and Reactor all end up logging through java.util.logging. */
    private void collectWarnings() {
        LogManager.getLogManager().reset();
        Logger root = Logger.getLogger("");
        root.setLevel(Level.WARNING);
        root.addHandler(new Handler() {
            @Override
            public void publish(LogRecord entry) {
                warnings.add(entry.getLoggerName() + ": " + entry.getMessage() + ", caused by " + entry.getThrown());
            }

            @Override
            public void flush() {}

            @Override
            public void close() {}
        });
    }
}
