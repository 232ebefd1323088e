import subprocess
from pathlib import Path

import headway
from headway.apps.pickem.pools.rules import keep_pool, pool_at
from support.calling import call
from support.needs import need_program


def open_to_others(folder):
    return [path for path in [Path(folder), *Path(folder).rglob("*")] if path.stat().st_mode & 0o077]


def play(**options):
    return headway.run("mastermind", agent="random", episodes=1, **options)


def test_the_store_is_its_owners_alone_while_it_is_written():
    with headway.Driver("mastermind") as driver:
        driver.reset()
        assert Path(".headway/runs.db-wal").exists()
        assert Path(".headway/runs.db-shm").exists()
        assert open_to_others(".headway") == []


def test_git_sees_only_the_store_that_the_user_placed():
    need_program("git")
    subprocess.run(["git", "init", "-q"], check=True)
    play()
    play(db="tests/recorded.db")
    call("profile", "set", "name", "Ada")
    assert subprocess.check_output(["git", "status", "-s", "-uall"], text=True) == "?? tests/recorded.db\n"


def test_a_users_folder_is_left_as_it_is():
    Path("tests").mkdir(0o755)
    store = play(db="tests/recorded.db").db
    assert open_to_others("tests") == [Path("tests")]
    assert not Path("tests/.gitignore").exists()
    Path(store).chmod(0o660)
    play(db=store)
    assert Path(store).stat().st_mode & 0o777 == 0o660
    assert Path("tests/recorded.db-locks/2").stat().st_mode & 0o777 == 0o660


def test_an_open_store_is_tightened_by_a_write_and_not_by_a_read():
    play()
    Path(".headway/.gitignore").unlink()
    subprocess.run(["chmod", "-R", "go+rX", ".headway"], check=True)
    call("report")
    assert Path(".headway/runs.db") in open_to_others(".headway")
    call("delete", 1)
    assert open_to_others(".headway") == []
    assert Path(".headway/.gitignore").read_text() == "*\n"


def test_a_users_own_rules_and_linked_files_are_left():
    Path(".headway").mkdir()
    Path(".headway/.gitignore").write_text("runs.db*\n")
    Path("shared.txt").touch(0o644)
    Path(".headway/link").symlink_to("../shared.txt")
    play()
    assert Path(".headway/.gitignore").read_text() == "runs.db*\n"
    assert Path("shared.txt").stat().st_mode & 0o777 == 0o644


def test_a_pool_is_private_even_before_there_is_a_store():
    path = Path(".headway/pools/survivor.toml")
    keep_pool(path, pool_at(path, "survivor", {}), {})
    assert open_to_others(".headway") == []
    assert Path(".headway/.gitignore").exists()
