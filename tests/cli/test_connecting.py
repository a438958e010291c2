"""How a command gets in, and what it says when it cannot."""

import pytest

from support import Store, counts, free_port, restored

PASSWORD = "hunter2 p@ss/#é"


@pytest.fixture
def locked(start_server):
    """A server with a password and one orphan sentinel."""
    server = start_server(password=PASSWORD, unix_socket=True)
    Store(server.client).leak(kinds=["sentinels"])
    return server


def cleans(springclean, url, **options):
    return counts(springclean.sweep(url, **options)) == {"sentinels": 1}


def test_an_unreachable_server_is_named_in_one_line(springclean):
    address = f"127.0.0.1:{free_port()}"
    result = springclean("sweep", f"redis://:hunter2@{address}", "--json", expect=69)
    (message,) = result.stderr.splitlines()
    assert address in message
    assert "hunter2" not in message
    assert result.stdout == ""


@pytest.mark.parametrize("secret", ["", ":hunter3@", "nobody:hunter3@"])
def test_a_wrong_or_missing_password_is_denied_in_one_line(springclean, locked, secret):
    with restored(locked):
        result = springclean("sweep", f"redis://{secret}{locked.address}", expect=77)
    (message,) = result.stderr.splitlines()
    assert locked.address in message
    assert "hunter" not in message


def test_the_password_in_the_url_comes_first(springclean, locked, tmp_path):
    (tmp_path / "secret").write_text("wrong")
    config = {"redis": {"password_file": "secret"}}
    assert cleans(springclean, locked.url, config=config, env={"REDISCLI_AUTH": "wrong"})


@pytest.mark.parametrize("form", ["{}", "{}\n", "\ufeff{}\r\n"])
def test_the_password_file_comes_before_the_environment(springclean, locked, tmp_path, form):
    (tmp_path / "secret").write_bytes(form.format(PASSWORD).encode())
    options = {"config": {"redis": {"password_file": "secret"}}, "env": {"REDISCLI_AUTH": "wrong"}}
    assert cleans(springclean, f"redis://{locked.address}", **options)


def test_the_environment_gives_the_password_for_a_unix_socket(springclean, locked):
    assert cleans(springclean, f"unix://{locked.socket_path}", env={"REDISCLI_AUTH": PASSWORD})


def test_the_user_may_come_from_the_file(springclean, locked):
    locked.add_user("ann", "hers", "~* +@all")
    options = {"config": {"redis": {"username": "ann"}}, "env": {"REDISCLI_AUTH": "hers"}}
    assert cleans(springclean, f"redis://{locked.address}", **options)


def test_a_missing_password_file_is_bad_configuration(springclean, locked):
    config = {"redis": {"password_file": "absent"}}
    result = springclean.command("sweep", f"redis://{locked.address}", config=config, expect=78)
    assert "absent: No such file" in result.stderr


def test_a_server_that_turns_us_away_at_once_is_quoted(springclean, server):
    server.client.config_set("maxclients", 1)
    # Its words may arrive before we know that we are connected, or after.
    for _ in range(5):
        assert "max number of clients" in springclean.command("sweep", server, expect=69).stderr
