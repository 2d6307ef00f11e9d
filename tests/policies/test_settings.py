from sparring.policies.settings import scheduled


def test_schedules():
    assert scheduled(0.1, 0.7) == 0.1
    assert scheduled([1.0, 0.0], 0.25) == 0.75
    assert scheduled([(0.0, 1.0), (0.1, 0.5)], 0.05) == 0.75
    assert scheduled([(0.0, 1.0), (0.1, 0.5)], 0.9) == 0.5
