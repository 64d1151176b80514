"""k-d and ball trees: one build and one walk, which differ only in how a node is bounded.

Median splits put the rows in an order in which every aligned run of leaves is compact. The tree is
then implicit: a leaf is a few tiles of the float screen, and node i of a level has nodes 16i to
16i + 15 of the level below as children. Siblings are stored as one tile, so the screen's own kernel
bounds all 16 at once: a box by its point nearest to the query, a ball by its centre and radius.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import kernel, record, step
from knntune.neighbors.packing import start_query
from knntune.neighbors.records import LANES, NEVER, Block, Screen, Shortlist, aligned
from knntune.neighbors.screens import UNDERFLOW, float_distances
from knntune.neighbors.simd import largest, load, maximum, minimum, repeat, smallest, store, view
from knntune.neighbors.survivors import admit_floats, has_room, list_survivors, thin

Words = NDArray[np.int32]


@record
class Tree(NamedTuple):
    low: NDArray[np.float32]  # Tiles of boxes' low corners, level after level from the leaves.
    high: NDArray[np.float32]
    centres: Words  # Tiles of balls' centres; empty in a k-d tree.
    radii: NDArray[np.float32]
    starts: NDArray[np.int64]  # Each level's first tile.
    sizes: NDArray[np.int64]  # Each level's number of nodes.
    leaf_tiles: int


def bound_nodes(screen: Screen, leaf_tiles: int, balls: bool) -> Tree:
    """The tree over a float screen whose rows are in `splitting.compact_order`."""
    tiles, columns, _ = screen.tiles.shape
    sizes = [-(-tiles // leaf_tiles)]
    while sizes[-1] > LANES:
        sizes.append(-(-sizes[-1] // LANES))
    starts = np.cumsum([0, *(-(-size // LANES) for size in sizes)])
    low, high, centres = aligned(3 * starts[-1] * columns * LANES).reshape(3, -1, columns, LANES)
    tree = Tree(
        low.view(np.float32),
        high.view(np.float32),
        centres if balls else centres[:0],
        np.zeros(starts[-1] * LANES, np.float32),
        starts,
        np.array(sizes),
        leaf_tiles,
    )
    centre, room = np.empty(columns, np.int32), aligned(columns * LANES)
    _bound(screen, screen.tiles.view(np.float32), tree, centre, room)
    return tree


@kernel
def _bound(
    screen: Screen, rows: NDArray[np.float32], tree: Tree, centre: Words, room: Words
) -> None:
    columns, span = len(centre), tree.leaf_tiles
    low, high, first, count, width = rows, rows, 0, len(rows), tree.leaf_tiles
    for level in range(len(tree.sizes)):
        size = tree.sizes[level]
        for slot in range((size + LANES - 1) // LANES * LANES):
            node = min(slot, size - 1)  # The last tile is padded with its last node.
            tile, lane = tree.starts[level] + slot // LANES, slot % LANES
            start, stop = first + node * width, first + min((node + 1) * width, count)
            for c in range(columns):
                least = load(low, (start * columns + c) * LANES, LANES)
                most = load(high, (start * columns + c) * LANES, LANES)
                for child in range(start + 1, stop):
                    least = minimum(least, load(low, (child * columns + c) * LANES, LANES))
                    most = maximum(most, load(high, (child * columns + c) * LANES, LANES))
                tree.low[tile, c, lane], tree.high[tile, c, lane] = smallest(least), largest(most)
            if len(tree.centres):
                for c in range(columns):
                    middle = (tree.low[tile, c, lane] + tree.high[tile, c, lane]) / 2
                    centre[c] = tree.centres[tile, c, lane] = view(np.float32(middle), np.int32)
                radius = 0.0
                for t in range(node * span, min((node + 1) * span, len(rows))):
                    distances = float_distances(max(screen.p, 1.0), screen.tiles, t, centre, room)
                    radius = max(radius, largest(distances))
                tree.radii[tile * LANES + lane] = radius * screen.error + columns * UNDERFLOW
        low, high, width, span = tree.low, tree.high, 1, span * LANES
        first, count = tree.starts[level], tree.starts[level + 1] - tree.starts[level]


@kernel
def walk(
    screen: Screen,
    tree: Tree,
    queries: NDArray[np.float64],
    k: int,
    numbers: NDArray[np.int64],
    block: Block,
    shortlist: Shortlist,
) -> tuple[int, int]:
    """List the survivors of the first queries with these numbers, nearest child first.

    Returns how many queries it took, and the tiles that it screened.
    """
    root, taken, screened = len(tree.sizes) - 1, 0, 0
    bounds = block.staged[LANES:]  # For each level, the children still to visit.
    while taken < len(numbers) and has_room(shortlist, block):
        number, taken = numbers[taken], taken + 1
        start_query(queries[number], screen, block, 0)
        level, parent, crowded = root, 0, k
        _bound_children(screen, tree, level, parent, block, bounds)
        while level <= root:
            nearest = smallest(load(bounds, level * LANES, LANES))
            if nearest & -LANES >= block.limits[0]:
                level, parent = level + 1, parent // LANES
                continue
            bounds[level * LANES + (nearest & (LANES - 1))] = NEVER
            node = parent * LANES + (nearest & (LANES - 1))
            if level > 0:
                level, parent = level - 1, node
                _bound_children(screen, tree, level, parent, block, bounds)
                screened += 2
                continue
            start = node * tree.leaf_tiles
            stop = min(start + tree.leaf_tiles, len(screen.tiles))
            admit_floats(screen, start, stop, block, 0)
            screened += stop - start
            if block.sizes[0] >= crowded:
                thin(screen, block, 0, k)
                crowded = block.sizes[0] + (block.sizes[0] >> 1) + 2
        thin(screen, block, 0, k)
        list_survivors(screen, block, 0, number, shortlist)
    return taken, screened


@step
def _bound_children(
    screen: Screen, tree: Tree, level: int, parent: int, block: Block, bounds: Words
) -> None:
    """Write the least key that each child could hold, with its lane in the lowest bits."""
    tile, query, room = tree.starts[level] + parent, block.words[0], block.room
    if len(tree.centres):
        # Below p = 1 there is no triangle inequality, but distances exceed Manhattan's.
        distances = float_distances(max(screen.p, 1.0), tree.centres, tile, query, room)
        radii = load(tree.radii, tile * LANES, LANES)
        distances = maximum(distances / screen.error - radii, 0.0)
    else:
        for c in range(len(query)):
            at = (tile * len(query) + c) * LANES
            point = view(repeat(query, c, LANES), np.float32)
            point = minimum(maximum(point, load(tree.low, at, LANES)), load(tree.high, at, LANES))
            store(room, c * LANES, point)
        distances = float_distances(screen.p, room, 0, query, room)
    store(bounds, level * LANES, view(distances, np.int32) & -LANES)
    children = tree.sizes[level] - parent * LANES
    for lane in range(LANES):
        at = np.uint64(level * LANES + lane)
        bounds[at] = bounds[at] | lane if lane < children else NEVER
