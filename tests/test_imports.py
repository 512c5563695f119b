"""How the modules depend on each other, beyond the layers that import-linter checks."""

import grimp
import networkx


def test_no_modules_import_each_other_in_a_circle():
    imports = grimp.build_graph("dataflow", "alloc", cache_dir=None)  # it sees imports inside functions too
    graph = networkx.DiGraph((a, b) for a in imports.modules for b in imports.find_modules_directly_imported_by(a))
    assert graph.number_of_edges() > 1000
    assert [sorted(ring) for ring in networkx.strongly_connected_components(graph) if len(ring) > 1] == []
