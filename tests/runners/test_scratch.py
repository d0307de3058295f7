from kbench.runners.scratch import scratch_folder


def test_leftovers_go_and_folders_in_use_stay(tmp_path):
    with scratch_folder(tmp_path) as first:
        (tmp_path / "boot-left0ver").mkdir()
        (tmp_path / "boot-left0ver/initramfs-0").touch()
        with scratch_folder(tmp_path) as second:
            assert set(tmp_path.iterdir()) == {first, second}
    assert not list(tmp_path.iterdir())


def test_the_users_own_folders_stay(tmp_path):
    own = [tmp_path / "boot-logs/initramfs-0", tmp_path / "boot-20240101/console.txt"]
    for path in own:
        path.parent.mkdir()
        path.touch()
    with scratch_folder(tmp_path):
        assert all(path.exists() for path in own)
