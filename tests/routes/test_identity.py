import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

import kbench
from kbench import catalog, workloads
from kbench.core.errors import UsageError
from kbench.core.scenarios import TableSettings
from kbench.routes.identity import families
from tests.support.guest import prepare

BGP, HOST = catalog.listing().choose()[:2]


def recipe(scenario, routes, route_count):
    return workloads.recipe(scenario, TableSettings(routes=routes, route_count=route_count))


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
    assert recipe(BGP, None, 500_000) == recipe(BGP, None, None)
    (file.parent / "other").mkdir()
    assert recipe(BGP, file, None) == recipe(
        BGP, file.rename(file.parent / "other" / file.name), None
    )


def test_known_answers_need_no_numpy(file, tmp_path):
    assert families(file, tmp_path) == {4}
    script = """if True:
        import pathlib, sys
        from kbench import catalog
        from kbench.core.scenarios import TableSettings
        from kbench.routes.identity import families
        from kbench.workloads import prepare, recipe
        file = pathlib.Path(sys.argv[1])
        first = catalog.listing().choose()[0]
        known = recipe(first, TableSettings(routes=file))
        print(families(file, file.parent), known, "numpy" in sys.modules)
    """
    printed = subprocess.check_output([sys.executable, "-c", script, file], text=True)
    assert printed == f"{{4}} {recipe(BGP, file, None)} False\n"


def test_an_edit_to_a_reader_reuses_nothing_and_keeps_the_series_of_other_files(tmp_path):
    """A copy of the package plays another release, which takes rejected routes for installed."""
    package = Path(kbench.__file__).parent
    copy = tmp_path / "pipeline/kbench"
    shutil.copytree(package, copy)
    (tmp_path / "kmod").symlink_to(package.parents[1] / "kmod")
    reader = copy / "routes/frr.py"
    reader.write_text(reader.read_text().replace("[*qtod]", "[*qtodr]"))
    installed = "S>* 10.0.0.0/8 [1/0] via 192.0.2.7, a\n"
    rejected = "B>r 11.0.0.0/8 [20/0] via 192.0.2.7, a\nB>r fd00::/8 [20/0] via fe80::7, a\n"
    same, changed = tmp_path / "same", tmp_path / "changed"
    same.write_text(installed)
    changed.write_text(installed + rejected)
    script = """if True:
        import pathlib, sys
        from kbench import catalog
        from kbench.core.scenarios import TableSettings
        from kbench.routes.identity import families
        from kbench.workloads import prepare, recipe
        first = catalog.listing().choose()[0]
        for file in map(pathlib.Path, sys.argv[1:]):
            settings = TableSettings(routes=file)
            series = prepare([first], settings)[0].workloads[0].digest
            print(len(families(file, file.parent)), recipe(first, settings), series)
    """
    environment = os.environ | {"PYTHONPATH": str(copy.parent)}
    command = [sys.executable, "-c", script, same, changed]
    printed = subprocess.check_output(command, env=environment, text=True).split()
    _, _, same_series, old_families, old_recipe, old_series = printed

    def series(file):
        return prepare([BGP], file, None)[0].lookups[0].workload.digest

    assert old_families == "2" and families(changed, tmp_path) == {4}
    assert recipe(BGP, changed, None) != old_recipe and series(changed) != old_series
    assert series(same) == same_series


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
