"""How much one peer may ask of this node."""

import trio

from mycel.config.peers import PeersConfig
from mycel.peers.link import MAX_STREAMS

OTHER_REQUESTS_PER_MINUTE = 3000


class Bucket:
    """A token bucket. A rate of 0 means no limit."""

    def __init__(self, per_second: float, burst: float) -> None:
        self.per_second = per_second
        self._burst = self._level = burst
        self._filled = trio.current_time()

    def take(self, amount: float = 1) -> bool:
        """Take `amount` unless the bucket is empty; a large amount leaves it in debt."""
        if self.per_second and self._fill() < 1:
            return False
        self._level -= amount
        return True

    async def pace(self, amount: float) -> None:
        """Take `amount`, and wait until it has been earned."""
        if self.per_second:
            self._level = self._fill() - amount
            await trio.sleep(max(0, -self._level / self.per_second))

    def _fill(self) -> float:
        now = trio.current_time()
        self._level = min(self._burst, self._level + (now - self._filled) * self.per_second)
        self._filled = now
        return self._level


class Allowance:
    """It outlasts connections, so that dialling again earns nothing."""

    def __init__(self, config: PeersConfig) -> None:
        self.streams = trio.CapacityLimiter(MAX_STREAMS)
        self.searching = trio.CapacityLimiter(2)
        self.reading = trio.CapacityLimiter(2)  # bounds the records and ranges held in memory
        self.queries = Bucket(config.rate_limit / 60, config.rate_limit)
        self.requests = Bucket(OTHER_REQUESTS_PER_MINUTE / 60, OTHER_REQUESTS_PER_MINUTE)
        self.sent = Bucket(config.sync_rate, config.sync_rate / 4)
        self.received = Bucket(config.sync_rate, config.sync_rate / 4)
