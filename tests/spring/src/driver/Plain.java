package driver;

import com.fasterxml.jackson.databind.JsonNode;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.session.data.redis.RedisSessionRepository;

final class Plain extends Servlet {
    @Override
    void open(JsonNode settings) {
        var repository = new RedisSessionRepository(configure(new RedisTemplate<>()));
        repository.setSaveMode(saveMode);
        use(repository);
    }
}
