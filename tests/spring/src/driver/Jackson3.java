package driver;

import org.springframework.data.redis.serializer.GenericJacksonJsonRedisSerializer;
import org.springframework.data.redis.serializer.RedisSerializer;
import org.springframework.security.jackson.SecurityJacksonModules;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.jsontype.BasicPolymorphicTypeValidator;

final class Jackson3 implements Encoding {
    @Override
    public RedisSerializer<Object> serializer() {
        var allowed = BasicPolymorphicTypeValidator.builder().allowIfSubType("java.");
        var modules = SecurityJacksonModules.getModules(getClass().getClassLoader(), allowed);
        return new GenericJacksonJsonRedisSerializer(JsonMapper.builder().addModules(modules).build());
    }
}
