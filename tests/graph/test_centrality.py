import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mycel.graph.centrality import harmonic, pagerank

NODES = 90  # More than one machine word of searches.
edge_lists = st.lists(st.tuples(st.integers(0, NODES - 1), st.integers(0, NODES - 1)), max_size=300)
quick = settings(max_examples=40, deadline=None, derandomize=True)


def reference(edges, node_count=NODES):
    graph = nx.DiGraph((a, b) for a, b in edges if a != b)
    graph.add_nodes_from(range(node_count))
    return graph


def columns(edges):
    return [a for a, _ in edges], [b for _, b in edges]


def in_order(scores):
    return [scores[node] for node in sorted(scores)]


def skewed_edges(node_count, edge_count):
    rng = np.random.default_rng(1)
    return rng.integers(node_count, size=edge_count), (
        node_count * rng.random(edge_count) ** 3
    ).astype(int)


@quick
@given(edge_lists)
def test_harmonic_centrality_equals_networkx(edges):
    expected = in_order(nx.harmonic_centrality(reference(edges)))
    assert harmonic(NODES, *columns(edges)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "edges",
    [[(n, n + 1) for n in range(299)], list(zip(*skewed_edges(300, 1500), strict=True))],
    ids=["chain", "web"],
)
def test_harmonic_centrality_equals_networkx_on_deep_and_on_wide_graphs(edges):
    expected = in_order(nx.harmonic_centrality(reference(edges, 300)))
    assert harmonic(300, *columns(edges)) == pytest.approx(expected)


@quick
@given(edge_lists)
def test_a_group_counts_once_from_its_nearest_member(edges):
    groups = np.arange(NODES) % 7
    expected = np.zeros(NODES)
    for group in range(7):
        members = set(np.flatnonzero(groups == group))
        for node, far in nx.multi_source_dijkstra_path_length(reference(edges), members).items():
            expected[node] += 1 / far if far else 0
    assert harmonic(NODES, *columns(edges), groups=groups) == pytest.approx(expected)


def test_a_link_farm_is_worth_less_than_two_honest_links():
    spam, honest, farm = 0, 1, range(4, 1004)
    edges = [(2, honest), (3, honest)] + [(n, spam) for n in farm] + [(n, 4) for n in farm]
    scores = harmonic(1004, *columns(edges), groups=[0, 1, 2, 3] + [4] * 1000)
    assert (scores[spam], scores[honest], scores[4]) == (1, 2, 0)


def test_a_sample_finds_nearly_the_same_leaders_and_the_same_each_time():
    edges = skewed_edges(3000, 15000)
    exact, sampled = harmonic(3000, *edges), harmonic(3000, *edges, sample=256)
    assert len(set(np.argsort(-exact)[:100]) & set(np.argsort(-sampled)[:100])) >= 85
    assert sampled.sum() == pytest.approx(exact.sum(), rel=0.05)
    assert not np.allclose(sampled, exact)
    assert np.array_equal(sampled, harmonic(3000, *edges, sample=256))


@quick
@given(edge_lists, st.sampled_from([None, [n % 3 for n in range(NODES)]]))
def test_pagerank_equals_networkx(edges, teleport):
    matrix = nx.google_matrix(
        reference(edges),
        personalization=teleport and dict(enumerate(teleport)),
        nodelist=range(NODES),
    )
    # networkx's own iteration needs SciPy; its transition matrix does not.
    expected = np.linalg.matrix_power(matrix, 256)[0]
    assert pagerank(NODES, *columns(edges), teleport=teleport) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("measure", [harmonic, pagerank])
def test_an_empty_graph_has_no_scores_and_a_stray_edge_is_refused(measure):
    assert len(measure(0, [], [])) == 0
    with pytest.raises(ValueError, match="outside"):
        measure(2, [0], [2])
