"""Two reductions that look further than one arc."""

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
    for node in region:
        for arc in node.arcs_out:
            leaving[arc] = None
        if len(leaving) == 1 and len(region) > 1:
            if lightest >= max(first.arcs_in[0].price, next(iter(leaving)).price):
                return region[: region.index(node) + 1] if node is region[-1] else []
            return []
        for arc in node.arcs_out:
            target = arc.targets[0]
            if arc.is_simple and target.is_open and target is not first:
                waiting[target] = waiting.get(target, 0) + 1
                if waiting[target] == len(target.arcs_in) and len(region) < _LARGEST_REGION:
                    region.append(target)
        position = region.index(node) + 1
        if position < len(region):
            for arc in region[position].arcs_in:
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
                    if leaders.get(node) is not (leader := leader if agree and is_cheaper else node):
                        leaders[node] = leader
                        todo.append(node)
    for node, leader in leaders.items():
        node.leader = leader


def _can_follow(node: Node) -> bool:
    return node.is_plain and bool(node.arcs_in) and all(arc.is_simple for arc in node.arcs_in)
