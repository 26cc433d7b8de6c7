"""A key-value cache that is written in place.

The stock one copies itself whole at each token, which on a CPU takes longer than attending to it.
"""

from typing import Any

import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer


class RoomyLayer(DynamicLayer):
    keys: Any
    values: Any

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity
        self._rooms: list[Any] = []

    def update(self, keys: Any, values: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if not self._rooms:
            self.lazy_initialization(keys, values)
            self._rooms = [self._room(states, len(states)) for states in (keys, values)]
        start = self.get_seq_length()
        end = start + keys.shape[2]
        for room, states in zip(self._rooms, (keys, values), strict=True):
            room[:, :, start:end] = states
        self.keys, self.values = (room[:, :, :end] for room in self._rooms)
        return self.keys, self.values

    def reorder_cache(self, rows: Any) -> None:
        """Rows that keep their place are not copied."""
        length = self.get_seq_length()
        places = torch.arange(len(rows))
        if len(rows) > len(self.keys):
            self._rooms = [self._room(room, len(rows)) for room in self._rooms]
        else:
            self._rooms = [room[: len(rows)] for room in self._rooms]
            places = places[rows != places]
        for room, states in zip(self._rooms, (self.keys, self.values), strict=True):
            room[places, :, :length] = states[rows[places]]
        self.keys, self.values = (room[:, :, :length] for room in self._rooms)

    def _room(self, like: Any, rows: int) -> Any:
        return like.new_empty(rows, like.shape[1], self._capacity, like.shape[3])


def roomy_cache(config: Any, capacity: int) -> Any:
    cache = DynamicCache(config=config)
    cache.layers = [RoomyLayer(capacity) if type(layer) is DynamicLayer else layer for layer in cache.layers]
    return cache
