package driver;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.Set;
import org.springframework.data.redis.core.ReactiveStringRedisTemplate;
import org.springframework.session.data.redis.ReactiveRedisIndexedSessionRepository;

final class ReactiveIndexed extends WebFlux {
    private ReactiveRedisIndexedSessionRepository repository;

    @Override
    void open(JsonNode settings) throws Exception {
        repository = new ReactiveRedisIndexedSessionRepository(template(), new ReactiveStringRedisTemplate(connections));
        repository.setSaveMode(saveMode);
        repository.setEventPublisher(this::hear);
        repository.afterPropertiesSet();
        use(repository);
    }

    @Override
    Set<String> sessionsOf(String user) {
        return repository.findByPrincipalName(user).block().keySet();
    }

    @Override
    void stop() throws Exception {
        repository.destroy();
        super.stop();
    }
}
