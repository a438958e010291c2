"""What a Cluster and Sentinels have in common."""

import contextlib


class Deployment(contextlib.ExitStack):
    """Calls `_form(*self._shape)` on entering `with`, and leaves no node running if that fails."""

    def __enter__(self):
        try:
            self._form(*self._shape)
        except BaseException:
            self.close()
            raise
        return self
