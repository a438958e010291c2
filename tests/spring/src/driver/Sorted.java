package driver;

import com.fasterxml.jackson.databind.JsonNode;
import org.springframework.session.data.redis.RedisIndexedSessionRepository;
import org.springframework.session.data.redis.SortedSetRedisSessionExpirationStore;

/** The indexed servlet repository with a sorted set instead of minute buckets. */
final class Sorted extends Indexed {
    @Override
    void open(JsonNode settings) {
        super.open(settings);
        repository.setExpirationStore(
                new SortedSetRedisSessionExpirationStore(template, RedisIndexedSessionRepository.DEFAULT_NAMESPACE));
    }
}
