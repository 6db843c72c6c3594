import pytest

from dpm.errors import DpmError
from dpm.io.folders import files_under


@pytest.fixture
def root(tmp_path):
    names = ["z.JPG", "z.txt", ".a.jpg", "b/x.jpg", "b/c/y.jpg", ".git/x.jpg", "__MACOSX/x.jpg"]
    for name in [*(f"photos/{name}" for name in names), "elsewhere/w.jpg", "private/p.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path / "photos"


def images(root, **options):
    return [file.relative_to(root).as_posix() for file in files_under(root, {".jpg"}, **options)]


def test_nested_folders_are_searched_and_hidden_ones_are_not(root):
    assert images(root) == ["z.JPG", "b/x.jpg", "b/c/y.jpg"]


def test_links_are_followed_once_and_never_back_up(root):
    (root / "a-second-name").symlink_to(root / "b")
    (root / "linked").symlink_to(root.parent / "elsewhere")
    (root / "b/up").symlink_to(root.parent)
    (root / "self").symlink_to(root / "self")
    (root.parent / "elsewhere/back").symlink_to(root)
    assert images(root) == ["z.JPG", "b/x.jpg", "b/c/y.jpg", "linked/w.jpg"]


def test_only_subfolders_can_be_excluded(root):
    assert images(root, exclude=[root / "b/../b/c", root, root.parent]) == ["z.JPG", "b/x.jpg"]


def test_an_unreadable_folder_is_named(root):
    with pytest.raises(DpmError, match="gone: cannot read"):
        images(root / "gone")
    problems = []
    assert images(root / "gone", on_error=problems.append) == []
    assert len(problems) == 1
