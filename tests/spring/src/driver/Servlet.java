package driver;

import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.serializer.RedisSerializer;
import org.springframework.session.Session;
import org.springframework.session.SessionRepository;

/** An application on a blocking repository. */
abstract class Servlet extends Application {
    private SessionRepository<Session> repository;

    @SuppressWarnings("unchecked")
    final void use(SessionRepository<?> repository) {
        this.repository = (SessionRepository<Session>) repository;
    }

    final RedisTemplate<String, Object> configure(RedisTemplate<String, Object> template) {
        template.setKeySerializer(RedisSerializer.string());
        template.setHashKeySerializer(RedisSerializer.string());
        template.setDefaultSerializer(serializer);
        template.setConnectionFactory(connections);
        template.afterPropertiesSet();
        return template;
    }

    @Override
    final Session create() {
        return repository.createSession();
    }

    @Override
    final Session find(String id) {
        return repository.findById(id);
    }

    @Override
    final void save(Session session) {
        repository.save(session);
    }

    @Override
    final void logout(String id) {
        repository.deleteById(id);
    }
}
