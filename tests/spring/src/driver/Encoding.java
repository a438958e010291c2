package driver;

import org.springframework.data.redis.serializer.RedisSerializer;

/** What an application sets as its springSessionDefaultRedisSerializer. */
interface Encoding {
    RedisSerializer<Object> serializer();
}
