from rlexp.tracking.console import spell


def test_small_returns_keep_their_digits():
    scores = (4244.44, -10, 1, -0.91134, 0.0041234)
    assert [*map(spell, scores)] == ["4,244.4", "-10.0", "1.0", "-0.911", "0.00412"]
