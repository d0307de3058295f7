import subprocess
import sys

import pytest
from msgspec.structs import replace

from kbench import catalog
from kbench.core.errors import UsageError
from kbench.routes.identity import families, recipe

BGP, HOST = catalog.listing().choose()[:2]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "table.txt"
    path.write_text("10.0.0.0/8\nfe80::/64\n")
    return path


def test_the_recipe_follows_the_workload(file):
    recipes = [
        recipe(BGP, None, None),
        recipe(BGP, None, 10),
        recipe(BGP, file, None),
        recipe(BGP, file, 10),
        recipe(HOST, None, None),
        recipe(replace(BGP, pattern="ordered"), None, None),
        recipe(replace(BGP, function="ip6_route_output"), None, 10),
    ]
    file.write_text("11.0.0.0/8\n")
    recipes.append(recipe(BGP, file, None))
    assert len(set(recipes)) == len(recipes)


def test_the_recipe_ignores_what_changes_nothing(file):
    assert recipe(HOST, file, None) == recipe(HOST, None, None)
    assert recipe(replace(BGP, size=10), None, None) == recipe(BGP, None, 10)
    assert recipe(BGP, file, None) == recipe(BGP, file.rename(file.with_name("other")), None)


def test_known_answers_need_no_numpy(file, tmp_path):
    assert families(file, tmp_path) == {4}
    script = """if True:
        import pathlib, sys
        from kbench import catalog
        from kbench.routes.identity import families, recipe
        file = pathlib.Path(sys.argv[1])
        first = catalog.listing().choose()[0]
        print(families(file, file.parent), recipe(first, file, None), "numpy" in sys.modules)
    """
    printed = subprocess.check_output([sys.executable, "-c", script, file], text=True)
    assert printed == f"{{4}} {recipe(BGP, file, None)} False\n"


def test_a_damaged_cache_entry_is_replaced(file, tmp_path):
    cache = tmp_path / "cache"
    families(file, cache)
    [entry] = cache.rglob("*.json")
    entry.write_text("[5")
    assert families(file, cache) == {4}


def test_a_file_that_cannot_be_read_twice(tmp_path):
    with pytest.raises(UsageError, match="not a regular file"):
        recipe(BGP, tmp_path, None)
    with pytest.raises(UsageError, match="cannot read"):
        recipe(BGP, tmp_path / "absent", None)
