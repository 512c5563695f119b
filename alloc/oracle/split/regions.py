"""Two reductions that look further than one arc.

                    .--10--> [b] --10--.
    --10--> [a] ---<                    >--> [d] --10-->        becomes        --10--> [a, b, c, d] --10-->
                    '--10--> [c] --10--'

That is a region. The other lets a node share its count of slots with one before it.
"""

from math import inf

from alloc.oracle.split.network import Arc, Network, Node

_LARGEST_REGION = 64  # nodes; merged regions merge again, so this only limits the work


def region_from(first: Node) -> list[Node]:
    """Nodes with one arc in and one out, and no lighter arc among them; or none.

    Out of its register anywhere in there, a value pays a store and a load inside, or comes or goes without. So it may
    as well be out everywhere, and pay on those two arcs.
    """
    if len(first.arcs_in) != 1 or not first.is_open:
        return []
    region, lightest = [first], inf
    waiting: dict[Node, int] = {}  # how many of each node's arcs come from the region
    leaving: dict[Arc, None] = {}
    for visited, node in enumerate(region, 1):  # it grows, by each node whose arcs all come from it
        for arc in node.arcs_out:
            leaving[arc] = None
        if len(leaving) == 1 and len(region) > 1:
            (way_out,) = leaving
            is_closed = visited == len(region)
            return region if is_closed and lightest >= max(first.arcs_in[0].price, way_out.price) else []
        for arc in node.arcs_out:
            target = arc.targets[0]
            if arc.is_simple and target.is_open and target is not first:
                waiting[target] = waiting.get(target, 0) + 1
                if waiting[target] == len(target.arcs_in) and len(region) < _LARGEST_REGION:
                    region.append(target)
        if visited < len(region):
            for arc in region[visited].arcs_in:
                lightest = min(lightest, arc.price)
                del leaving[arc]
    return []


def share_slots(network: Network) -> None:
    """Store a value as early as costs no more. Then many nodes have one count of slots, that of their `leader`.

    A node follows the leader of its sources if they have the same one, and none of its arcs is lighter than all the
    leader's together. The search is optimistic, so that a loop can follow the node before it.
    """
    nodes = [node for node in network.roots() if node.slots is None and not node.is_result]
    leaders: dict[Node, Node] = {node: node for node in network.roots() if not _can_follow(node)}
    entering = {node: sum(arc.price for arc in node.arcs_in) for node in nodes if node.is_plain}
    todo = list(leaders)[::-1]
    while todo:
        for arc in todo.pop().arcs_out:
            for node in arc.targets:
                if leaders.get(node) is not node:
                    leader = leaders[arc.source]
                    agree = all(leaders.get(each.source, leader) is leader for each in node.arcs_in)
                    is_cheaper = leader in entering and all(each.price >= entering[leader] for each in node.arcs_in)
                    chosen = leader if agree and is_cheaper else node
                    if leaders.get(node) is not chosen:
                        leaders[node] = chosen
                        todo.append(node)
    for node, leader in leaders.items():
        node.leader = leader


def _can_follow(node: Node) -> bool:
    return node.is_plain and bool(node.arcs_in) and all(arc.is_simple for arc in node.arcs_in)
