"""What blocks the view in a level: a tree of planes, whose leaves are solid or open."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]  # A row of x, y and z for each.

OPEN, SOLID = -1, -2  # The children that are no node.

_LINES_AT_ONCE = 4096
# Real maps need about 50 a line. This bounds the time and memory that a contrived one can take.
_MOST_STEPS_A_LINE = 1000
# From a player's centre, rightwards and upwards. A model's limbs and gun stick out of its box.
_OUTLINE = ((0, 0), (0, 26), (24, 0), (-24, 0), (0, -26))


@dataclass(frozen=True, eq=False)
class Walls:
    """Node 0 is the root. A point is in front of a node where `normal . point >= distance`."""

    normals: Points
    distances: NDArray[np.float64]
    children: NDArray[np.intp]  # In front, then behind.

    def block(self, starts: Points, ends: Points) -> NDArray[np.bool_]:
        """Whether each line passes through something solid. In doubt, it does not."""
        blocked = np.zeros(len(starts), np.bool_)
        for first in range(0, len(starts), _LINES_AT_ONCE):
            part = slice(first, first + _LINES_AT_ONCE)
            blocked[part] = self._block(starts[part], ends[part])
        return blocked

    def hide(self, eyes: Points, centres: Points) -> NDArray[np.bool_]:
        """Whether each eye sees nothing of the player who has that centre."""
        up = np.array([0.0, 0.0, 1.0])
        right = np.cross(centres - eyes, up)
        right /= np.maximum(np.linalg.norm(right, axis=1), 1)[:, None]
        hidden = np.ones(len(eyes), np.bool_)
        for across, above in _OUTLINE:
            points = centres + across * right + above * up
            hidden[hidden] = self.block(eyes[hidden], points[hidden])
        return hidden

    def _block(self, starts: Points, ends: Points) -> NDArray[np.bool_]:
        """All lines go down the tree together, cut into pieces by the planes that they cross."""
        blocked, spans = np.zeros(len(starts), np.bool_), ends - starts
        line, node = np.arange(len(starts)), np.zeros(len(starts), np.intp)
        low, high = np.zeros(len(starts)), np.ones(len(starts))  # As shares of the line.
        steps_left = _MOST_STEPS_A_LINE * len(starts)
        while len(line) and (steps_left := steps_left - len(line)) >= 0:
            normals = self.normals[node]
            height = np.einsum("ij,ij->i", normals, starts[line]) - self.distances[node]
            slope = np.einsum("ij,ij->i", normals, spans[line])
            behind = height + slope * low < 0
            cut = np.flatnonzero(behind != (height + slope * high < 0))
            crossing = -height[cut] / slope[cut]
            near, far = self.children[node, 1 * behind], self.children[node[cut], 1 - behind[cut]]
            line, node = np.append(line, line[cut]), np.append(near, far)
            low, high = np.append(low, crossing), np.append(high, high[cut])
            high[cut] = crossing
            blocked[line[node == SOLID]] = True
            going = (node >= 0) & ~blocked[line]
            line, node, low, high = line[going], node[going], low[going], high[going]
        return blocked
