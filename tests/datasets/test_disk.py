import numpy as np

from logitd.datasets.disk import DiskParts


def total(part):
    return ([float(part.sum())],)


def test_a_last_step_needs_little_more_space_than_the_parts(tmp_path):
    parts = DiskParts.of([np.full(1000 * n, float(n)) for n in range(20, 0, -1)], tmp_path)

    def halve(part):
        return part[::2] + 0.0, len(list(tmp_path.iterdir()))

    halves, n_files = parts.step(halve, is_last_use=True)
    assert max(n_files) <= 24
    assert halves.sum(total) == ([500.0 * n * n for n in range(20, 0, -1)],)


def test_no_file_is_written_over_while_an_array_lies_in_it(tmp_path):
    parts = DiskParts.of([np.full(1000, float(n)) for n in range(10)], tmp_path)
    doubled, views = parts.step(lambda part: (2 * part, part[:3]), is_last_use=True)
    same, _ = doubled.step(lambda part: (part, None), is_last_use=True)
    for _ in range(2):
        same.step(lambda part: (-part, None))
    assert [view.tolist() for view in views] == [[n] * 3 for n in range(10)]
    assert same.sum(total) == ([2000.0 * n for n in range(10)],)
