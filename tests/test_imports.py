import sys

import pytest
from ray import cloudpickle

from sparring.errors import InputError
from sparring.imports import import_object, name_of, without_collecting


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    def write(name, text=""):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    monkeypatch.setattr(sys, "path", list(sys.path))
    yield write
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def test_a_module_in_the_working_folder_is_found(write):
    write("my_mazes.py", "class Maze:\n    size = 4")
    assert import_object("my_mazes:Maze.size") == 4
    assert import_object("my_mazes.py:Maze") is import_object("my_mazes:Maze")


@pytest.mark.parametrize("file", ["my envs/maze.py", "envs/maze-2.py", "envs/random.py"])
def test_a_file_imports_its_siblings_whatever_its_name(write, file):
    write(file, "from walls import height")
    write(file.split("/")[0] + "/walls.py", "height = 3")
    assert import_object(f"{file}:height") == 3
    assert hasattr(sys.modules["random"], "shuffle")


def test_a_file_in_a_package_may_import_relatively(write):
    write("castle/__init__.py")
    write("castle/walls.py", "height = 5")
    write("castle/maze.py", "from .walls import height")
    assert import_object("castle/maze.py:height") == 5


def test_two_files_of_one_name_stay_apart(write):
    write("a/maze.py", "size = 1")
    write("b/maze.py", "size = 2")
    assert [import_object(f"{folder}/maze.py:size") for folder in "aba"] == [1, 2, 1]


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("maze", "module:name"),
        ("maze:Mase", 'Did you mean "Maze"'),
        ("mase:Maze", 'Did you mean "maze"'),
        ("mase.py:Maze", 'Did you mean "maze.py"'),
        ("nowhere.maze:Maze", "No module"),
        ("envs/maze:Maze", "ends in .py"),
    ],
)
def test_what_is_not_there_is_an_input_error(write, reference, message):
    write("maze.py", "class Maze: pass")
    with pytest.raises(InputError, match=message):
        import_object(reference)


@pytest.mark.parametrize("reference", ["maze:Maze", "maze.py:Maze"])
def test_the_modules_own_failure_passes_through(write, reference):
    write("maze.py", "import a_missing_dependency")
    with pytest.raises(ModuleNotFoundError, match="a_missing_dependency"):
        import_object(reference)


def test_a_scripts_class_that_reaches_an_actor_twice_is_still_itself():
    script = {"__name__": "__main__"}
    exec("class Scripted:\n    size = 3", script)
    sent = cloudpickle.dumps(name_of(script["Scripted"]))
    with without_collecting():
        cloudpickle.loads(sent)
        assert import_object("__main__:Scripted").size == 3
