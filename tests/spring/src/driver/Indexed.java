package driver;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.listener.ChannelTopic;
import org.springframework.data.redis.listener.PatternTopic;
import org.springframework.data.redis.listener.RedisMessageListenerContainer;
import org.springframework.session.data.redis.RedisIndexedSessionRepository;

/** The indexed servlet repository with its minute buckets. Its clean-up job does not run. */
class Indexed extends Servlet {
    private static final String MARKS = "driver:marks";

    // One thread where Spring starts one per message, so that a mark comes after all earlier events.
    private final ExecutorService handler = Executors.newSingleThreadExecutor();
    private final Semaphore marks = new Semaphore(0);
    private final RedisMessageListenerContainer listeners = new RedisMessageListenerContainer();

    RedisIndexedSessionRepository repository;
    RedisTemplate<String, Object> template;

    @Override
    @SuppressWarnings("unchecked") // The constructor's type arguments changed in 3.0.
    void open(JsonNode settings) {
        template = configure(settings.get("slow_logout").asBoolean() ? new SlowToDelete() : new RedisTemplate<>());
        repository = new RedisIndexedSessionRepository((RedisTemplate) template);
        repository.setDefaultSerializer(serializer);
        repository.setSaveMode(saveMode);
        repository.setApplicationEventPublisher(this::hear);
        use(repository);

        listeners.setConnectionFactory(connections);
        listeners.setTaskExecutor(handler);
        listeners.setSubscriptionExecutor(task -> new Thread(task).start());
        listeners.addMessageListener(repository, List.of(
                new ChannelTopic(repository.getSessionDeletedChannel()),
                new ChannelTopic(repository.getSessionExpiredChannel()),
                new PatternTopic(repository.getSessionCreatedChannelPrefix() + "*")));
        listeners.addMessageListener((message, pattern) -> marks.release(), new ChannelTopic(MARKS));
        listeners.setMaxSubscriptionRegistrationWaitingTime(60_000);
        listeners.afterPropertiesSet();
        listeners.start();
    }

    @Override
    Set<String> sessionsOf(String user) {
        return repository.findByPrincipalName(user).keySet();
    }

    @Override
    void awaitEvents() {
        template.convertAndSend(MARKS, "");
        marks.acquireUninterruptibly();
    }

    @Override
    void stop() throws Exception {
        awaitEvents();
        listeners.destroy();
        handler.shutdown();
        super.stop();
    }

    /** A logout races the handler of the event that it causes. With this the handler always wins. */
    private final class SlowToDelete extends RedisTemplate<String, Object> {
        @Override
        public Boolean delete(String key) {
            Boolean existed = super.delete(key);
            awaitEvents();
            return existed;
        }
    }
}
