"""Secrets where files, commands and terminals put them, and the honest text that looks alike."""

import json

import pytest

from headway.cli.main import main
from headway.core import secrets
from headway.core.secrets import mask, restored, watch_variables
from support.stored import contents

RANDOM = "q7Zk2Rv9Lm4Xw8Tb3Nc6Hd1Fg5Js0Py2"


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(secrets, "_known", secrets._Known())


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("\x1b[32m{}\x1b[0m", f"ghp_{RANDOM}"),
        ("\x1b[01;31m\x1b[K{}", f"ghp_{RANDOM}"),
        ("next=%2Fx%3Fk%3D{}", f"ghp_{RANDOM}"),
        ("https://{}@git.example.test/a.git", RANDOM),
        ("https://{}:x-oauth-basic@git.example.test/a.git", RANDOM),
        ("Server=x;Uid=sa;Pwd={};", "q7Zk2Rv9Lm"),
        ("root:{}@tcp(db:3306)/shop", "q7Zk2Rv9Lm"),
        ('"password": "{}"', "blue horse battery"),
        ("password = '{}'", "q7Z(;k2Rv9"),
        ("DB_PASSWORD={}\nA=1", "q7Z(;k2Rv9"),
        ("password: {}", "kQzRtaPwXm"),
        ("<password>{}</password>", "swordfish"),
        ("machine example.test login me password {}", "q7Zk2Rv9Lm"),
        ("mysql --password {} shop", "q7Zk2Rv9Lm"),
        ("deploy --api-key {}", RANDOM),
        ("curl -u me:{} example.test", "q7Zk2Rv9Lm"),
        ("- name: API_TOKEN\n  value: {}", RANDOM),
        ('"name": "DB_PASSWORD", "value": "{}"', "q7Zk2Rv9Lm"),
    ],
)
@pytest.mark.parametrize("spell", [str, json.dumps])
def test_a_secret_is_masked_whole_and_alone(around, secret, spell):
    text = spell(around.format(secret))
    assert secrets.with_bare_placeholders(text) == spell(around.format("[secret]"))
    assert restored(mask(text)) == text


@pytest.mark.parametrize("value", ["{q7Zk2Rv9Lm4X}", "[q7Zk2Rv9Lm4X", "q7Zk2Rv9...Lm4Xw8Tb3"])
def test_a_generated_value_is_not_taken_for_json_or_a_stand_in(value):
    watch_variables([("SESSION_SECRET", value)])
    assert mask(f"It is {value}").startswith("It is [secret:SESSION_SECRET:")


@pytest.mark.parametrize(
    "text",
    [
        "def sign(private_key: Ed25519PrivateKey): pass",
        "s3://access_key_id:secret_access_key@bucket",
        '{"password": "Invalid password"}',
        '{"password": "Please choose one"}',
        '{"password": "must be at least 8 characters"}',
        'password = input("Password: ") + input("Again: ")',
        'password = "{{ vault_db }}"',
        'DB_PASSWORD="$(cat /run/secrets/db)"',
        "DB_PASSWORD=os.environ[name]",
        "login(password=userPasswordHash)",
        "PWD=/home/me2/a1b2c3d4",
        "pwd = os.getcwd()",
        "docker run -u 1000:10001000 --user www-data:www-data image",
        "Give --password PASSWORD, or --token instead. The --password option is optional.",
        "https://firstname-lastname-team@example.test/a.git",
        "- name: SORT_KEY\n  value: created_at_2024",
    ],
)
def test_honest_text_is_left_alone(text):
    assert mask(text) == text


def test_each_line_of_a_variable_is_masked_where_the_lines_are_joined():
    watch_variables([("SIGNING_KEY", f"{RANDOM}\n{RANDOM[::-1]}")])
    assert secrets.with_bare_placeholders(f"{RANDOM} {RANDOM[::-1]}") == "[secret] [secret]"


def test_joined_lines_match_the_placeholder_of_the_whole():
    assert secrets.same_but_for_secrets("a [secret:K:0000aaaa] [secret:K:0000bbbb]", "a [secret:K:0000cccc]")


@pytest.mark.parametrize("now", ["[secret:SEARCH_API_KEY:0000aaaa]", RANDOM])
def test_a_removed_key_matches_one_that_was_renewed_or_unset(now):
    assert secrets.same_but_for_secrets("SEARCH_API_KEY=[key removed]", f"SEARCH_API_KEY={now}")


def test_a_removed_key_does_not_hide_another_change():
    assert not secrets.same_but_for_secrets("Sent [key removed]", "Lost [key removed]")


def test_an_imported_cases_id_is_masked(tmp_path):
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    (tmp_path / "log.jsonl").write_text(json.dumps({"id": f"ghp_{RANDOM}", "messages": messages}))
    assert main(["import", str(tmp_path / "log.jsonl"), "--db", str(tmp_path / "runs.db")]) == 0
    assert RANDOM.encode() not in contents(tmp_path / "runs.db")


def test_a_private_key_comes_back_in_a_calls_arguments(monkeypatch):
    key = f"-----BEGIN PRIVATE KEY-----\n{RANDOM}\n{RANDOM}\n-----END PRIVATE KEY-----"
    arguments = json.dumps({"content": key})
    stored = mask(arguments)
    monkeypatch.setattr(secrets, "_known", secrets._Known())
    mask(key)  # In the next process, a tool returns it again.
    assert restored(stored) == arguments
