package driver;

import io.lettuce.core.RedisClient;
import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.api.sync.RedisCommands;
import io.lettuce.core.codec.ByteArrayCodec;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.session.FindByIndexNameSessionRepository;
import org.springframework.session.Session;

/**
 * Many visitors at once, on an indexed repository. It fails at the first thing that goes wrong.
 *
 * <p>A session is used by one thread only, so Spring cannot damage it by racing with itself, and
 * whatever goes missing was taken by the cleaner. User names are shared, so that live and dead ids
 * lie in the same sets.
 */
final class Load {
    private static final int THREADS = 32;
    private static final int SESSIONS_PER_THREAD = 16;
    private static final int USERS = 100;
    private static final Duration TIMEOUT = Duration.ofHours(2);
    private static final Duration PATIENCE = Duration.ofSeconds(60);

    /** Names what a live session lacks. It runs before each request, whose save would hide a loss. */
    private static final String FIND_LOSS = """
            local hash, sentinel, index, list, expirations = unpack(KEYS)
            local member, layout, logged_in = ARGV[1], ARGV[2], ARGV[3] == 'true'
            if redis.call('PTTL', hash) < 0 then return 'its hash' end
            if redis.call('PTTL', sentinel) < 0 then return 'its sentinel' end
            if logged_in and redis.call('SISMEMBER', index, member) == 0 then return 'its index entry' end
            if logged_in and layout == 'ReactiveIndexed' and redis.call('EXISTS', list) == 0 then
              return 'its index list'
            end
            if layout ~= 'Indexed' and not redis.call('ZSCORE', expirations, member) then
              return 'its expiration entry'
            end
            """;

    /** Ends a session unheard, as when the application is down or the hash is evicted. */
    private static final String LEAK = """
            local hash, sentinel, index, list, expirations = unpack(KEYS)
            if ARGV[2] == 'true' then redis.call('PERSIST', sentinel) else redis.call('RENAME', sentinel, hash) end
            redis.call('PEXPIRE', hash, 1)
            redis.call('ZADD', expirations, 'XX', 1, ARGV[1])
            """;

    private record Visitor(String id, String user) {}

    private record Expected(String id, String event) {}

    private final Application application;
    private final boolean isReactive;
    private final RedisCommands<byte[], byte[]> redis;
    private final String findLoss;
    private final AtomicLong remaining = new AtomicLong();
    private final Map<String, Long> counts = new ConcurrentHashMap<>();
    private final Set<String> mayBeUnheard = ConcurrentHashMap.newKeySet();

    Load(Application application) {
        this.application = application;
        isReactive = application instanceof WebFlux;
        redis = ((RedisClient) application.connections.getNativeClient()).connect(ByteArrayCodec.INSTANCE).sync();
        findLoss = redis.scriptLoad(FIND_LOSS);
    }

    /** Makes that many requests. Returns their counts, the sessions left and any events without a cause. */
    Map<String, Object> run(long operations, long seed) throws Exception {
        remaining.set(operations);
        var workers = new ArrayList<Worker>();
        while (workers.size() < THREADS) {
            workers.add(new Worker(new Random(seed * THREADS + workers.size())));
        }
        var pool = Executors.newFixedThreadPool(THREADS);
        var live = new ArrayList<Visitor>();
        try {
            for (var result : pool.invokeAll(workers)) {
                live.addAll(result.get());
            }
        } finally {
            pool.shutdown();
        }
        application.awaitEvents();
        var unexpected = new HashMap<>(application.events);
        mayBeUnheard.forEach(id -> unexpected.remove(id, List.of("Deleted")));
        return Map.of("counts", counts, "live", live, "unexpected_events", unexpected);
    }

    private final class Worker implements Callable<List<Visitor>> {
        private final Random random;
        private final List<Visitor> visitors = new ArrayList<>();
        private final Queue<Expected> expected = new ArrayDeque<>();

        Worker(Random random) {
            this.random = random;
        }

        @Override
        public List<Visitor> call() throws InterruptedException {
            try {
                while (remaining.getAndDecrement() > 0) {
                    counts.merge(request(), 1L, Long::sum);
                    settleEvents(SESSIONS_PER_THREAD);
                    if (visitors.size() == SESSIONS_PER_THREAD) {
                        counts.merge(abandon(pick()), 1L, Long::sum);
                    }
                }
                settleEvents(0);
                visitors.forEach(Load.this::checkIsWhole);
                return visitors;
            } finally {
                remaining.set(0);
            }
        }

