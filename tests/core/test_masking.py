"""Which texts are secrets, and that masking them can be undone."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headway.core import secrets
from headway.core.secrets import mask, masked, outside_secret, restored, same_but_for_secrets, watch_variables
from support.leaks import made_up, traces_of


@pytest.fixture(autouse=True)
def forget(monkeypatch):
    def forget():
        monkeypatch.setattr(secrets, "_known", secrets._Known())

    forget()
    return forget


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("spell", [str, json.dumps, repr, lambda text: json.dumps(json.dumps(text))])
def test_every_kind_is_masked_however_it_is_spelt_and_comes_back(seed, spell):
    variables, config, all_secrets = made_up(seed)
    watch_variables(variables.items())
    text = spell("\n".join([*variables.values(), config]))
    assert traces_of(all_secrets, text.encode()) == all_secrets
    assert traces_of(all_secrets, mask(text).encode()) == []
    assert mask(mask(text)) == mask(text)
    assert restored(mask(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        'api_key = os.environ["OPENAI_API_KEY"]',
        "password = request.form.get('password')",
        "def login(user, password: Optional[str] = None, token=default_token_provider):",
        "connect(password=self._password, token=settings.GITHUB_ACCESS_TOKEN)",
        "Password: required. Enter your password: then press enter.",
        '{"next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA", "max_tokens": 4096}',
        '{"idempotency_key": "8e03978e40d543e8bc936894a57f9324", "key": "a3f5c9d2e8b14f6a9c0d"}',
        '{"payment_id": "credit_card_4421486", "secret": "5918", "boarding_pass": "HAT1234567"}',
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, id 123e4567-e89b-12d3-a456-426614174000",
        "postgresql://user:password@localhost/db and redis://:${REDIS_PASSWORD}@cache",
        "OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx or GITHUB_TOKEN=<your token here>",
        "pip install sk-learn-contrib-lightning; the task-specific-instructions-for-2024-models",
        "Send it as a Bearer authentication-header-value. ssh://git@host:22/repo",
        'if "-----BEGIN PRIVATE KEY-----" in text: warn()',
        "PWD=/home/me/project\nSSH_AUTH_SOCK=/run/user/1000/keyring/ssh\nTOKENIZERS_PARALLELISM=false",
        'f"s3://{access_key}:{secret_key}@{host}" and socks4a://<user>:<word>@proxy',
        "tests pass: 12345678 of them. The password is too short.",
    ],
)
def test_honest_text_is_left_alone(text):
    assert mask(text) == text
    assert mask(json.dumps(text)) == json.dumps(text)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PWD", "/home/me/project"),
        ("OLDPWD", "/home/me/other"),
        ("SSH_AUTH_SOCK", "/run/user/1000/ssh"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/service.json"),
        ("TOKEN_URL", "https://login.example/token"),
        ("MAX_TOKENS", "10000000"),
        ("KEYBOARD_LAYOUT", "us-intl-2"),
        ("GIT_AUTHOR_NAME", "A. N. Other 2"),
        ("POSTGRES_PASSWORD", "postgres"),
    ],
)
def test_a_variable_whose_value_is_in_honest_text_does_not_mask_that(name, value):
    watch_variables([(name, value)])
    assert mask(f"See {value} for more.") == f"See {value} for more."


def test_a_weak_password_is_masked_beside_its_name_and_comes_back_from_its_variable(forget):
    watch_variables([("DB_PASSWORD", "swordfish")])
    stored = mask("db_password: swordfish, and swordfish for dinner")
    assert stored.count("swordfish") == 1
    forget()
    watch_variables([("DB_PASSWORD", "swordfish")])
    assert restored(stored) == "db_password: swordfish, and swordfish for dinner"


def test_a_password_that_was_seen_beside_its_name_is_masked_where_it_stands_alone():
    mask("password: Xk29fjw0Lq")
    assert "Xk29fjw0Lq" not in mask("I will log in with Xk29fjw0Lq now.")


def test_a_field_is_masked_by_its_name():
    assert "hunter2" not in str(masked({"user": "tom", "password": "hunter2"}))


def test_a_placeholder_that_somebody_made_up_reveals_nothing():
    watch_variables([("SHOP_TOKEN", "q81Lz0Vb7Nc2Xm4Ks9Df3Gh6Jw"), ("SHOP_PASSWORD", "Xk29fjw0Lq")])
    forged, missing = "[secret:SHOP_TOKEN:00000000] [secret:SHOP_PASSWORD:0000]", set()
    assert restored(forged, missing) == forged
    assert missing == {"SHOP_TOKEN", "SHOP_PASSWORD"}


def test_a_renewed_or_forgotten_secret_is_no_difference_but_other_text_is(forget):
    watch_variables([("SHOP_TOKEN", "q81Lz0Vb7Nc2Xm4Ks9Df3Gh6Jw")])
    recorded = mask("Use q81Lz0Vb7Nc2Xm4Ks9Df3Gh6Jw for order 1.")
    forget()
    watch_variables([("SHOP_TOKEN", "a72Kx9Wc6Md1Yn3Jr8Ce2Fg5Hv")])
    assert same_but_for_secrets(recorded, "Use a72Kx9Wc6Md1Yn3Jr8Ce2Fg5Hv for order 1.")
    assert not same_but_for_secrets(recorded, "Use a72Kx9Wc6Md1Yn3Jr8Ce2Fg5Hv for order 2.")
    assert not same_but_for_secrets(recorded, "Use some other words that are no secret for order 1.")
    assert same_but_for_secrets(recorded, "Use q81Lz0Vb7Nc2Xm4Ks9Df3Gh6Jw for order 1.")
    assert mask("q81Lz0Vb7Nc2Xm4Ks9Df3Gh6Jw").startswith("[secret:SHOP_TOKEN:")


def test_a_text_is_not_cut_inside_a_secret():
    text = f"Here: ghp_{'a1B2' * 9}. Done."
    assert text[: outside_secret(text, 20)] == "Here: "
    assert text[outside_secret(text, 20, forwards=True) :] == ". Done."
    assert outside_secret(text, 3) == 3


PIECES = st.sampled_from(
    [*"\"\\\n :='@", "password", "token", "12345678", "x://a:", f"ghp_{'a1B2' * 9}", "Xk29fjw0Lq", "Bearer "]
)
TEXTS = st.lists(PIECES, max_size=10).map("".join)


@given(st.dictionaries(TEXTS, TEXTS | st.integers() | st.lists(TEXTS), max_size=4))
def test_masked_json_is_still_json_and_can_be_restored(value):
    assert isinstance(json.loads(mask(json.dumps(value))), dict)
    assert restored(masked(value)) == value
