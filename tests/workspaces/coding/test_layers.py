import random
import tarfile

from ipm.workspaces.coding.layers import FOLDER, LayerFile, deleted_in, entries_in, packed


def test_a_layer_reads_back_as_it_was_packed_whatever_the_names_and_their_order():
    dice = random.Random(0)
    for _ in range(100):
        names = ["".join(dice.choices("ab -é\n\udcff", k=dice.choice([1, 9, 200]))) for _ in range(dice.randrange(8))]
        kinds = [FOLDER, LayerFile(dice.randbytes(9), 0o755, owner=(7, 8)), LayerFile(b"/etc", 0o777, tarfile.SYMTYPE)]
        entries, deleted = {name: dice.choice(kinds) for name in names[2:]}, sorted(names[:2])
        layer = packed(entries, deleted)
        assert {name: each._replace(written=None) for name, each in entries_in(layer).items()} == entries
        assert deleted_in(layer) == deleted
        assert packed(dict(reversed(entries.items())), deleted[::-1]) == layer