        private String request() {
            int dice = random.nextInt(100);
            if (dice < 10 || visitors.isEmpty()) {
                String id = application.visit(null, TIMEOUT, 0);
                visitors.add(new Visitor(id, null));
                expected.add(new Expected(id, "Created"));
                return "visits";
            }
            Visitor visitor = pick();
            if (dice < 14) {
                application.logout(visitor.id);
                if (isReactive) {
                    // This logout deletes the hash that its own handler needs, so it may go unheard.
                    mayBeUnheard.add(visitor.id);
                } else {
                    expected.add(new Expected(visitor.id, "Deleted"));
                }
                return "logouts";
            }
            Session session = application.resume(visitor.id);
            check(Objects.equals(Application.userOf(session), visitor.user), visitor.id, "has another user");
            if (visitor.user == null && dice < 50) {
                String user = "user" + random.nextInt(USERS);
                visitors.add(new Visitor(application.login(session, user), user));
                return "logins";
            }
            boolean changesId = dice < 20;
            if (changesId) {
                session.changeSessionId();
            }
            application.save(session);
            visitors.add(new Visitor(session.getId(), visitor.user));
            return changesId ? "id_changes" : "touches";
        }

        private String abandon(Visitor visitor) {
            int dice = random.nextInt(3);
            if (dice > 0) {
                redis.eval(LEAK, ScriptOutputType.VALUE, keysOf(visitor), memberOf(visitor), bytes(dice == 1));
                return "leaks";
            }
            // Not PEXPIRE, which turns into a DEL if the millisecond ends while it runs.
            redis.psetex(key("sessions:expires:" + visitor.id), 1, new byte[0]);
            expected.add(new Expected(visitor.id, "Expired"));
            return "timeouts";
        }

        private Visitor pick() {
            Visitor visitor = visitors.remove(random.nextInt(visitors.size()));
            checkIsWhole(visitor);
            return visitor;
        }

        /** Crosses off the oldest expected events, so that the application's list ends up empty. */
        private void settleEvents(int leave) throws InterruptedException {
            while (expected.size() > leave) {
                Expected next = expected.remove();
                crossOff(next);
                if (!next.event.equals("Created")) {
                    redis.pexpire(key("sessions:" + next.id), 1); // Cuts its five minutes of grace short.
                }
            }
        }
    }

    private void crossOff(Expected next) throws InterruptedException {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (!application.events.getOrDefault(next.id, List.of()).contains(next.event)) {
            check(System.nanoTime() < deadline, next.id, "never had its event " + next.event);
            redis.exists(key("sessions:expires:" + next.id)); // Redis notices an expiry when asked.
            Thread.sleep(2);
        }
        application.events.compute(next.id, (id, heard) -> {
            var rest = new ArrayList<>(heard);
            rest.remove(next.event);
            return rest.isEmpty() ? null : rest;
        });
    }

    private void checkIsWhole(Visitor visitor) {
        byte[] loss = redis.evalsha(findLoss, ScriptOutputType.VALUE, keysOf(visitor), memberOf(visitor),
                bytes(application.getClass().getSimpleName()), bytes(visitor.user != null));
        if (loss != null) {
            throw new IllegalStateException(visitor + " lost " + new String(loss, StandardCharsets.UTF_8));
        }
    }

    private byte[][] keysOf(Visitor visitor) {
        String index = isReactive ? "sessions:index:PRINCIPAL_NAME_INDEX_NAME"
                                  : "index:" + FindByIndexNameSessionRepository.PRINCIPAL_NAME_INDEX_NAME;
        return new byte[][] {key("sessions:" + visitor.id), key("sessions:expires:" + visitor.id),
                key(index + ":" + visitor.user), key("sessions:" + visitor.id + ":idx"), key("sessions:expirations")};
    }

    private byte[] memberOf(Visitor visitor) {
        return application.serializer.serialize(visitor.id);
    }

    private static byte[] key(String name) {
        return bytes(Application.PREFIX + name);
    }

    private static byte[] bytes(Object value) {
        return value.toString().getBytes(StandardCharsets.UTF_8);
    }

    private static void check(boolean holds, String id, String otherwise) {
        if (!holds) {
            throw new IllegalStateException("session " + id + " " + otherwise);
        }
    }
}
