"""The same job for springclean on any topology: live sessions to keep, and leaks among them."""

from .observe import snapshot
from .store import KINDS, Store


class Litter:
    """Writes the live sessions. `deployment` is a Node, a Cluster or Sentinels."""

    def __init__(self, deployment, live=30):
        self._deployment = deployment
        self.live = []
        for layout in ("indexed", "reactive"):
            store = Store(deployment.client, layout=layout)
            with store.batch():
                self.live += [store.live(_user(number)) for number in range(live // 2)]
        self.leaks = []
        self._expected = self._held()

    @property
    def store(self):
        return Store(self._deployment.client)

    def _held(self):
        return snapshot(*self._deployment.primaries)

    def drop(self, count=30):
        """Leaks every kind of reference, and returns what a sweep should count as removed."""
        store = self.store
        with store.batch():
            self.leaks += [store.leak(_user(number), kinds=KINDS) for number in range(count)]
        return dict.fromkeys(KINDS, count)

    def is_gone(self):
        """All the leaks are gone, and nothing else has changed."""
        return self._held() == self._expected

    def assert_gone(self):
        assert self._held() == self._expected

    def assert_live_sessions_are_whole(self):
        held = self._held()
        for key, entry in self._expected.items():
            if entry.type in ("set", "zset"):
                assert set(entry.value) <= set(held[key].value)
            else:
                assert held[key] == entry


def session_on(cluster, hash_node, index_node=None):
    """The names of a session whose hash and index set belong on these nodes."""
    store = Store(cluster.client)
    while True:
        session = store.names(user=store.new_id()[:8])
        owners = cluster.owner(session.hash), cluster.owner(session.index)
        if owners == (hash_node, index_node or owners[1]):
            return session


def _user(number):
    return f"user{number % 12}"
