package driver;

import com.fasterxml.jackson.databind.JsonNode;
import org.springframework.session.data.redis.ReactiveRedisSessionRepository;

final class Reactive extends WebFlux {
    @Override
    void open(JsonNode settings) {
        var repository = new ReactiveRedisSessionRepository(template());
        repository.setSaveMode(saveMode);
        use(repository);
    }
}
