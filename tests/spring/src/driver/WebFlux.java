package driver;

import org.springframework.data.redis.core.ReactiveRedisTemplate;
import org.springframework.data.redis.serializer.RedisSerializationContext;
import org.springframework.data.redis.serializer.RedisSerializer;
import org.springframework.session.ReactiveSessionRepository;
import org.springframework.session.Session;

/** An application on a reactive repository. */
abstract class WebFlux extends Application {
    private ReactiveSessionRepository<Session> repository;

    @SuppressWarnings("unchecked")
    final void use(ReactiveSessionRepository<?> repository) {
        this.repository = (ReactiveSessionRepository<Session>) repository;
    }

    final ReactiveRedisTemplate<String, Object> template() {
        return new ReactiveRedisTemplate<>(connections,
                RedisSerializationContext.<String, Object>newSerializationContext(serializer)
                        .key(RedisSerializer.string())
                        .hashKey(RedisSerializer.string())
                        .build());
    }

    @Override
    final Session create() {
        return repository.createSession().block();
    }

    @Override
    final Session find(String id) {
        return repository.findById(id).block();
    }

    @Override
    final void save(Session session) {
        repository.save(session).block();
    }

    @Override
    final void logout(String id) {
        repository.deleteById(id).block();
    }
}
