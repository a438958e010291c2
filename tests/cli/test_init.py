"""`init` turns a Spring Boot application's settings into ours."""

import pytest
import yaml

PROFILES = """\
spring:
  data.redis.host: laptop
  profiles.group.live: [prod, eu]
---
spring:
  config.activate.on-profile: prod
  data:
    redis:
      host: prod-db
"""


@pytest.fixture
def init(springclean, tmp_path):
    """Returns what is printed, after checking that it loads and gives no password away."""

    def init(content, *arguments, name="application.yml", expect=0, env=None):
        (tmp_path / name).write_bytes(content.encode())
        result = springclean("init", name, *arguments, expect=expect, env=env)
        assert "hunter2" not in result.stdout + result.stderr
        if expect == 0:
            (tmp_path / "ours.yaml").write_text(result.stdout)
            springclean("check-config", "-c", "ours.yaml")
        else:
            assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
        return result

    return init


def settings(result):
    return yaml.safe_load(result.stdout)


@pytest.mark.parametrize(
    ("redis", "session"),
    [
        ("spring.redis", "spring.session.redis"),
        ("spring.data.redis", "spring.session.redis"),
        ("spring.data.redis", "spring.session.data.redis"),
    ],
    ids=["boot2", "boot3", "boot4"],
)
@pytest.mark.parametrize(("name", "sign"), [("application.yml", ": "), ("APP.PROPERTIES", "=")])
def test_each_generation_of_boot_is_read(init, redis, session, name, sign):
    values = {"host": "db", "port": 7000, "database": 2, "username": "ann", "password": "hunter2"}
    lines = [f"{redis}.{key}{sign}{value}" for key, value in values.items()]
    result = init("\r\n".join([*lines, f"{session}.namespace{sign}shop:session"]), name=name)
    assert settings(result) == {
        "redis": {"url": "redis://db:7000/2", "username": "ann"},
        "namespaces": ["shop:session"],
    }
    assert "#password_file: " in result.stdout
    assert "password is not copied" in result.stderr


@pytest.mark.parametrize(
    ("redis", "url"),
    [
        ("{host: db, ssl: true}", "rediss://db:6379"),
        ("{host: db, ssl: {enabled: true}}", "rediss://db:6379"),
        ("{host: db, ssl: {bundle: mine}}", "rediss://db:6379"),
        ("{host: db, ssl: {bundle: mine, enabled: false}}", "redis://db:6379"),
        ("{host: '::1'}", "redis://[::1]:6379"),
        ("{host: other, url: 'rediss://hunter2@db:1?timeout=2s'}", "rediss://db:1"),
        ("{url: 'redis://:%hunter2@/#${@db'}", "redis://db:6379"),
        ("{url: 'redis://:${UNSET_PASSWORD}@db/3', database: 3}", "redis://db:6379/3"),
        ("{host: other, cluster: {nodes: [a:1, b:2]}}", ["redis://a:1", "redis://b:2"]),
        ("{database: 1, cluster: {nodes: 'a:1, b:2'}}", ["redis://a:1", "redis://b:2"]),
        ("{masterreplica: {nodes: [a:1, b:2]}}", "redis://a:1"),
        (
            "{database: 1, sentinel: {master: m, nodes: [a:1, b:2], password: hunter2}}",
            "redis-sentinel://a:1,b:2/1#m",
        ),
    ],
)
def test_each_kind_of_connection_becomes_a_url(init, redis, url):
    assert settings(init(f"spring.data.redis: {redis}")) == {
        "redis": {"url": url},
        "namespaces": ["spring:session"],
    }


def test_a_database_that_depends_on_boots_version_gives_both(init):
    assert settings(init("spring.data.redis.url: redis://db/3"))["databases"] == [0, 3]
    assert settings(init("spring.redis.url: redis://db/3"))["redis"]["url"] == "redis://db:6379"


@pytest.mark.parametrize("namespace", ["{shop}", "shop:", "会话", "a #b"])
def test_a_namespace_is_kept_as_it_is(init, namespace):
    result = init(f"spring.session.redis.namespace={namespace} ", name="application.properties")
    assert settings(result)["namespaces"] == [namespace]


def test_placeholders_take_the_environment_before_their_default(init):
    text = "spring.data.redis:\n  host: ${SHOP_HOST:db}\n  port: ${shop.port}\nshop.port: 1"
    assert settings(init(text))["redis"]["url"] == "redis://db:1"
    environment = {"SHOP_HOST": "other", "SHOP_PORT": 2}
    assert settings(init(text, env=environment))["redis"]["url"] == "redis://other:2"


def test_a_password_from_the_environment_is_not_printed(init):
    result = init("spring.data.redis.url: ${SHOP}", env={"SHOP": "rediss://ann:hunter2@db:1"})
    assert settings(result)["redis"] == {"url": "rediss://db:1", "username": "ann"}


@pytest.mark.parametrize(
    ("lead", "arguments", "environment", "url"),
    [
        ("", [], {}, "redis://laptop:6379"),
        ("", ["--profile", "prod"], {}, "redis://prod-db:6379"),
        ("", ["--profile", "live"], {}, "redis://prod-db:7000"),
        ("", [], {"SPRING_PROFILES_ACTIVE": "eu"}, "redis://laptop:7000"),
        ("spring.profiles.active: prod\n", [], {}, "redis://prod-db:6379"),
        ("spring.profiles.active: prod\n", ["--profile", "eu"], {}, "redis://laptop:7000"),
    ],
)
def test_profiles_choose_documents_and_files(init, tmp_path, lead, arguments, environment, url):
    (tmp_path / "application-eu.properties").write_text("spring.data.redis.port=7000")
    assert settings(init(lead + PROFILES, *arguments, env=environment))["redis"]["url"] == url


def test_profiles_that_were_not_chosen_are_named(init):
    assert "another profile: prod" in init(PROFILES).stderr


def test_a_mistyped_profile_is_refused(init):
    assert "'prdo'" in init(PROFILES, "--profile", "prdo", expect=64).stderr


def test_a_file_without_redis_settings_says_so(init):
    assert "no Redis connection is set" in init("server.port: 8080").stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("spring.data.redis.host: ${UNSET_HOST}", "${UNSET_HOST} has no value"),
        ("spring.data.redis.host: ann:hunter2@db", "expected a host name"),
        ("spring.data.redis: {host:\u00a0db}", "no-break space"),
        ("spring.data.redis.port: many", "whole number"),
        ("spring.data.redis.url: hunter2", "bad URL"),
        ("spring.data.redis.cluster.nodes: a", "host:port"),
        ("spring.data.redis.sentinel.nodes: a:1", "sentinel.master"),
        ("spring.profiles.active: ${UNSET_PROFILE}", "--profile"),
        ("spring.data.redis.password: *hunter2", "quotes"),
    ],
)
def test_what_cannot_be_translated_is_refused_with_its_line(init, line, words):
    message = init(f"server.port: 1\n{line}", expect=78).stderr
    assert "application.yml:2: " in message
    assert words in message


@pytest.mark.parametrize("entry", ['port="6380"', "host='db'", 'ssl="true"', 'url="redis://db"'])
def test_quotes_in_a_properties_file_are_named_as_the_cause(init, entry):
    result = init(f"spring.data.redis.{entry}", name="application.properties", expect=78)
    assert "the quotes are part of the value" in result.stderr
