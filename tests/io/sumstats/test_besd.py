import numpy as np
import pytest

from omicmr import InputError
from omicmr.io.sumstats import besd
from tests.io.sumstats.whole import read_sumstats

# Three probes by four variants. The second probe was not tested at all.
BETA = np.arange(1, 13, dtype="<f4").reshape(3, 4) / 8
TESTED = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 1, 0]], bool)
KINDS = [5, 3, 0, 0x40400000]


def content(kind):
    header = np.array([kind, 250, 4, 3, *[-9] * 12][: 16 if kind in (3, 5) else 1], "<i4").tobytes()
    values, tested = np.stack([BETA, BETA / 2], axis=1), np.stack([TESTED, TESTED], axis=1)
    if kind in (5, 0):
        return header + np.where(tested, values, np.float32(-9)).tobytes()
    counts = np.array([tested.sum(), 0, *tested.sum(axis=2).cumsum()], "<u8")
    return header + counts.tobytes() + tested.nonzero()[2].astype("<u4").tobytes() + values[tested].tobytes()


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.esi").write_text("".join(f"1\trs{i}\t0\t{i + 1}\tA\tG\tNA\n" for i in range(4)))
    (tmp_path / "a.epi").write_text("".join(f"1\tprobe{i}\t0\t5\tgene\t+\n" for i in range(3)))
    return tmp_path / "a.besd"


@pytest.mark.parametrize("batch_rows", [1, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_tested_pairs(path, kind, batch_rows, monkeypatch):
    monkeypatch.setattr(besd, "BATCH_ROWS", batch_rows)
    path.write_bytes(content(kind))
    assert read_sumstats(path.with_suffix("")).rows["trait", "variant", "beta", "se", "n"].rows() == [
        (f"probe{p}", f"rs{v}", BETA[p, v], BETA[p, v] / 2, 250 if kind in (3, 5) else None)
        for p, v in np.argwhere(TESTED)
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_lists_of_another_file_are_refused(path, kind):
    path.write_bytes(content(kind))
    path.with_suffix(".epi").write_text("1\tprobe\t0\t5\tgene\t+\n")
    with pytest.raises(InputError, match=r"the \.esi and \.epi that were made with it"):
        read_sumstats(path)


def pairs_of(path, damaged):
    path.write_bytes(damaged)
    with path.open("rb") as file:
        return list(besd.BesdFile(file, path, 4, 3).pairs())


@pytest.mark.parametrize("kind", KINDS)
def test_every_truncation_is_refused(path, kind):
    for length in range(len(content(kind))):
        with pytest.raises(InputError, match="cut short"):
            pairs_of(path, content(kind)[:length])


def fuzz(path, rounds, seed):
    """Damages words and bits. Returns how many files were refused; the others must stay within the lists."""
    random, refused = np.random.default_rng(seed), 0
    for _ in range(rounds):
        words = np.frombuffer(content(KINDS[random.integers(4)]), "<u4").copy()
        for place in random.integers(len(words), size=random.integers(1, 4)):
            flipped = words[place] ^ (1 << random.integers(32))
            words[place] = random.choice([0, 1, 3, 5, 2**31 - 1, 2**31, 2**32 - 1, 0x7FA00000, flipped])
        try:
            for probe, variant, beta, se in pairs_of(path, words.tobytes()):
                assert len(probe) == len(variant) == len(beta) == len(se)
                assert set(probe) <= {0, 1, 2}
                assert set(variant) <= {0, 1, 2, 3}
        except InputError:
            refused += 1
    return refused


def test_damage_never_crashes(path):
    assert 500 < fuzz(path, 2000, seed=1) < 1800
