"""Random requests of a Spring application, advanced one Redis command at a time.

Every request that springclean's promise covers ends within half of `settle`. A *straggler* does
not: its save lands at the worst moment, right beside the removal of its index entry.
"""

import time
import uuid

import redis

from model.repositories import repositories

USERS = ["alice", "bob", "zoë", "a:b"]


class Request:
    def __init__(self, commands, sessions):
        self.started = time.monotonic()
        self.sessions = sessions
        self.is_held = False
        self._commands = commands
        self.next_command = next(commands, None)

    def step(self, client):
        try:
            client.execute_command(*self.next_command)
        except redis.ResponseError as error:
            if "no such key" not in str(error):
                raise
        self.next_command = next(self._commands, None)

    def finish(self, client):
        while self.next_command:
            self.step(client)


class Traffic:
    def __init__(self, client, random, settle_s):
        self.stragglers = {}  # by the id whose hash they will write
        self._client = client
        self._random = random
        self._longest_request_s = settle_s / 2
        self._repositories = repositories(client)
        self._sessions = []  # (repository, session)
        self._requests = []

    def is_working_on(self, id):
        return any(session.id == id for request in self._requests for session in request.sessions)

    def finish_overdue(self):
        """Called before each of the daemon's commands, this bounds a request whatever the load."""
        now = time.monotonic()
        for request in self._requests:
            if now - request.started >= self._longest_request_s:
                request.finish(self._client)
        self._requests = [request for request in self._requests if request.next_command]

    def finish_all(self):
        while self._requests:
            self._requests.pop().finish(self._client)

    def step(self):
        """Runs the next command of some request, which may then stall while it has no hash."""
        if running := [r for r in self._requests if r.next_command and not r.is_held]:
            request = self._random.choice(running)
            request.step(self._client)
            if not self._client.exists(request.sessions[-1].hash):
                request.is_held = self._random.random() < 0.3

    def start_something(self):
        actions = {
            self._visit: 5,
            self._touch: 2,
            self._change_id: 2,
            self._logout: 1,
            self._time_out: 1,
            self._vanish: 1,
            self._parallel_requests: 2,
            self._lose_hash_during_request: 3,
        }
        (action,) = self._random.choices(list(actions), list(actions.values()))
        # Like Spring, a request starts by loading its session, and fails on a partial one.
        self._sessions = [s for s in self._sessions if self._is_whole_or_unborn(s[1])]
        loadable = [s for s in self._sessions if self._client.hexists(s[1].hash, "creationTime")]
        if action == self._visit or not loadable:
            self._visit()
        else:
            action(*self._random.choice(loadable))

    def start_straggler(self):
        repository = self._random.choice(self._repositories)
        session = self._new_session(repository, self._random.choice(USERS))
        Request(repository.save(session, is_new=True, is_login=True), []).finish(self._client)
        self._expire(session.hash)
        if self._random.random() < 0.5:
            commands = repository.save(session)
        else:
            old, session = session, self._new_session(repository, session.user)
            commands = repository.change_id(old, session)
        request = Request(commands, [session])
        while request.next_command[0] != "HMSET":
            request.step(self._client)
        self.stragglers[session.id] = request

    def leak_every_kind(self):
        for repository in self._repositories:
            repository.store.leak()

    def land_straggler(self, id):
        self.stragglers.pop(id).finish(self._client)

    def _is_whole_or_unborn(self, session):
        return self.is_working_on(session.id) or self._client.hexists(session.hash, "creationTime")

    def _new_session(self, repository, user):
        id = uuid.UUID(int=self._random.getrandbits(128), version=4)
        return repository.names(str(id), user)

    def _start(self, commands, *sessions):
        self._requests.append(Request(commands, sessions))

    def _visit(self):
        repository = self._random.choice(self._repositories)
        session = self._new_session(repository, self._random.choice([None, *USERS]))
        self._sessions.append((repository, session))
        self._start(repository.save(session, is_new=True, is_login=bool(session.user)), session)

    def _touch(self, repository, session):
        self._start(repository.save(session), session)

    def _change_id(self, repository, old):
        new = self._new_session(repository, old.user or self._random.choice(USERS))
        self._sessions.append((repository, new))
        self._start(repository.change_id(old, new), old, new)

    def _logout(self, repository, session):
        self._start(repository.logout(session), session)

    def _time_out(self, repository, session):
        self._expire(session.sentinel)
        self._start(repository.hear_end(session), session)

    def _vanish(self, _, session):
        """A timeout that nobody hears, or an eviction, which leaves the sentinel too."""
        if self._random.random() < 0.5:
            self._expire(session.sentinel)
        self._expire(session.hash)

    def _parallel_requests(self, repository, session):
        self._change_id(repository, session)
        self._random.choice([self._touch, self._change_id])(repository, session)

    def _lose_hash_during_request(self, repository, session):
        self._random.choice([self._touch, self._change_id])(repository, session)
        self._requests[-1].is_held = self._random.random() < 0.5
        self._expire(session.hash)

    def _expire(self, key):
        self._client.pexpire(key, 1)
        while self._client.exists(key):
            time.sleep(0.001)
