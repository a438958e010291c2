package driver;

import org.springframework.data.redis.serializer.RedisSerializer;

final class Jdk implements Encoding {
    @Override
    public RedisSerializer<Object> serializer() {
        return RedisSerializer.java();
    }
}
